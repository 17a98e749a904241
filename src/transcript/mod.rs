//! Transcripts: bytes to records to steps.
//!
//! Reading has two passes. [`scan`] streams a whole file, parses only the few lines that it must, and keeps where
//! each step lies. [`Loader`] then reads and decodes just the steps that are to be replayed.

mod chain;
mod footprint;
mod glance;
pub mod json;
pub mod lines;
mod load;
mod printed;
mod record;
pub mod remaps;
pub mod rewrite;
mod scan;
mod step;
mod torn;

use std::path::PathBuf;

pub use chain::{first_gap, record_ids};
pub use footprint::{Footprint, scratchpad_of};
pub use glance::{Ending, Glance};
pub use load::{Loader, Source};
pub use scan::{BackupEntry, Depth, Entry, Index, Kind, find_call, key_of, scan};
pub use step::*;

/// A record or file that could not be read. It costs only itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Damage {
    pub file: PathBuf,
    /// From 1, or 0 for the file as a whole.
    pub line: usize,
    pub cause: String,
}

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let line = if self.line > 0 { format!(":{}", self.line) } else { String::new() };
        write!(f, "{}{line}: {}", self.file.display(), self.cause)
    }
}
