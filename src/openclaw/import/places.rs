//! Where a bundle's parts go, and what their old paths become.
//!
//! A bundle never chooses a place outside the root. Only the target's own config can.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use lazy_regex::regex_captures;

use crate::mapping::Mapping;
use crate::openclaw::agents::registered;
use crate::openclaw::bundle::{Area, BundledAgent, Manifest, Part};
use crate::openclaw::config::{self, Config};
use crate::openclaw::{Agent, Root, STATE_DATABASE, database, sessions, tables};

pub struct Places<'a> {
    pub root: &'a Root,
    pub agents: Vec<Agent>,
    pub mapping: Mapping,
    /// The config to install, with its paths pointing here.
    pub config: Option<Config>,
}

impl<'a> Places<'a> {
    pub fn new(
        manifest: &Manifest,
        chosen: &[BundledAgent],
        unpacked: &Path,
        root: &'a Root,
        mut config: Option<Config>,
    ) -> Result<Places<'a>> {
        let own = registered(root, root.config.as_ref());
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let old_roots = old_roots(manifest, chosen, unpacked, config.as_ref());
        let mut pairs: Vec<_> = old_roots.iter().map(|old| (old.clone(), text(&root.folder))).collect();
        let mut agents = Vec::new();
        for bundled in chosen {
            let agent = place(bundled, &own, root)?;
            pairs.extend(bundled.workspace.clone().map(|old| (old, text(&agent.workspace))));
            pairs.extend(bundled.agent_dir.clone().map(|old| (old, text(&agent.folder))));
            agents.push(agent);
        }
        pairs.extend(manifest.home.clone().map(|old| (old, text(&root.surroundings.home))));
        // Of two meanings for one path the first holds, and `/` would match every path.
        let mut seen = std::collections::BTreeSet::new();
        pairs.retain(|(old, _)| old.len() > 1 && seen.insert(old.clone()));
        let mapping = Mapping::new(pairs);
        if let Some(config) = &mut config {
            if let Some(mapped) = mapping.json(config.value.to_string().as_bytes()) {
                config.value = config::parse(&mapped)?;
            }
            agents.iter_mut().for_each(|agent| register(agent, config, root));
        }
        Ok(Places { root, agents, mapping, config })
    }

    /// The top of an entry's part, and the entry's own path.
    pub fn destination(&self, name: &str) -> Option<(PathBuf, PathBuf)> {
        let (part, rest) = Part::of(name)?;
        let top = match part {
            Part::Config => self.root.config_path.clone(),
            Part::Credentials | Part::State => {
                self.root.folder.join(name[..name.len() - rest.len()].trim_end_matches('/'))
            }
            Part::Agent(id, area) => area.path(self.agents.iter().find(|agent| agent.id == id)?),
        };
        let path = if rest.is_empty() { top.clone() } else { top.join(rest) };
        Some((top, path))
    }
}

fn place(bundled: &BundledAgent, own: &[Agent], root: &Root) -> Result<Agent> {
    if let Some(agent) = own.iter().find(|agent| agent.id == bundled.id) {
        return Ok(agent.clone());
    }
    let agent = Agent::unregistered(&root.folder, &bundled.id);
    if let Some(other) = own.iter().find(|other| other.workspace == agent.workspace || other.folder == agent.folder) {
        bail!("{} would be put into a folder of the agent {}; leave it out with --agents", agent.id, other.id);
    }
    Ok(agent)
}

/// Makes the config that is being installed name the folders that the agent really gets.
fn register(agent: &mut Agent, config: &mut Config, root: &Root) {
    let listed = registered(root, Some(config)).into_iter().find(|listed| listed.id == agent.id);
    agent.is_registered = listed.is_some();
    let Some(listed) = listed else { return };
    if listed.workspace != agent.workspace {
        config.pin(&agent.id, "workspace", &agent.workspace);
    }
    if listed.folder != agent.folder && !config.entries().is_empty() {
        config.pin(&agent.id, "agentDir", &agent.folder);
    }
}

/// The spellings of the source's root. Another tool's bundle does not state it, but its paths give it away.
fn old_roots(manifest: &Manifest, chosen: &[BundledAgent], unpacked: &Path, config: Option<&Config>) -> Vec<String> {
    let state = database::open_to_read(&unpacked.join(STATE_DATABASE)).ok();
    let mut roots: Vec<String> = manifest.root.iter().cloned().collect();
    roots.extend(state.and_then(|state| tables::cron_root(&state).ok()?));
    if manifest.root.is_none() {
        let entries = config.map(Config::entries).unwrap_or_default();
        let folders = entries.iter().flat_map(|(_, entry)| ["agentDir", "workspace"].map(|key| entry[key].as_str()));
        let mut paths: Vec<String> = folders.flatten().map(str::to_owned).collect();
        paths.extend(
            chosen.iter().flat_map(|agent| sessions::indexed_files(&unpacked.join(Area::Sessions.name(&agent.id)))),
        );
        let root_of = |path: &String| {
            let found = regex_captures!(
                r"^([^~$].*)[/\\](?:agents[/\\][\w-]+[/\\](?:agent$|sessions)|workspace-[\w-]+$)",
                path
            );
            found.map(|(_, root)| root.to_owned())
        };
        roots.extend(paths.iter().find_map(root_of));
    }
    roots
}
