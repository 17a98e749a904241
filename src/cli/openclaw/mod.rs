//! `respool openclaw`

mod export;
mod import;
mod inspect;
mod list;
mod rollback;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::environment::{Environment, absolute};
use super::terminal;
use crate::openclaw::{Agent, CronJob, Root, Surroundings};
use crate::report::escape;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    place: Place,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Where OpenClaw is")]
struct Place {
    /// OpenClaw's root [default: $OPENCLAW_STATE_DIR, else .openclaw in $OPENCLAW_HOME or the home folder]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// The OpenClaw profile whose root to use [default: $OPENCLAW_PROFILE]
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "root")]
    profile: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the agents and cron jobs of an OpenClaw install
    List(list::Arguments),
    /// Pack agents, with their sessions, config, credentials and cron jobs, into one zip file
    Export(export::Arguments),
    /// Show what a bundle holds, without unpacking it
    Inspect(inspect::Arguments),
    /// Put a bundle's agents into an OpenClaw install, and keep a restore point
    Import(import::Arguments),
    /// Undo an import, or list the imports
    Rollback(rollback::Arguments),
}

pub fn run(environment: &Environment, arguments: Arguments) -> Result<()> {
    let place = &arguments.place;
    match arguments.command {
        Command::List(arguments) => list::run(environment, place, arguments),
        Command::Export(arguments) => export::run(environment, place, arguments),
        Command::Inspect(arguments) => inspect::run(environment, arguments),
        Command::Import(arguments) => import::run(environment, place, arguments),
        Command::Rollback(arguments) => rollback::run(environment, place, arguments),
    }
}

impl Place {
    /// The root, without its config. `argument` is one that was given without a flag.
    fn locate(&self, environment: &Environment, argument: Option<&Path>) -> Result<Root> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut surroundings = Surroundings { home: environment.home.clone(), variables: variables.collect() };
        surroundings.variables.extend(self.profile.clone().map(|profile| ("OPENCLAW_PROFILE".into(), profile)));
        let given = argument.or(self.root.as_deref()).map(|path| absolute(path, &environment.home)).transpose()?;
        Root::locate(given.as_deref(), surroundings)
    }

    /// A root that has to exist.
    fn open(&self, environment: &Environment, argument: Option<&Path>) -> Result<(Root, Vec<Agent>)> {
        let root = self.locate(environment, argument)?.with_config()?;
        ensure!(
            root.folder.is_dir(),
            "OpenClaw has no root at {}; if it is elsewhere, give --root",
            root.folder.display()
        );
        let agents = root.agents();
        Ok((root, agents))
    }
}

fn shown(path: &Path) -> String {
    escape::line(&path.to_string_lossy()).into()
}

fn print_cron_jobs(out: &mut impl Write, jobs: &[CronJob]) -> std::io::Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let row = |job: &CronJob| {
        let state = if job.enabled { "enabled" } else { "disabled" };
        vec![job.name.clone(), job.agent.clone().unwrap_or("-".into()), job.schedule.clone(), state.into()]
    };
    writeln!(out)?;
    terminal::table(out, &["CRON JOB", "AGENT", "SCHEDULE", "STATE"], &jobs.iter().map(row).collect::<Vec<_>>())
}
