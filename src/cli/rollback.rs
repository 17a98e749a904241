//! `respool rollback`

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::environment::Environment;
use super::sessions_flags::{Edge, parse_time};
use super::{Usage, terminal};
use crate::report::{count, escape};
use crate::transaction::{Changed, Journal, State, Store};

#[derive(clap::Args)]
pub struct Arguments {
    /// The change to undo; without one, the changes are listed
    id: Option<String>,
    /// Delete the undo copies of changes made before this time, such as 30d; those can then no longer be undone
    #[arg(long, value_name = "WHEN", conflicts_with = "id")]
    prune: Option<String>,
    /// List as JSON Lines
    #[arg(long, conflicts_with_all = ["id", "prune"])]
    json: bool,
    #[command(flatten)]
    flags: UndoFlags,
}

#[derive(clap::Args)]
pub struct UndoFlags {
    /// Leave files that have changed since as they are, and undo the rest
    #[arg(long)]
    pub keep_changed: bool,
    /// Show what would be done, and do nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
}

pub fn run(environment: &Environment, arguments: Arguments) -> Result<()> {
    let folder = environment.journal_folder();
    if let Some(id) = &arguments.id {
        return undo(&folder, id, &arguments.flags);
    }
    let (journals, errors) = Journal::list(&folder);
    errors.iter().for_each(|error| terminal::warn(&format!("{error:#}")));
    let mut out = terminal::stdout();
    if let Some(when) = &arguments.prune {
        let limit = parse_time(when, Edge::Start, environment)
            .ok_or_else(|| Usage(format!("`{when}` is no time; write it as 2027-01-02 or 30d")))?;
        let old: Vec<&Journal> =
            journals.iter().filter(|journal| journal.time < limit && journal.state.is_final()).collect();
        let what = format!("the undo copies of {}", count(old.len(), "change"));
        let prunes = !arguments.flags.dry_run
            && (old.is_empty() || terminal::confirm(&format!("Delete {what}?"), arguments.flags.yes)?);
        if prunes {
            let store = Store::open_as_is(&folder)?;
            old.iter().try_for_each(|journal| store.prune(journal))?;
        }
        writeln!(out, "{} {what}.", if prunes { "Deleted" } else { "Would delete" })?;
    } else if arguments.json {
        let row = |journal: &Journal| serde_json::json!({"id": journal.id, "time": journal.time, "state": journal.state, "description": journal.description});
        journals.iter().try_for_each(|journal| writeln!(out, "{}", escape::json(&row(journal))))?;
    } else {
        print_table(&mut out, &journals)?;
    }
    Ok(out.flush()?)
}

pub fn print_table(out: &mut impl Write, journals: &[Journal]) -> std::io::Result<()> {
    if journals.is_empty() {
        return writeln!(out, "respool has made no change that it could undo.");
    }
    let state = |state| match state {
        State::Committed => "done",
        State::RolledBack => "rolled back",
        _ => "interrupted",
    };
    let rows: Vec<_> = journals
        .iter()
        .map(|journal| vec![journal.id.clone(), state(journal.state).into(), journal.description.clone()])
        .collect();
    terminal::table(out, &["ID", "STATE", "CHANGE"], &rows)
}

/// Naming a change is the decision to undo it, so only a terminal is asked again.
pub fn undo(folder: &Path, id: &str, flags: &UndoFlags) -> Result<()> {
    let journal = Journal::find(folder, id)?;
    let what = format!("{} ({})", escape::line(&journal.description), count(journal.entries.len(), "operation"));
    let mut out = std::io::stdout();
    if flags.dry_run {
        writeln!(out, "Would undo {what}:")?;
        return Ok(journal
            .entries
            .iter()
            .try_for_each(|entry| writeln!(out, "  {}", escape::line(&entry.operation.path().to_string_lossy())))?);
    }
    if !terminal::confirm(&format!("Undo {what}?"), flags.yes || !terminal::is_interactive())? {
        return Ok(writeln!(out, "Nothing was changed.")?);
    }
    let kept =
        Store::open_as_is(folder)?.roll_back(id, if flags.keep_changed { Changed::Keep } else { Changed::Refuse })?;
    writeln!(out, "Undid {what}.")?;
    Ok(kept.iter().try_for_each(|path| {
        writeln!(out, "  kept, since it has changed: {}", escape::line(&path.to_string_lossy()))
    })?)
}
