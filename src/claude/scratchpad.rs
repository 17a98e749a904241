//! Scratchpad files that are still on disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Layout, Session};
use crate::transcript::scratchpad_of;

/// A file that outlived its session.
pub struct Survivor {
    /// Canonical, as the session knew it.
    pub path: String,
    pub on_disk: PathBuf,
}

/// The files of a session's scratchpad that exist now. A folder that exists says nothing: it may have been made again, empty.
pub fn surviving_files(session: &Session, layout: &Layout) -> Vec<Survivor> {
    let used = session
        .places()
        .filter_map(|(place, _)| scratchpad_of(place))
        .find(|(_, owner)| **owner == *session.id)
        .map(|(root, _)| session.current_path(root));
    let used = used.as_deref();
    let inside = Path::new(&*session.slug()).join(&*session.id).join("scratchpad");
    let candidates = used.map(PathBuf::from).into_iter().chain(layout.temporary.iter().map(|top| top.join(&inside)));
    let mut files = BTreeMap::new();
    for folder in candidates.filter(|folder| folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())) {
        let root = used.map_or_else(|| respool_sandbox::path::canonical("/", &folder.to_string_lossy()), String::from);
        for entry in walkdir::WalkDir::new(&folder)
            .into_iter()
            .filter_map(Result::ok)
            .filter(|entry| entry.file_type().is_file())
        {
            let relative =
                entry.path().strip_prefix(&folder).unwrap_or(entry.path()).iter().map(|part| part.to_string_lossy());
            files.entry(format!("{root}/{}", relative.collect::<Vec<_>>().join("/"))).or_insert(entry.into_path());
        }
    }
    files.into_iter().map(|(path, on_disk)| Survivor { path, on_disk }).collect()
}
