//! What is to be changed, and what the user is to be told about it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use crate::claude::object::Held;
use crate::transaction::{Attributes, Fingerprint, Operation, Store, Transaction, let_go};
use crate::transcript::remaps::{Move, Remap, Remaps};
use crate::transcript::rewrite::Rewriter;

pub(super) enum Content {
    /// The operation needs none, or the one before it makes it.
    None,
    Bytes(Vec<u8>),
    /// In place of a file that was like this when it was read.
    Edited(Vec<u8>, Option<Fingerprint>),
    Copy(PathBuf),
    /// So many bytes from the start of a file that may be growing.
    Start(PathBuf, u64),
    /// The next operation is the file of its remaps.
    Transcript {
        from: PathBuf,
        moved: Arc<Move>,
        keeps_messages: bool,
    },
}

#[derive(Default)]
pub struct Plan {
    pub(super) steps: Vec<(Operation, Content)>,
    pub(super) targets: foldhash::HashSet<PathBuf>,
    /// Copies get the time of now, and not that of their source.
    pub(super) refreshes_times: bool,
    /// What it does, in sentences.
    pub summary: Vec<String>,
    /// What the user has to know or check.
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub(super) fn add(&mut self, operation: Operation, content: Content) {
        self.targets.insert(operation.path().into());
        self.steps.push((operation, content));
    }

    pub(super) fn put(&mut self, path: PathBuf, content: Content) {
        self.add(Operation::Put { path }, content);
    }

    pub(super) fn has(&self, path: &Path) -> bool {
        self.targets.contains(path)
    }

    /// Replaces a file that was read, if the bytes differ.
    pub(super) fn edit(&mut self, held: &Held, bytes: Vec<u8>) {
        if bytes != held.bytes {
            self.put(held.path.clone(), Content::Edited(bytes, held.fingerprint.clone()));
        }
    }

    /// Gives the id to roll it back with. `progress` is told of the bytes that were copied.
    pub fn apply(&self, store: &Store, description: &str, progress: &(dyn Fn(u64) + Sync)) -> Result<String> {
        let transaction =
            store.begin(description, self.steps.iter().map(|(operation, _)| operation.clone()).collect())?;
        self.steps
            .par_iter()
            .enumerate()
            .with_max_len(4)
            .try_for_each(|(index, (_, content))| self.stage(&transaction, index, content).map(progress))?;
        transaction.commit()
    }

    fn stage(&self, transaction: &Transaction, index: usize, content: &Content) -> Result<u64> {
        let open = |from: &Path| {
            let file = File::open(from).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", from.display()))?;
            let metadata = file.metadata()?;
            let kept = Attributes::of(&metadata);
            let (mode, modified) = (kept.mode, kept.modified.filter(|_| !self.refreshes_times));
            anyhow::Ok((file, Attributes { mode, modified }, metadata.len()))
        };
        match content {
            Content::None => Ok(0),
            Content::Bytes(bytes) => transaction.stage_bytes(index, Attributes::default(), bytes).map(|()| 0),
            Content::Edited(bytes, read_as) => {
                transaction.expect(index, read_as)?;
                transaction.stage_bytes(index, Attributes::default(), bytes).map(|()| 0)
            }
            Content::Copy(from) | Content::Start(from, _) => {
                let (source, attributes, _) = open(from)?;
                let mut source = std::io::Read::take(
                    source,
                    if let Content::Start(_, length) = content { *length } else { u64::MAX },
                );
                transaction.stage(index, attributes, |file| Ok(std::io::copy(&mut source, file)?))
            }
            Content::Transcript { from, moved, keeps_messages } => {
                let ((source, attributes, size), mut remap) = (open(from)?, Remap::new(Move::clone(moved)));
                let rewriter = Rewriter { mapping: &moved.mapping(), keeps_messages: *keeps_messages };
                transaction.stage(index, attributes, |file| Ok(rewriter.rewrite(&source, file, &mut remap)?))?;
                // It is only an undo copy from now on, and its memory is the cheapest to be had for the next file.
                if self.has(from) {
                    let_go(&source)?;
                }
                let earlier = Remaps::read(from)
                    .map_err(|error| anyhow::anyhow!("cannot read {}: {error}", Remaps::path(from).display()))?;
                transaction.stage_bytes(index + 1, Attributes::default(), &earlier.with(remap)?).map(|()| size)
            }
        }
    }
}
