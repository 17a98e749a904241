//! What `git status` shows: which files are as committed.

use std::sync::Arc;

use super::is_ignored;
use super::model::{Blob, Commit};
use crate::{Sandbox, path};

impl Sandbox {
    /// Takes in that nothing differs from HEAD but `dirty`, which are files and folders.
    /// Gives the files among those that were thought to be as committed.
    pub(crate) fn take_git_status(&mut self, root: &str, dirty: &[String]) -> Vec<String> {
        let mut repository = self.git.get(root);
        let (tick, pause) = (self.git.tick, self.git.pause);
        let (mut tree, mut surprises, mut has_moved) = (repository.head.tree.clone(), Vec::new(), false);
        for file in self.vfs.files_within(root) {
            let is_written = self.git.last_write(&file) > 0 || self.vfs.is_written(&file);
            let is_ours = || {
                self.git.root_of(path::parent(&file).unwrap_or("/"), Some(root)) == root
                    && is_ignored(&self.vfs, root, &file) == Some(false)
            };
            let Some(held) = self.vfs.file(&file).filter(|_| is_written && is_ours()) else { continue };
            let is_committed =
                tree.get(&file).and_then(|blob| blob.text.as_ref()).is_some_and(|text| text.is_like(&held.text));
            if !dirty.iter().any(|place| path::is_within(&file, place)) {
                has_moved |= !is_committed;
                let blob =
                    Blob { text: Some(held.text.clone().doubted(held.unchanged.clone())), pause, tick: tick + 1 };
                repository.index.insert(file.clone(), blob.clone());
                tree.insert(file, blob);
            } else if is_committed && dirty.contains(&file) && held.text.sure_bytes().is_some() {
                surprises.push(file);
            }
        }
        if has_moved {
            // Somebody has committed, so what lies before HEAD is no longer known.
            repository.head = Arc::new(Commit { tree, parent: None });
        }
        repository.clean_at = repository
            .clean_at
            .filter(|(_, then)| *then == pause)
            .or(Some((tick, pause)))
            .filter(|_| !repository.is_adrift);
        repository.dirty.extend_from_slice(dirty);
        self.git.put(root.into(), repository);
        surprises
    }
}
