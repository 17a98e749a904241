//! `respool openclaw export`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

use super::{Place, shown};
use crate::cli::environment::{Environment, absolute};
use crate::cli::terminal::{self, Progress};
use crate::openclaw::export::{Export, Options};
use crate::openclaw::{Agent, Credentials, choose};
use crate::report::{count, escape};

const DEFAULT_SESSION_LIMIT: i64 = 50;

#[derive(clap::Args)]
pub struct Arguments {
    /// The bundle to write, or a folder for it [default: ./openclaw-migrate-<time>.zip]
    output: Option<PathBuf>,
    /// The agents to export [default: all; a terminal is asked]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    agents: Vec<String>,
    /// Keep only the latest N sessions of each agent; -1 keeps all [default: 50; a terminal is asked]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    session_limit: Option<i64>,
    /// Leave out openclaw.json
    #[arg(long)]
    exclude_openclaw_json: bool,
    /// Leave out credentials/, and the keys and tokens in the config, the databases and the agents' folders
    #[arg(long)]
    exclude_credentials: bool,
    /// Leave out state/openclaw.sqlite, which has the cron jobs
    #[arg(long)]
    exclude_state_sqlite: bool,
    /// Do not ask, and take the defaults
    #[arg(long, short)]
    yes: bool,
    /// Print the bundle's path and manifest as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(environment: &Environment, place: &Place, arguments: Arguments) -> Result<()> {
    let (root, all) = place.open(environment, None)?;
    ensure!(!all.is_empty(), "{} has no agents; if OpenClaw is elsewhere, give --root", root.folder.display());
    let asks = terminal::is_interactive() && !arguments.yes;
    let names = if asks && arguments.agents.is_empty() { ask_for_agents(&all)? } else { arguments.agents };
    let agents = choose(&all, &names, |agent| &agent.id)?;
    let limit = match arguments.session_limit {
        None if asks => ask_for_limit()?,
        limit => limit.unwrap_or(DEFAULT_SESSION_LIMIT),
    };
    let options = Options {
        agents,
        session_limit: usize::try_from(limit).unwrap_or(usize::MAX),
        credentials: if arguments.exclude_credentials { Credentials::Remove } else { Credentials::Keep },
        with_config: !arguments.exclude_openclaw_json,
        with_state: !arguments.exclude_state_sqlite,
    };
    let mut target = absolute(&arguments.output.unwrap_or(".".into()), &environment.home)?;
    if target.is_dir() {
        target.push(format!("openclaw-migrate-{}.zip", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S")));
    }

    let export = Export::prepare(&root, &options, &target)?;
    let progress = Progress::new("Packing", Some(export.bytes()));
    export.write(&target, &|bytes| progress.add(bytes))?;
    drop(progress);

    export.warnings.iter().for_each(|warning| terminal::warn(warning));
    let (mut out, manifest) = (terminal::stdout(), &export.manifest);
    if arguments.json {
        writeln!(
            out,
            "{}",
            escape::json(&serde_json::json!({"path": target.to_string_lossy(), "manifest": manifest}))
        )?;
        return Ok(out.flush()?);
    }
    let (agents, jobs) = (count(manifest.agents.len(), "agent"), count(manifest.crons.len(), "cron job"));
    writeln!(out, "Exported {agents} and {jobs} to {} ({}).", shown(&target), HumanBytes(target.metadata()?.len()))?;
    for agent in &manifest.agents {
        let left_out = match agent.sessions_left_out {
            0 => String::new(),
            number => format!("; {number} left out, which --session-limit -1 would keep"),
        };
        writeln!(out, "  {}: {}{left_out}", agent.id, count(agent.sessions, "session"))?;
    }
    if manifest.holds_credentials == Some(true) {
        let warning =
            "The bundle holds secrets: keys and tokens, not encrypted. --exclude-credentials leaves them out.";
        writeln!(out, "{}", terminal::paint(terminal::YELLOW, warning))?;
    } else {
        writeln!(out, "OpenClaw's keys and tokens are not in it. Chats and workspace files are as they were written.")?;
    }
    Ok(out.flush()?)
}

fn ask_for_agents(all: &[Agent]) -> Result<Vec<String>> {
    let question = inquire::MultiSelect::new("Which agents?", all.iter().map(|agent| agent.id.clone()).collect());
    let names = question.with_all_selected_by_default().prompt()?;
    ensure!(!names.is_empty(), "nothing was exported, because no agent was chosen");
    Ok(names)
}

fn ask_for_limit() -> Result<i64> {
    let question = inquire::CustomType::new("How many sessions of each agent? (-1 for all)");
    let parser = |text: &str| text.trim().parse().ok().filter(|limit| *limit >= -1).ok_or(());
    Ok(question.with_default(DEFAULT_SESSION_LIMIT).with_parser(&parser).prompt()?)
}
