//! An agent's sessions, in files or in its database, and leaving out the older ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::database::{self, has_columns, quoted, strings};
use super::{AGENT_DATABASE, Agent};

pub(super) const INDEX: &str = "sessions.json";
/// Where OpenClaw's doctor leaves the files whose content it has moved into the database.
const MIGRATED: &str = "session-sqlite-import-archive";
/// Tables whose `archive_name` is a file in the sessions folder.
const ARCHIVES: [&str; 2] = ["session_transcript_archives", "session_transcript_cold_archives"];

/// Entries stay as they are written, since their text need not be valid Unicode.
type Index<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct IndexEntry {
    session_id: Option<String>,
    session_file: Option<String>,
    updated_at: Option<f64>,
}

impl IndexEntry {
    fn of(entry: &RawValue) -> IndexEntry {
        serde_json::from_str(entry.get()).unwrap_or_default()
    }

    /// The file's name wins, since that of a forum topic is more than the id.
    fn id(&self) -> Option<&str> {
        let file = self.session_file.as_ref().and_then(|path| id_of_file(path.rsplit(['/', '\\']).next()?));
        file.or(self.session_id.as_deref())
    }
}

/// The session that a file in the sessions folder belongs to.
pub(super) fn id_of_file(name: &str) -> Option<&str> {
    lazy_regex::regex_captures!(r"^([^/]+?)\.(?:jsonl|trajectory\.jsonl|trajectory-path\.json|checkpoint\.)", name)
        .map(|(_, id)| id)
}

pub struct Sessions {
    /// The ids, latest first. A session that is both in files and in the database counts once.
    ids: Vec<String>,
    /// The session that each archive file holds.
    archives: BTreeMap<String, String>,
}

impl Sessions {
    pub fn of(agent: &Agent) -> Result<Sessions> {
        let mut sessions = Sessions { ids: Vec::new(), archives: BTreeMap::new() };
        let (mut times, path) = (times_in_files(&agent.sessions_folder()), agent.folder.join(AGENT_DATABASE));
        if database::is_database(&path) {
            let mut read = || sessions.read_database(&database::open_to_read(&path)?, &mut times);
            read().with_context(|| format!("cannot read {}", path.display()))?;
        }
        sessions.ids = times.keys().cloned().collect();
        sessions.ids.sort_by_key(|id| std::cmp::Reverse(times.get(id)));
        Ok(sessions)
    }

    fn read_database(&mut self, connection: &Connection, times: &mut BTreeMap<String, i64>) -> Result<()> {
        let mut read_times = |query: &str| {
            let mut query = connection.prepare(query)?;
            let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1).unwrap_or(0))))?;
            times.extend(rows.collect::<Result<Vec<_>, _>>()?);
            anyhow::Ok(())
        };
        if has_columns(connection, ARCHIVES[0], &["session_id"])? {
            let time = if has_columns(connection, ARCHIVES[0], &["created_at"])? { "max(created_at)" } else { "0" };
            read_times(&format!("SELECT session_id, {time} FROM {} GROUP BY session_id", ARCHIVES[0]))?;
        }
        if has_columns(connection, "session_windows", &["session_id"])? {
            read_times("SELECT session_id, updated_at FROM session_windows")?;
            // A chat's current session outranks its earlier ones, which cannot be kept without it.
            read_times(
                "SELECT current_session_id, max(session_windows.updated_at) + 1
                 FROM session_nodes JOIN session_windows USING (session_key) GROUP BY session_key",
            )?;
        }
        for table in ARCHIVES {
            if has_columns(connection, table, &["archive_name", "session_id"])? {
                let mut query = connection.prepare(&format!("SELECT archive_name, session_id FROM {table}"))?;
                self.archives.extend(query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.flatten());
            }
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// All but the latest `limit`.
    pub(super) fn beyond(self, limit: usize) -> Pruned {
        Pruned { ids: self.ids.into_iter().skip(limit).collect(), archives: self.archives }
    }
}

fn read_index(folder: &Path) -> Vec<IndexEntry> {
    let index = std::fs::read(folder.join(INDEX)).unwrap_or_default();
    serde_json::from_slice::<Index>(&index).unwrap_or_default().into_values().map(IndexEntry::of).collect()
}

/// The paths that the index in a sessions folder has for its sessions.
pub(super) fn indexed_files(folder: &Path) -> Vec<String> {
    read_index(folder).into_iter().filter_map(|entry| entry.session_file).collect()
}

/// When each session last changed, in milliseconds. The index knows best, since copying changes a file's time.
fn times_in_files(folder: &Path) -> BTreeMap<String, i64> {
    let mut times = BTreeMap::new();
    for file in folder.read_dir().into_iter().flatten().flatten() {
        if let Some(id) = file.file_name().to_str().and_then(id_of_file) {
            let age =
                file.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
            let time: &mut i64 = times.entry(id.to_owned()).or_default();
            *time = (*time).max(age.unwrap_or_default().as_millis() as i64);
        }
    }
    let entries = read_index(folder).into_iter();
    times.extend(entries.filter_map(|entry| Some((entry.id()?.to_owned(), entry.updated_at? as i64))));
    times
}

/// The sessions that are left out.
pub(super) struct Pruned {
    ids: BTreeSet<String>,
    archives: BTreeMap<String, String>,
}

impl Pruned {
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// Whether the file with this path below `agents/<id>` may hold their text.
    pub fn covers(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_old_index = name.starts_with(INDEX) && name != INDEX;
        let id = self.archives.get(name).map(String::as_str).or(id_of_file(name));
        !self.ids.is_empty()
            && (path.starts_with(MIGRATED)
                || path.starts_with("sessions/") && (is_old_index || id.is_some_and(|id| self.ids.contains(id))))
    }

    pub fn remove_from_index(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut index: Index = serde_json::from_slice(bytes)?;
        index.retain(|_, entry| !IndexEntry::of(entry).id().is_some_and(|id| self.ids.contains(id)));
        Ok(serde_json::to_vec_pretty(&index)?)
    }

    /// Deletes their rows. Cascades miss the archives, the search indexes and more, so every table is looked at.
    pub fn remove_from_database(&self, connection: &Connection) -> Result<()> {
        if self.ids.is_empty() {
            return Ok(());
        }
        let tables = database::tables(connection)?;
        connection.execute_batch(
            "BEGIN; PRAGMA defer_foreign_keys = ON;
             CREATE TEMP TABLE pruned_ids (it TEXT PRIMARY KEY); CREATE TEMP TABLE pruned_keys (it TEXT)",
        )?;
        self.ids.iter().try_for_each(|id| connection.execute("INSERT INTO pruned_ids VALUES (?)", [id]).map(drop))?;
        if has_columns(connection, "session_nodes", &["current_session_id"])? {
            connection.execute_batch(
                "INSERT INTO pruned_keys SELECT session_key FROM session_nodes WHERE current_session_id IN pruned_ids",
            )?;
        }
        for table in &tables {
            let has = |columns: &[&str]| has_columns(connection, table, columns);
            let condition = match table.as_str() {
                // These hold no text. One says what was forgotten on purpose, and one what OpenClaw has yet to check.
                "memory_session_tombstones" | "session_canonical_validation_pending" => continue,
                "cache_entries" | "sqlite_stat4" => "true",
                _ if has(&["session_id"])? => "session_id IN pruned_ids",
                _ if has(&["session_key"])? => "session_key IN pruned_keys",
                _ if has(&["source_session_key"])? => "source_session_key IN pruned_keys",
                _ if table.starts_with("memory_index_") && has(&["path", "source"])? => {
                    "source = 'sessions' AND EXISTS (SELECT 1 FROM pruned_ids WHERE instr(path, it))"
                }
                _ => continue,
            };
            connection.execute(&format!("DELETE FROM {} WHERE {condition}", quoted(table)), [])?;
        }
        // A full-text index keeps the words of deleted rows until it is made anew.
        for name in strings(connection, "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL%USING fts5%'")? {
            let run =
                |command| connection.execute(&format!("INSERT INTO {0}({0}) VALUES (?)", quoted(&name)), [command]);
            run("rebuild").or_else(|_| run("optimize"))?;
        }
        Ok(connection.execute_batch("COMMIT")?)
    }
}
