//! `respool tmux`

use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::environment::Environment;
use super::launch::{describe, host, own_command, warned};
use super::terminal;
use crate::reopen::tmux::{self, Options, Outcome, Reload, Server};
use crate::reopen::{Host, Status, ledger, state};
use crate::report::{count, escape};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Verb,
    /// Report in tmux's status line, as the plugin does
    #[arg(long, global = true)]
    quiet: bool,
    /// Print JSON Lines
    #[arg(long, global = true, conflicts_with = "quiet")]
    json: bool,
}

#[derive(clap::Subcommand, Debug)]
enum Verb {
    /// Note which session runs in which pane, beside tmux-resurrect's saves
    Save,
    /// Resume each saved session in its pane
    Restore,
    /// Exit every session and resume it in place
    Restart {
        /// Source the shell's rc file in between
        #[arg(long)]
        source_rc: bool,
    },
    /// Bind the keys and join tmux-resurrect's hooks, as respool.tmux does
    Install,
}

#[derive(Default)]
struct Report {
    outcomes: Vec<Outcome>,
    summary: String,
    problems: Vec<String>,
}

pub fn run(environment: &Environment, arguments: Arguments) -> Result<()> {
    let host = host(environment);
    let server = Server(&host);
    let notify = |message: &str| {
        let message = tmux::unformatted(&format!("respool: {}", escape::line(message))).replace('%', "%%");
        // With no client attached there is nobody to tell.
        let _ = arguments.quiet.then(|| server.run(&["display-message", &message]));
    };
    let options = Options::read(&host, &server).inspect_err(|error| notify(&format!("{error:#}")))?;
    if !options.is_enabled {
        if !arguments.quiet && !matches!(arguments.verb, Verb::Install) {
            terminal::warn("nothing was done, because @resurrect-claude-enabled is not `on`");
        }
        return Ok(());
    }
    let report = act(environment, &host, &options, &arguments.verb)
        .unwrap_or_else(|error| Report { problems: vec![format!("{error:#}")], ..Report::default() });
    let mut text = Vec::new();
    report.outcomes.iter().try_for_each(|it| describe(&mut text, &format!("{}  ", it.pane), &it.window))?;
    if !report.summary.is_empty() {
        writeln!(text, "{}", escape::line(&report.summary))?;
    }
    if options.is_debugging {
        let log = options.folder.join("claude_debug.log");
        let heading = format!("{} {:?} {}\n", jiff::Timestamp::now(), arguments.verb, report.problems.join("\n"));
        crate::private::create_folders(&options.folder)
            .and_then(|()| crate::private::create_file(&log, crate::private::FILE))
            .or_else(|_| std::fs::File::options().append(true).open(&log))
            .and_then(|mut file| file.write_all(&[heading.as_bytes(), &text].concat()))
            .with_context(|| format!("cannot write {}", log.display()))?;
    }
    let mut out = terminal::stdout();
    match report.problems.first() {
        _ if arguments.json => report.outcomes.iter().try_for_each(|it| writeln!(out, "{}", escape::json(it)))?,
        _ if !arguments.quiet => out.write_all(&text)?,
        Some(problem) => notify(problem),
        // continuum saves every few minutes, and should do so unseen.
        None if matches!(arguments.verb, Verb::Save | Verb::Install) => {}
        None => notify(&report.summary),
    }
    out.flush()?;
    ensure!(report.problems.is_empty(), report.problems.join("\n"));
    Ok(())
}

fn act(environment: &Environment, host: &Host, options: &Options, verb: &Verb) -> Result<Report> {
    let (server, live) = (&Server(host), || warned(ledger::record(host)).live);
    let (done, (outcomes, mut problems)) = match verb {
        Verb::Install => return tmux::install(server, options, &own_command(environment)?).map(|()| Report::default()),
        Verb::Save => {
            // A save in the middle of a restore or a restart would miss the sessions that are not back yet.
            let _lock = state::lock(host)?;
            let summary = match tmux::save(server, options, &live())? {
                0 => "No session runs in a pane, so the last save was kept.".into(),
                saved => format!("Saved {} in {}.", count(saved, "session"), options.file().display()),
            };
            return Ok(Report { summary, ..Report::default() });
        }
        Verb::Restore => {
            let _lock = state::lock(host)?;
            ("Resumed", tmux::restore(host, server, options, &live())?)
        }
        Verb::Restart { source_rc } => {
            let (_lock, reload) = (state::lock(host)?, if *source_rc { Reload::ShellConfig } else { Reload::Nothing });
            ("Restarted", (tmux::restart(host, server, options, &live(), reload)?, Vec::new()))
        }
    };
    ledger::record(host);
    let with = |status| outcomes.iter().filter(move |outcome| outcome.window.status == status);
    let why = |it: &Outcome| format!("{}: {}", it.pane, it.window.note.as_deref().unwrap_or_default());
    problems.extend(with(Status::Failed).map(why));
    let bypassing = with(Status::Opened).filter(|it| it.window.bypasses_permissions);
    let remarks =
        bypassing.map(|it| format!("{} bypasses permission checks", it.pane)).chain(with(Status::Skipped).map(why));
    let remarks: String = remarks.map(|remark| format!("; {remark}")).collect();
    let summary = format!("{done} {}{remarks}.", count(with(Status::Opened).count(), "session"));
    Ok(Report { outcomes, summary, problems })
}
