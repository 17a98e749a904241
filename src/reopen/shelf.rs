//! The transcripts that the client can resume, found by name alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::host::modified;
use crate::claude::{Layout, is_session_id, slug};
use crate::transcript::Glance;

/// By session id.
pub struct Shelf(pub BTreeMap<String, PathBuf>);

impl Shelf {
    pub fn read(layout: &Layout) -> Shelf {
        let children = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
        let mut files: BTreeMap<String, PathBuf> = BTreeMap::new();
        for entry in children(&layout.projects).flat_map(|project| children(&project.path())) {
            let file = entry.path();
            let stem = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl"));
            let Some(id) = stem.filter(|id| is_session_id(id) && !id.starts_with("agent-")) else { continue };
            // The listing has the type already, so only a link costs a call.
            let is_file = entry.file_type().is_ok_and(|kind| kind.is_file()) || file.is_file();
            if files.get(id).is_none_or(|twin| modified(twin) < modified(&file)) && is_file {
                files.insert(id.into(), file);
            }
        }
        Shelf(files)
    }

    pub fn glance(&self, id: &str) -> Option<Glance> {
        Glance::of_ends(self.0.get(id)?).ok()
    }

    pub fn bytes(&self, id: &str) -> Option<u64> {
        Some(self.0.get(id)?.metadata().ok()?.len())
    }

    /// The whole id, from a unique start of it.
    pub fn complete(&self, start: &str) -> Result<&str> {
        let ids: Vec<&str> = self.0.keys().map(String::as_str).filter(|id| id.starts_with(start)).collect();
        match ids[..] {
            [] => bail!("no session's id starts with `{start}`; `respool list` shows them all"),
            [id, ..] if id == start || ids.len() == 1 => Ok(id),
            _ => bail!(
                "several ids start with `{start}`; give more of one:\n  {}",
                ids[..ids.len().min(10)].join("\n  ")
            ),
        }
    }

    /// The sessions of one folder, the last written first.
    pub fn newest_in(&self, folder: &str) -> impl Iterator<Item = &str> {
        let slug = slug(folder);
        let is_there = |file: &Path| file.parent().is_some_and(|project| project.ends_with(&slug));
        let mut found: Vec<_> = self.0.iter().filter(|(_, file)| is_there(file)).collect();
        found.sort_by_cached_key(|(_, file)| std::cmp::Reverse(modified(file)));
        found.into_iter().map(|(id, _)| id.as_str())
    }
}
