//! Which agents a root has, and where their folders are.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;

use super::Root;
use super::config::Config;

/// The one agent of a config that lists none.
pub(super) const IMPLICIT: &str = "main";
/// It looks like a workspace, but holds OpenClaw's own records.
pub(super) const ATTESTATIONS: &str = "workspace-attestations";

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: String,
    /// Whether OpenClaw knows it. Folders alone do not make an agent.
    pub is_registered: bool,
    pub workspace: PathBuf,
    /// `agents/<id>` in the root.
    pub runtime: PathBuf,
    /// What OpenClaw calls `agentDir`. It holds the agent's database.
    pub folder: PathBuf,
}

impl Agent {
    /// An agent that the config does not name, with its folders in the usual places.
    pub(super) fn unregistered(root: &Path, id: &str) -> Agent {
        let runtime = root.join("agents").join(id);
        let workspace = root.join(format!("workspace-{id}"));
        Agent { id: id.into(), is_registered: false, workspace, folder: runtime.join("agent"), runtime }
    }

    pub(super) fn sessions_folder(&self) -> PathBuf {
        self.runtime.join("sessions")
    }

    fn exists(&self) -> bool {
        [&self.workspace, &self.runtime, &self.folder].iter().any(|folder| folder.is_dir())
    }
}

pub(super) fn is_id(text: &str) -> bool {
    lazy_regex::regex_is_match!(r"^[a-zA-Z0-9][a-zA-Z0-9_-]{0,63}$", text)
}

/// The agents that OpenClaw would see in `root` under this config.
pub(super) fn registered(root: &Root, config: Option<&Config>) -> Vec<Agent> {
    let settings = config.map_or(&Value::Null, |config| &config.value["agents"]);
    let mut entries = config.map(Config::entries).unwrap_or_default();
    if entries.is_empty() {
        entries.push((IMPLICIT.into(), &Value::Null));
    }
    let marked = entries.iter().position(|(_, entry)| entry["default"] == true);
    let default = match entries.len() {
        1 => Some(0),
        _ if settings["ownership"] == "explicit" => None,
        _ => marked.or(settings["list"].is_array().then_some(0)),
    };
    let path = |value: &Value| value.as_str().filter(|it| !it.trim().is_empty()).map(|it| root.surroundings.path(it));
    let shared = path(&settings["defaults"]["workspace"]);
    let agent = |(index, (id, entry)): (usize, &(String, &Value))| {
        let usual = Agent::unregistered(&root.folder, id);
        let inherited = if default == Some(index) {
            shared.clone().unwrap_or_else(|| default_workspace(root))
        } else {
            shared.as_ref().map_or(usual.workspace.clone(), |shared| shared.join(id))
        };
        let workspace = path(&entry["workspace"]).unwrap_or(inherited);
        Agent { is_registered: true, workspace, folder: path(&entry["agentDir"]).unwrap_or(usual.folder), ..usual }
    };
    entries.iter().enumerate().filter(|(_, (id, _))| is_id(id)).map(agent).collect()
}

fn default_workspace(root: &Root) -> PathBuf {
    let surroundings = &root.surroundings;
    let usual = root.folder.join("workspace");
    // Releases of the old layout keep a profile's workspace in the root of the default profile.
    let old = surroundings.profile().map(|name| surroundings.home.join(format!(".openclaw/workspace-{name}")));
    let named = surroundings.variable("OPENCLAW_WORKSPACE_DIR").map(|text| surroundings.path(text));
    named.or(old.filter(|old| old.is_dir() && !usual.is_dir())).unwrap_or(usual)
}

pub(super) fn discover(root: &Root) -> Vec<Agent> {
    let mut agents = registered(root, root.config.as_ref());
    let is_taken = |agents: &[Agent], folder: &Path| agents.iter().any(|agent| agent.workspace.starts_with(folder));
    let workspaces = folders_in(&root.folder).filter(|name| name != ATTESTATIONS);
    let workspaces = workspaces.filter_map(|name| Some(name.strip_prefix("workspace-")?.to_owned()));
    for id in folders_in(&root.folder.join("agents")).chain(workspaces) {
        let found = Agent::unregistered(&root.folder, &id);
        let is_free = found.workspace.is_dir() && !is_taken(&agents, &found.workspace);
        match agents.iter_mut().find(|agent| agent.id == id) {
            // Files that were copied in by hand are worth more than a workspace that does not exist.
            Some(agent) if is_free && !agent.workspace.exists() => agent.workspace = found.workspace,
            None if is_id(&id) && (is_free || found.runtime.is_dir()) => agents.push(found),
            _ => {}
        }
    }
    let is_listed = root.config.as_ref().is_some_and(|config| !config.entries().is_empty());
    agents.retain(|agent| is_listed || agent.exists());
    agents.sort_by(|one, other| one.id.cmp(&other.id));
    agents.dedup_by(|one, other| one.id == other.id);
    agents
}

fn folders_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.path().is_dir()).filter_map(|entry| entry.file_name().into_string().ok())
}

/// Those of `all` that are named, or all of them if none is.
pub fn choose<T: Clone>(all: &[T], names: &[String], id: impl Fn(&T) -> &str) -> Result<Vec<T>> {
    let is_named = |agent: &T, name: &String| id(agent).eq_ignore_ascii_case(name.trim());
    if let Some(name) = names.iter().find(|name| !all.iter().any(|agent| is_named(agent, name))) {
        bail!("there is no agent `{name}`; choose from: {}", all.iter().map(&id).collect::<Vec<_>>().join(", "));
    }
    Ok(all.iter().filter(|agent| names.is_empty() || names.iter().any(|name| is_named(agent, name))).cloned().collect())
}
