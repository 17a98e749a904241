//! `respool openclaw list`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Place, print_cron_jobs, shown};
use crate::cli::environment::Environment;
use crate::cli::terminal;
use crate::openclaw::Agent;
use crate::openclaw::sessions::Sessions;
use crate::report::{count, escape};

#[derive(clap::Args)]
pub struct Arguments {
    /// OpenClaw's root, like --root
    #[arg(value_name = "ROOT")]
    folder: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(environment: &Environment, place: &Place, arguments: Arguments) -> Result<()> {
    let (root, agents) = place.open(environment, arguments.folder.as_deref())?;
    // One damaged database does not hide the other agents.
    let warn = |error: anyhow::Error| terminal::warn(&format!("{error:#}"));
    let jobs = root.cron_jobs().map_err(warn).unwrap_or_default();
    let sessions = |agent: &Agent| Sessions::of(agent).map(|sessions| sessions.count()).map_err(warn).ok();
    let mut out = terminal::stdout();
    if arguments.json {
        let agent = |agent: &Agent| {
            json!({
                "id": agent.id, "registered": agent.is_registered, "sessions": sessions(agent),
                "workspace": agent.workspace.to_string_lossy(), "agentDir": agent.folder.to_string_lossy(),
            })
        };
        let agents: Vec<_> = agents.iter().map(agent).collect();
        let folder = root.folder.to_string_lossy();
        let all = json!({"root": folder, "openclawVersion": root.version(), "agents": agents, "crons": jobs});
        writeln!(out, "{}", escape::json(&all))?;
    } else {
        let version = escape::line(root.version().unwrap_or("of unknown version"));
        writeln!(out, "OpenClaw {version} in {} has {}.\n", shown(&root.folder), count(agents.len(), "agent"))?;
        let row = |agent: &Agent| {
            vec![
                agent.id.clone(),
                if agent.is_registered { "yes" } else { "no" }.into(),
                sessions(agent).map_or("?".into(), |sessions| sessions.to_string()),
                shown(&agent.workspace) + if agent.workspace.is_dir() { "" } else { " (missing)" },
            ]
        };
        let rows: Vec<_> = agents.iter().map(row).collect();
        terminal::table(&mut out, &["AGENT", "REGISTERED", "SESSIONS", "WORKSPACE"], &rows)?;
        print_cron_jobs(&mut out, &jobs)?;
    }
    Ok(out.flush()?)
}
