//! A recorded session together with what its files truly held after each step.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::home::Home;

pub const EVERY_SESSION: [&str; 2] = ["--since", "2000-01-01"];

#[derive(Deserialize)]
pub struct Moment {
    /// The tool calls that ran. There are none where the user made the change.
    pub after: Vec<String>,
    /// The hash of each file that changed, or `None` if it went.
    pub changed: BTreeMap<String, Option<String>>,
}

pub struct Recording {
    pub name: String,
    pub folder: PathBuf,
    pub timeline: Vec<Moment>,
    unknowable: Vec<globset::GlobMatcher>,
}

impl Recording {
    pub fn named(name: &str) -> Recording {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings").join(name);
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
        let about: serde_json::Value = serde_json::from_str(&read("about.json")).unwrap();
        let patterns = about["unknowable"].as_array().unwrap().iter();
        let unknowable = patterns.map(|text| globset::Glob::new(text.as_str().unwrap()).unwrap().compile_matcher());
        let timeline = read("timeline.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Recording { name: name.into(), timeline, unknowable: unknowable.collect(), folder }
    }

    pub fn all() -> Vec<Recording> {
        let folders = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings")).unwrap();
        let folders = folders.map(Result::unwrap).filter(|entry| entry.path().is_dir());
        let mut names: Vec<String> = folders.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.sort();
        names.iter().map(|name| Recording::named(name)).collect()
    }

    /// A home folder that holds the recording's transcripts.
    pub fn home(&self) -> Home {
        let (home, from) = (Home::new(), self.folder.join("claude"));
        for entry in walkdir::WalkDir::new(&from).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file())
        {
            let name = Path::new(".claude").join(entry.path().strip_prefix(&from).unwrap());
            home.write(name.to_str().unwrap(), std::fs::read(entry.path()).unwrap());
        }
        home
    }

    pub fn blob(&self, hash: &str) -> Vec<u8> {
        std::fs::read(self.folder.join("blobs").join(hash)).unwrap()
    }

    pub fn is_knowable(&self, path: &str) -> bool {
        !self.unknowable.iter().any(|pattern| pattern.is_match(path))
    }

    /// Each state of a file in order, where `None` is absence.
    pub fn states(&self, path: &str) -> Vec<Option<Vec<u8>>> {
        let hashes = self.timeline.iter().filter_map(|moment| moment.changed.get(path));
        hashes.map(|hash| hash.as_ref().map(|hash| self.blob(hash))).collect()
    }
}

/// The text without what printouts hide: a byte-order mark, line endings, and blank space at the two ends.
pub fn as_printed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n").trim().into()
}
