//! Answers the client's question about trusting a folder, in advance.

use anyhow::{Context, Result};

use crate::claude::object::{Held, Object};

const KEY: &str = "hasTrustDialogAccepted";

/// The config file with `folder` trusted, or `None` if it is already.
pub fn with_trust(held: &Held, folder: &str) -> Result<Option<Vec<u8>>> {
    let child = |parent: &Object, key: &str| {
        let child = if parent.0.contains_key(key) { parent.object(key) } else { Some(Object::default()) };
        child.with_context(|| format!("`{key}` in {} is no object, and was left as it is", held.path.display()))
    };
    let mut config = held.object()?;
    let mut projects = child(&config, "projects")?;
    let mut project = child(&projects, folder)?;
    let was_trusted = project.get(KEY) == Some(true);
    project.set(KEY, &true);
    projects.set(folder, &project.0);
    config.set("projects", &projects.0);
    Ok((!was_trusted).then(|| config.to_bytes()))
}
