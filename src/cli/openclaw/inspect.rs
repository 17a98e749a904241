//! `respool openclaw inspect`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::json;

use super::print_cron_jobs;
use crate::cli::environment::{Environment, absolute};
use crate::cli::terminal;
use crate::openclaw::bundle::{Bundle, BundledAgent, Part};
use crate::report::{escape, local};

#[derive(clap::Args)]
pub struct Arguments {
    /// The zip file
    bundle: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(environment: &Environment, arguments: Arguments) -> Result<()> {
    let bundle = Bundle::open(&absolute(&arguments.bundle, &environment.home)?)?;
    let (manifest, mut out) = (&bundle.manifest, terminal::stdout());
    let [config, credentials, state] =
        [Part::Config, Part::Credentials, Part::State].map(|wanted| bundle.size(|part| part == wanted).files > 0);
    if arguments.json {
        let parts = json!({"config": config, "credentials": credentials, "state": state});
        writeln!(
            out,
            "{}",
            escape::json(&json!({"manifest": manifest, "parts": parts, "size": bundle.size(|_| true)}))
        )?;
        return Ok(out.flush()?);
    }
    let (answer, unknown) = (|yes| if yes { "yes" } else { "no" }.to_owned(), || "unknown".to_owned());
    let facts = [
        ("Format", format!("{}, version {}", manifest.format, manifest.version)),
        ("Made", manifest.created_at.map_or_else(unknown, |time| local(time, &environment.zone()))),
        ("OpenClaw", manifest.openclaw_version.clone().unwrap_or_else(unknown)),
        ("Root", manifest.root.clone().unwrap_or_else(unknown)),
        ("Config", answer(config)),
        ("State", answer(state)),
        ("Secrets", credentials.then_some(true).or(manifest.holds_credentials).map_or_else(unknown, answer)),
    ];
    facts.iter().try_for_each(|(name, value)| writeln!(out, "{name:9} {}", escape::line(value)))?;
    let row = |agent: &BundledAgent| {
        let size = bundle.size(|part| matches!(part, Part::Agent(id, _) if id == agent.id));
        let numbers = [agent.sessions, agent.sessions_left_out, size.files].map(|number| number.to_string());
        [agent.id.clone()].into_iter().chain(numbers).chain([HumanBytes(size.bytes).to_string()]).collect()
    };
    let rows: Vec<_> = manifest.agents.iter().map(row).collect();
    writeln!(out)?;
    terminal::table(&mut out, &["AGENT", "SESSIONS", "LEFT OUT", "FILES", "SIZE"], &rows)?;
    print_cron_jobs(&mut out, &manifest.crons)?;
    Ok(out.flush()?)
}
