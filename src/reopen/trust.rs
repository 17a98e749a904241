//! Answers the client's question about trusting a folder, in advance.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::value::{RawValue, to_raw_value};

use super::{Host, stored};

/// Values stay as the bytes that they were, since a round trip changes numbers and fails on a lone surrogate.
type Object = BTreeMap<String, Box<RawValue>>;

pub fn config_file(host: &Host) -> PathBuf {
    let file = host.custom_config_folder().unwrap_or(&host.home).join(".claude.json");
    // A link into somebody's dotfiles stays a link.
    file.canonicalize().unwrap_or(file)
}

/// The config file with `folder` trusted, or `None` if it is already.
pub fn with_trust(file: &Path, folder: &str) -> Result<Option<Vec<u8>>> {
    let child = |parent: &Object, key: &str| {
        let parsed = parent.get(key).map(|raw| serde_json::from_str::<Object>(raw.get())).transpose();
        parsed.map(Option::unwrap_or_default).with_context(|| format!("`{key}` in {} is no object", file.display()))
    };
    let mut config: Object = stored::read(file)?.unwrap_or_default();
    let mut projects = child(&config, "projects")?;
    let mut project = child(&projects, folder)?;
    let before = project.insert("hasTrustDialogAccepted".into(), to_raw_value(&true)?);
    projects.insert(folder.into(), to_raw_value(&project)?);
    config.insert("projects".into(), to_raw_value(&projects)?);
    before.is_none_or(|before| before.get() != "true").then(|| stored::to_bytes(&config)).transpose()
}
