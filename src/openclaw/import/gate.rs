//! Whether the target's OpenClaw can read what a bundle holds.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Options;
use crate::openclaw::bundle::{Area, BundledAgent, Manifest};
use crate::openclaw::database::schema_version;
use crate::openclaw::{AGENT_DATABASE, Root, STATE_DATABASE};

pub struct Verdict {
    pub notes: Vec<String>,
    pub needs_doctor: bool,
}

/// The numbers of a release such as `2026.9.6-beta.1`, without what follows the dash.
fn numbers(release: &str) -> Vec<u32> {
    release.trim_start_matches('v').split(['.', '-']).map_while(|part| part.parse().ok()).take(3).collect()
}

/// OpenClaw's major version is the year, which says little. What decides is the schema version of its databases: it
/// migrates an older one, and refuses a newer one.
pub fn check(
    manifest: &Manifest,
    agents: &[BundledAgent],
    unpacked: &Path,
    root: &Root,
    options: &Options,
) -> Result<Verdict> {
    let (mut faults, mut notes) = (Vec::new(), Vec::new());
    let database = |agent: &BundledAgent| unpacked.join(Area::Folder.name(&agent.id)).join(AGENT_DATABASE);
    let agent_schema = agents.iter().filter_map(|agent| schema_version(&database(agent))).max();
    let state_schema = schema_version(&unpacked.join(STATE_DATABASE)).or(manifest.state_schema);
    let (agent, state) = (agent_schema.zip(root.agent_schema()), state_schema.zip(root.state_schema()));
    // Where the target has no agent database to compare with, the state databases stand in.
    let state = state.filter(|_| options.with_state || agent.is_none());
    let mut needs_doctor = false;
    for (what, schemas) in [("agent", agent), ("state", state)] {
        let Some((theirs, ours)) = schemas else { continue };
        needs_doctor |= theirs < ours;
        if theirs > ours {
            faults.push(format!("the bundle's {what} database has schema {theirs}, and OpenClaw here has {ours}"));
        }
    }
    if let (Some(theirs), Some(ours)) = (manifest.openclaw_version.as_deref(), root.version()) {
        let both = format!("the bundle is from OpenClaw {theirs}, and this root is from {ours}");
        let (theirs, ours) = (numbers(theirs), numbers(ours));
        let is_undecided = agent.is_none() && state.is_none();
        needs_doctor |= is_undecided && theirs < ours;
        if theirs.first().zip(ours.first()).is_some_and(|(theirs, ours)| theirs != ours) {
            faults.push(format!("{both}, another major version"));
        } else if is_undecided && theirs > ours {
            notes.push(format!("{both}; update OpenClaw here before you start it"));
        }
    }
    ensure!(
        faults.is_empty() || options.force,
        "nothing was imported: {}; bring both to the same version of OpenClaw, or add --force",
        faults.join("; ")
    );
    Ok(Verdict { notes: [faults, notes].concat(), needs_doctor })
}
