//! Undoing a transaction. Every step can be repeated, since the undoing may be cut off too.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::journal::Entry;
use super::{Fingerprint, Journal, Operation, State, durable};
use crate::private;

/// What to do if a file has changed since the transaction.
#[derive(Clone, Copy, PartialEq)]
pub enum Changed {
    /// Undo nothing.
    Refuse,
    /// Leave that file, and undo the rest.
    Keep,
}

fn has_changed(entry: &Entry) -> Result<bool> {
    let now = Fingerprint::of(entry.operation.path())?;
    Ok(match &entry.operation {
        Operation::Move { from, .. } => now.is_some() && Fingerprint::of(from)?.is_some(),
        Operation::Folder { .. } | Operation::RemoveFolder { .. } => false,
        _ => now.is_some() && now != entry.after && now != entry.before,
    })
}

/// An SQLite database and the files beside it are one thing, and putting back only some of them would damage it. Its
/// latest changes are in its log, so it can have changed although its own file has not.
fn keep_databases_whole(journal: &Journal, kept: &mut Vec<PathBuf>) {
    let paths: BTreeSet<&Path> = journal.entries.iter().map(|entry| entry.operation.path()).collect();
    for path in &paths {
        let group = ["", "-wal", "-shm", "-journal"]
            .map(|suffix| PathBuf::from(OsString::from_iter([path.as_os_str(), suffix.as_ref()])));
        let has_log = !paths.contains(group[1].as_path()) && group[1].metadata().is_ok_and(|log| log.len() > 0);
        if has_log || group.iter().any(|file| kept.contains(file)) {
            let rest = group.into_iter().filter(|file| paths.contains(file.as_path()) && !kept.contains(file));
            kept.extend(rest.collect::<Vec<_>>());
        }
    }
}

pub(super) fn undo(folder: &Path, mut journal: Journal, changed: Changed) -> Result<Vec<PathBuf>> {
    let mut kept = Vec::new();
    if journal.state != State::Preparing {
        for entry in &journal.entries {
            kept.extend(has_changed(entry)?.then(|| entry.operation.path().to_owned()));
        }
        if journal.state == State::Committed {
            keep_databases_whole(&journal, &mut kept);
        }
        if let (Some(first), Changed::Refuse) = (kept.first(), changed) {
            let others = if kept.len() > 1 { format!(" and {} more have", kept.len() - 1) } else { " has".into() };
            bail!(
                "{}{others} changed since, and would be lost; add --keep-changed to the rollback to leave those and undo the rest",
                first.display()
            );
        }
        if journal.state == State::Committed {
            journal.advance(State::RollingBack, folder)?;
        }
        // A transcript that stays needs what is named for it and its retention, and must not come back at its old place too.
        let transcripts = kept.iter().filter(|path| {
            path.extension().is_some_and(|ending| ending == "jsonl") && !path.ends_with("history.jsonl")
        });
        let ids: Vec<_> = transcripts.filter_map(|path| path.file_prefix()).collect();
        let is_superseded = |entry: &Entry| {
            let path = entry.operation.path();
            !ids.is_empty() && path.ends_with("settings.json")
                || path.iter().any(|part| Path::new(part).file_prefix().is_some_and(|name| ids.contains(&name)))
        };
        for (index, entry) in journal.entries.iter().enumerate().rev() {
            if !kept.iter().any(|path| path == entry.operation.path()) && !is_superseded(entry) {
                let old = folder.join("old").join(index.to_string());
                revert(entry, &old, &journal.staged_path(index))
                    .with_context(|| format!("cannot put back {}", entry.operation.path().display()))?;
            }
        }
    }
    for index in 0..journal.entries.len() {
        remove_if_there(&journal.staged_path(index))?;
    }
    journal.new_folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    durable::flush_all(&journal.folders())?;
    journal.advance(State::RolledBack, folder)?;
    Ok(kept)
}

fn remove_if_there(path: &Path) -> std::io::Result<()> {
    if path.symlink_metadata().is_ok() { fs::remove_file(path) } else { Ok(()) }
}

fn revert(entry: &Entry, old: &Path, staged: &Path) -> std::io::Result<()> {
    let make_room = |path: &Path| path.parent().map_or(Ok(()), private::create_folders);
    match &entry.operation {
        Operation::Folder { .. } => Ok(()),
        Operation::RemoveFolder { path } => private::create_folders(path),
        Operation::Move { from, path } if path.symlink_metadata().is_ok() => {
            make_room(from).and_then(|()| fs::rename(path, from))
        }
        Operation::Move { .. } => Ok(()),
        operation if entry.before.is_none() => remove_if_there(operation.path()),
        operation => {
            make_room(operation.path())?;
            remove_if_there(staged)?;
            durable::duplicate(old, staged)?;
            fs::rename(staged, operation.path())
        }
    }
}
