//! What remaps changed in a transcript, kept beside it so that it can still be read as it was recorded.
//!
//! This is a stored format: docs/formats.md describes it.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::mapping::{Mapping, Splice, spliced};

pub const ENDING: &str = "remaps";
const FORMAT: u32 = 1;

/// A move of folders, which came after all that the transcript held then.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Move {
    pub folders: Vec<(String, String)>,
    pub names: Vec<(String, String)>,
    /// The time of the session's last record before it.
    pub after: Timestamp,
}

impl Move {
    pub fn mapping(&self) -> Mapping {
        Mapping::with_names(self.folders.clone(), self.names.clone())
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Remap {
    #[serde(flatten)]
    pub moved: Move,
    /// Pairs of the bytes that were there and those that took their place.
    texts: Vec<(String, String)>,
    /// For each change: its offset in the result, and its index in `texts`.
    changes: Vec<(u64, usize)>,
    /// For each change: how much longer the transcript had become before it.
    #[serde(skip)]
    growth: Vec<i64>,
}

impl Remap {
    pub fn new(moved: Move) -> Remap {
        Remap { moved, ..Remap::default() }
    }

    pub fn note(&mut self, offset: u64, old: &[u8], new: &[u8]) {
        let known = self.texts.iter().position(|(a, b)| (a.as_bytes(), b.as_bytes()) == (old, new));
        self.texts.extend(
            known.is_none().then(|| (String::from_utf8_lossy(old).into(), String::from_utf8_lossy(new).into())),
        );
        self.changes.push((offset, known.unwrap_or(self.texts.len() - 1)));
    }

    /// The bytes at `offset` as they were before, and where they were. `None` if the file has been rewritten since.
    fn undo(&self, offset: u64, bytes: &[u8]) -> Option<(u64, Vec<Splice>)> {
        let first = self.changes.partition_point(|(at, _)| *at < offset);
        let inside = self.changes[first..]
            .iter()
            .map_while(|(at, text)| Some((usize::try_from(at - offset).ok().filter(|at| *at < bytes.len())?, text)));
        let mut done = 0;
        let splice = |(at, text): (usize, &usize)| {
            let (old, new) =
                self.texts.get(*text).filter(|(_, new)| at >= done && bytes[at..].starts_with(new.as_bytes()))?;
            done = at + new.len();
            Some(Splice { range: at..done, with: old.clone().into() })
        };
        Some((offset.checked_add_signed(-*self.growth.get(first)?)?, inside.map(splice).collect::<Option<_>>()?))
    }
}

/// Oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Remaps {
    format: u32,
    pub remaps: Vec<Remap>,
}

impl Remaps {
    pub fn path(transcript: &Path) -> PathBuf {
        transcript.with_added_extension(ENDING)
    }

    pub fn read(transcript: &Path) -> Result<Remaps> {
        let mut all: Remaps = match std::fs::read(Remaps::path(transcript)) {
            Err(error)
                if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::InvalidFilename) =>
            {
                return Ok(Remaps::default());
            }
            read => serde_json::from_slice(&read?)?,
        };
        ensure!(all.format == FORMAT, "it has format {}, which needs a newer respool", all.format);
        for remap in &mut all.remaps {
            ensure!(remap.changes.is_sorted(), "its changes are out of order");
            let lengths = remap
                .changes
                .iter()
                .map(|(_, text)| remap.texts.get(*text).map_or(0, |(old, new)| new.len() as i64 - old.len() as i64));
            let sums = lengths.scan(0, |sum, longer| {
                *sum += longer;
                Some(*sum)
            });
            remap.growth = std::iter::once(0).chain(sums).collect();
        }
        Ok(all)
    }

    pub fn with(mut self, remap: Remap) -> Result<Vec<u8>> {
        self.remaps.push(remap);
        Ok(serde_json::to_vec(&Remaps { format: FORMAT, ..self })?)
    }

    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        self.remaps.iter().map(|remap| &remap.moved)
    }

    /// The record at `offset` as the client wrote it.
    pub fn original<'a>(&self, mut offset: u64, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::from(bytes);
        for remap in self.remaps.iter().rev() {
            let Some((earlier, splices)) = remap.undo(offset, &bytes) else { break };
            offset = earlier;
            if !splices.is_empty() {
                bytes = spliced(&bytes, &splices).into();
            }
        }
        bytes
    }
}
