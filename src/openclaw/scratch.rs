//! A private folder for files on their way into or out of a bundle.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use filetime::FileTime;

use crate::private;

/// It is deleted when it is dropped.
pub struct Scratch {
    folder: tempfile::TempDir,
    used: AtomicUsize,
}

impl Scratch {
    pub fn new() -> Result<Scratch> {
        let folder = tempfile::Builder::new().prefix("respool-").tempdir();
        let folder = folder.context("cannot create a temporary folder; set TMPDIR to a folder with room")?;
        private::set_mode(folder.path(), private::PROGRAM)?;
        Ok(Scratch { folder, used: AtomicUsize::new(0) })
    }

    /// A path that is free.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join(self.used.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// A file with other content, and the mode and time of `original`.
    pub fn stand_in(&self, original: &Path, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.path();
        std::fs::write(&path, bytes)?;
        liken(path, &original.metadata()?)
    }
}

/// Gives a file the mode and time of another.
pub fn liken(path: PathBuf, original: &Metadata) -> Result<PathBuf> {
    filetime::set_file_mtime(&path, FileTime::from_last_modification_time(original))?;
    private::set_mode(&path, private::mode_of(original))?;
    Ok(path)
}
