//! The bundle: a zip file with a manifest. It is a stored format, which docs/openclaw.md describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agents::{ATTESTATIONS, IMPLICIT, is_id};
use super::config::Config;
use super::{Agent, CONFIG, CRON_STORE, CronJob, STATE_DATABASE, database, sessions};
use crate::archive::{self, Kind, Reader};

pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const FORMAT: &str = "respool-openclaw";
pub(super) const VERSION: u64 = 1;
pub(super) const CREDENTIALS: [&str; 3] = ["credentials", ".env", "secrets.json"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    pub format: String,
    pub version: u64,
    pub created_at: Option<Timestamp>,
    pub openclaw_version: Option<String>,
    /// The schema version of the source's state database, also if that is not in the bundle.
    pub state_schema: Option<u32>,
    /// The source's root and home folder.
    pub root: Option<String>,
    pub home: Option<String>,
    pub holds_credentials: Option<bool>,
    pub agents: Vec<BundledAgent>,
    pub crons: Vec<CronJob>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BundledAgent {
    pub id: String,
    /// Where its folders were.
    pub workspace: Option<String>,
    pub agent_dir: Option<String>,
    pub sessions: usize,
    pub sessions_left_out: usize,
}

/// One of an agent's folders. Each can be anywhere, or be a link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Area {
    Runtime,
    Folder,
    Sessions,
    Workspace,
}

impl Area {
    pub(super) const ALL: [Area; 4] = [Area::Runtime, Area::Folder, Area::Sessions, Area::Workspace];

    pub(super) fn name(self, id: &str) -> String {
        match self {
            Area::Runtime => format!("agents/{id}"),
            Area::Folder => format!("agents/{id}/agent"),
            Area::Sessions => format!("agents/{id}/sessions"),
            Area::Workspace => format!("workspace-{id}"),
        }
    }

    pub(super) fn path(self, agent: &Agent) -> PathBuf {
        match self {
            Area::Runtime => agent.runtime.clone(),
            Area::Folder => agent.folder.clone(),
            Area::Sessions => agent.sessions_folder(),
            Area::Workspace => agent.workspace.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part<'a> {
    Config,
    Credentials,
    State,
    Agent(&'a str, Area),
}

impl Part<'_> {
    /// The part that an entry belongs to, and its path in there. What has none, such as `identity/`, never moves.
    pub(super) fn of(name: &str) -> Option<(Part<'_>, &str)> {
        fn split(path: &str) -> (&str, &str) {
            path.split_once('/').unwrap_or((path, ""))
        }
        let (top, rest) = split(name);
        let (id, area, rest) = match top {
            _ if name == CONFIG => return Some((Part::Config, "")),
            _ if top == CREDENTIALS[0] || CREDENTIALS.contains(&name) => return Some((Part::Credentials, rest)),
            _ if name == CRON_STORE || database::sidecar_of(name).unwrap_or(name) == STATE_DATABASE => {
                return Some((Part::State, ""));
            }
            "agents" => match (split(rest), split(split(rest).1)) {
                ((id, _), ("agent", rest)) => (id, Area::Folder, rest),
                ((id, _), ("sessions", rest)) => (id, Area::Sessions, rest),
                ((id, rest), _) => (id, Area::Runtime, rest),
            },
            "workspace" => (IMPLICIT, Area::Workspace, rest),
            ATTESTATIONS => return None,
            _ => (top.strip_prefix("workspace-")?, Area::Workspace, rest),
        };
        is_id(id).then_some((Part::Agent(id, area), rest))
    }
}

/// A bundle whose entries' names, sizes and links are safe.
pub struct Bundle {
    /// Its agents are those that have entries. For another tool's bundle, all of it is inferred.
    pub manifest: Manifest,
    pub(super) reader: Reader,
}

/// So many files, of so many bytes.
#[derive(Default, Serialize)]
pub struct Size {
    pub files: usize,
    pub bytes: u64,
}

impl Bundle {
    pub fn open(path: &Path) -> Result<Bundle> {
        let mut reader = Reader::open(path)?;
        let manifest = check_links(&reader).and_then(|()| read_manifest(&mut reader));
        Ok(Bundle { manifest: manifest.with_context(|| format!("{} is refused", path.display()))?, reader })
    }

    pub fn size(&self, is_wanted: impl Fn(Part) -> bool) -> Size {
        let files = self.reader.entries().filter(|entry| entry.kind != Kind::Folder);
        let files = files.filter(|entry| Part::of(&entry.name).is_some_and(|(part, _)| is_wanted(part)));
        files.fold(Size::default(), |size, entry| Size { files: size.files + 1, bytes: size.bytes + entry.size })
    }
}

/// A part can be put anywhere, so a link has to stay inside its own part.
fn check_links(reader: &Reader) -> Result<()> {
    for entry in reader.entries() {
        if let Kind::Link(target) = &entry.kind {
            let within = Part::of(&entry.name).map_or(entry.name.as_str(), |(_, rest)| rest);
            let is_inside = !within.is_empty() && archive::link_stays_inside(within, target);
            ensure!(is_inside, "the link `{}` points outside its folder, to `{target}`", entry.name);
        }
    }
    Ok(())
}

fn read_manifest(reader: &mut Reader) -> Result<Manifest> {
    let stated = reader.read(MANIFEST)?.map(|bytes| serde_json::from_slice::<Value>(&bytes)).transpose();
    let stated = stated.context("its manifest.json is no JSON")?.unwrap_or_default();
    let mut manifest = if stated["format"] == FORMAT {
        ensure!(stated["version"] == VERSION, "it has version {}, which needs a newer respool", stated["version"]);
        serde_json::from_value(stated).context("its manifest.json is damaged")?
    } else {
        infer(&stated, reader.read(CONFIG)?.and_then(|text| Config::alone(text).ok()))
    };
    let parts = || reader.entries().filter_map(|entry| Part::of(&entry.name));
    ensure!(parts().next().is_some(), "it is no OpenClaw bundle: it has no agent, config or state");
    let mut found = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (part, rest) in parts() {
        if let Part::Agent(id, area) = part {
            found.entry(id).or_default().extend(sessions::id_of_file(rest).filter(|_| area == Area::Sessions));
        }
    }
    let agent = |(id, sessions): (&str, BTreeSet<&str>)| {
        let stated = manifest.agents.iter().find(|agent| agent.id == id).cloned();
        stated.unwrap_or(BundledAgent { id: id.into(), sessions: sessions.len(), ..BundledAgent::default() })
    };
    manifest.agents = found.into_iter().map(agent).collect();
    Ok(manifest)
}

/// Other tools' manifests have no published form, so values are known by their look.
fn infer(stated: &Value, config: Option<Config>) -> Manifest {
    let texts = || stated.as_object().into_iter().flat_map(|object| object.values()).filter_map(Value::as_str);
    let release = texts().find(|text| lazy_regex::regex_is_match!(r"^v?20\d\d\.\d+\.\d+", text));
    Manifest {
        format: stated["format"].as_str().unwrap_or("unknown").into(),
        version: stated["version"].as_u64().unwrap_or(0),
        created_at: texts().find_map(|text| text.parse().ok()),
        openclaw_version: (stated["openclawVersion"].as_str())
            .or(config.as_ref().and_then(Config::version))
            .or(release)
            .map(str::to_owned),
        ..Manifest::default()
    }
}
