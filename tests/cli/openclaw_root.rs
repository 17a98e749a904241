//! Small OpenClaw roots of both layouts, and ways to look at what respool makes of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use respool::archive::{self, Member, Source};
use rusqlite::Connection;
use serde_json::json;

use crate::home::Home;

pub const STATE: &str = ".openclaw/state/openclaw.sqlite";
pub const DATABASE: &str = ".openclaw/agents/scout/agent/openclaw-agent.sqlite";
pub const CONFIG: &str = ".openclaw/openclaw.json";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Old,
    New,
}

pub const LAYOUTS: [Layout; 2] = [Layout::Old, Layout::New];

/// Runs SQL in WAL mode. Until the connection is dropped, the changes are only in the log.
pub fn sql(path: &Path, statements: &str) -> Connection {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let connection = Connection::open(path).unwrap();
    connection.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {statements}")).unwrap();
    connection
}

/// Runs SQL and closes the database with the changes still in its log, as a gateway does that is stopped.
pub fn leave_in_log(path: &Path, statements: &str) {
    sql(path, statements).set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
}

pub fn column(path: &Path, query: &str) -> Vec<String> {
    let connection = Connection::open(path).unwrap();
    let mut query = connection.prepare(query).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// A home with the agents `main` and `scout`, which has the sessions `s1` to `s3` and a cron job.
///
/// Every key holds `SECRET`, all of the device's identity `DEVICE`, and session N the word `chatNword`.
pub fn source(layout: Layout) -> Home {
    let home = Home::new();
    let root = home.join(".openclaw").display().to_string();
    let scout = format!("workspace: '{root}/workspace-scout', agentDir: '{root}/agents/scout/agent'");
    let (agents, version, state_schema, agent_schema) = match layout {
        Layout::Old => (format!("list: [{{id: 'main'}}, {{id: 'scout', {scout}}}]"), "2026.6.11", 1, 1),
        Layout::New => (format!("entries: {{main: {{default: true}}, scout: {{{scout}}}}}"), "2026.9.6", 18, 23),
    };
    let config = format!(
        "// A comment.\n{{meta: {{lastTouchedVersion: '{version}'}}, agents: {{{agents}}},
         gateway: {{auth: {{mode: 'token', token: 'SECRET-gateway'}}}}, models: {{$include: './models.json5'}},}}"
    );
    home.write(CONFIG, config);
    for (name, content) in [
        ("models.json5", "{providers: {mock: {apiKey: 'SECRET-provider', api: 'mock-api'}}}"),
        ("openclaw.json.bak", "SECRET-backup"),
        (".env", "KEY=SECRET-env"),
        ("credentials/oauth.json", "SECRET-oauth"),
        ("identity/device.json", "DEVICE-file"),
        ("devices/paired.json", "DEVICE-paired"),
        ("workspace-attestations/a.attested", ""),
        ("workspace/SOUL.md", "main's soul"),
        ("workspace-scout/SOUL.md", "scout's soul"),
        (
            "agents/scout/agent/models.json",
            r#"{"providers": {"mock": {"apiKey": "SECRET-models", "api": "mock-api"}}}"#,
        ),
        ("agents/scout/agent/auth-profiles.json", "SECRET-profiles"),
        ("agents/scout/agent/codex-home/config.toml", "SECRET-codex"),
        ("agents/scout/agent/openclaw-agent.sqlite.memory-reindex-1", "SECRET-copy"),
    ] {
        home.write(&format!(".openclaw/{name}"), content);
    }
    let job = json!({"id": "j", "name": "nightly", "agentId": "scout", "schedule": {"expr": "0 3 * * *"},
                     "payload": {"message": format!("read {root}/workspace-scout/SOUL.md")}});
    let state = format!(
        r#"PRAGMA user_version = {state_schema};
        CREATE TABLE cron_jobs (store_key, job_id, job_json, updated_at, PRIMARY KEY (store_key, job_id));
        INSERT INTO cron_jobs VALUES ('{root}/cron/jobs.json', 'j', '{job}', 1);
        CREATE TABLE device_identities (private_key_pem); INSERT INTO device_identities VALUES ('DEVICE-key');
        CREATE TABLE secret_store_entries (value); INSERT INTO secret_store_entries VALUES ('SECRET-store');
        CREATE TABLE config_machine_state (state_key, value_json);
        INSERT INTO config_machine_state VALUES ('nodeHost.config', '"DEVICE-node"'),
            ('authProfiles.store', '"SECRET-shared"'), ('other', '{{"token": "SECRET-setting"}}');
        CREATE TABLE gone (value); INSERT INTO gone VALUES ('SECRET-deleted'); DROP TABLE gone;"#
    );
    sql(&home.join(STATE), &state);
    let keys = "CREATE TABLE auth_profile_store (store_key PRIMARY KEY, store_json);
                INSERT INTO auth_profile_store VALUES ('primary', 'SECRET-agent');";
    sql(&home.join(DATABASE), &format!("PRAGMA user_version = {agent_schema}; {keys}"));
    match layout {
        Layout::Old => sessions_in_files(&home),
        Layout::New => sessions_in_rows(&home),
    }
    home
}

fn sessions_in_files(home: &Home) {
    let mut index = json!({});
    for n in 1..=3 {
        let write = |end| home.write(&format!(".openclaw/agents/scout/sessions/s{n}{end}"), format!("\"chat{n}word\""));
        for end in [".trajectory.jsonl", ".trajectory-path.json", ".checkpoint.c.jsonl", ".jsonl.reset.2026"] {
            write(end);
        }
        index[format!("agent:scout:{n}")] = json!({"sessionId": format!("s{n}"), "updatedAt": n, "sessionFile": write(".jsonl"), "label": format!("chat{n}word")});
    }
    home.write(".openclaw/agents/scout/sessions/sessions.json", index.to_string());
}

fn sessions_in_rows(home: &Home) {
    let tables = "
        CREATE TABLE session_nodes (session_key PRIMARY KEY, current_session_id, entry_json);
        CREATE TABLE session_windows (session_id PRIMARY KEY, updated_at,
            session_key REFERENCES session_nodes ON DELETE CASCADE);
        CREATE TABLE transcript_events (session_id REFERENCES session_windows ON DELETE CASCADE, event_json);
        CREATE TABLE session_transcript_archives (session_id, archive_name, archive_blob, created_at);
        CREATE VIRTUAL TABLE session_transcript_fts USING fts5(text, session_id UNINDEXED);";
    let connection = sql(&home.join(DATABASE), tables);
    for n in 1..=3 {
        let rows = format!(
            "INSERT INTO session_nodes VALUES ('k{n}', 's{n}', 'chat{n}word');
             INSERT INTO session_windows VALUES ('s{n}', {n}, 'k{n}');
             INSERT INTO transcript_events VALUES ('s{n}', 'chat{n}word');
             INSERT INTO session_transcript_archives VALUES ('s{n}', 'cold{n}.zst', 'chat{n}word', 0);
             INSERT INTO session_transcript_fts VALUES ('chat{n}word', 's{n}');"
        );
        connection.execute_batch(&rows).unwrap();
        home.write(&format!(".openclaw/agents/scout/sessions/cold/cold{n}.zst"), format!("chat{n}word"));
    }
}

/// Exports, and gives the bundle's path and what was printed.
pub fn export(home: &Home, flags: &[&str]) -> (String, String) {
    let bundle = home.join("bundle.zip").display().to_string();
    let said = home.succeed(&[&["openclaw", "export", &bundle], flags].concat());
    (bundle, said)
}

pub fn unpacked(bundle: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    archive::unpack(bundle.as_ref(), folder.path()).unwrap();
    folder
}

/// Packs files and links as they are, as a tool would that knows no better.
pub fn pack(home: &Home, files: Vec<(String, PathBuf)>) -> String {
    let members: Vec<_> = files.into_iter().map(|(name, path)| Member { name, source: Source::Disk(path) }).collect();
    archive::write(&home.join("other.zip"), &members, &|_| ()).unwrap();
    home.join("other.zip").display().to_string()
}

/// The id in the last line of an import's output.
pub fn restore_point(said: &str) -> &str {
    let id = said.lines().last().unwrap().trim().strip_prefix("respool openclaw rollback ");
    id.unwrap_or_else(|| panic!("{said}")).split(' ').next().unwrap()
}

/// The mode, time and content of everything in a folder but the restore points. A folder has only its mode.
pub fn tree(top: &Path) -> BTreeMap<String, (u32, Option<std::time::SystemTime>, Vec<u8>)> {
    let walk = walkdir::WalkDir::new(top).min_depth(1).into_iter();
    let entry = |entry: walkdir::DirEntry| {
        let (path, metadata) = (entry.path(), entry.metadata().unwrap());
        let link = path.read_link().map(|target| target.into_os_string().into_encoded_bytes());
        let content = link.or_else(|_| fs::read(path)).unwrap_or_default();
        let time = metadata.is_file().then(|| metadata.modified().unwrap());
        let name = path.strip_prefix(top).unwrap().display().to_string();
        (name, (respool::private::mode_of(&metadata), time, content))
    };
    walk.filter_entry(|entry| entry.file_name() != ".openclaw-migrate").map(Result::unwrap).map(entry).collect()
}

/// The files in a folder whose bytes hold `word`.
pub fn holding(top: &Path, word: &str) -> Vec<String> {
    tree(top).into_iter().filter(|(_, (_, _, content))| content.contains_str(word)).map(|(name, _)| name).collect()
}
