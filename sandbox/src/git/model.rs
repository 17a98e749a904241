//! What is known of each repository: the versions that the record itself staged and committed.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Git, Pathspecs, is_ignored};
use crate::doubt::DoubtKind;
use crate::path;
use crate::record::Machine;
use crate::text::Text;
use crate::vfs::{Change, Node};

/// A file in the index or in a commit. Without text, it is known not to be there.
#[derive(Clone, PartialEq)]
pub(super) struct Blob {
    pub text: Option<Text>,
    /// How many pauses had passed when it was recorded.
    pub pause: u64,
    /// The step in which it was recorded.
    pub tick: u64,
}

pub(super) type Tree = BTreeMap<String, Blob>;

#[derive(Default, PartialEq)]
pub(super) struct Commit {
    pub tree: Tree,
    /// `None` for the commit that the record began on, or lost track at.
    pub parent: Option<Arc<Commit>>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Repository {
    pub index: Tree,
    pub head: Arc<Commit>,
    pub branch: Option<String>,
    pub previous_branch: Option<String>,
    pub branches: BTreeMap<String, Arc<Commit>>,
    pub stashes: Vec<super::stash::Stash>,
    /// The record saw `git init`, so it holds nothing else.
    pub is_new: bool,
    /// The step and pause at which no file differed from HEAD.
    pub clean_at: Option<(u64, u64)>,
    /// The files and folders that did differ then.
    pub dirty: Vec<String>,
    /// The step in which every change was staged.
    pub all_staged_at: Option<u64>,
    /// HEAD has moved to unknown content, so a file as it was first found says nothing of it.
    pub is_adrift: bool,
}

impl Repository {
    pub fn new(branch: Option<String>) -> Repository {
        Repository { branch, ..Repository::default() }
    }

    pub fn forget(&mut self) {
        let stashes = std::mem::take(&mut self.stashes);
        *self = Repository { stashes, is_adrift: true, ..Repository::default() };
    }
}

/// A file as it was before the record first changed it.
struct Found {
    node: Node,
    first_write: (u64, u64),
    last_write: u64,
}

#[derive(Default)]
pub(crate) struct Repositories {
    by_root: Snapshot,
    found: HashMap<String, Found>,
    /// Counts steps.
    pub(super) tick: u64,
    /// Counts the times at which the user could have used git unseen.
    pub(super) pause: u64,
}

/// The part that a command changes, which is cheap to copy.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Snapshot(Arc<BTreeMap<String, Arc<Repository>>>);

impl Repositories {
    pub fn snapshot(&self) -> Snapshot {
        self.by_root.clone()
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.by_root.clone_from(snapshot);
    }

    /// Whether the repositories are as in the snapshot, apart from gaps.
    pub fn is_like(&self, snapshot: &Snapshot) -> bool {
        let depth = |commit: &Arc<Commit>| std::iter::successors(Some(commit), |commit| commit.parent.as_ref()).count();
        let outline = |repository: &Arc<Repository>| {
            (depth(&repository.head), repository.index.len(), repository.stashes.len(), repository.branch.clone())
        };
        let is_like = |(ours, theirs)| Arc::ptr_eq(ours, theirs) || outline(ours) == outline(theirs);
        let (ours, theirs) = (&self.by_root.0, &snapshot.0);
        Arc::ptr_eq(ours, theirs) || ours.len() == theirs.len() && ours.values().zip(theirs.values()).all(is_like)
    }

    /// From here on, what was recorded before is in doubt.
    pub fn pause(&mut self) {
        self.pause += 1;
    }

    /// For when it cannot be told which git commands succeeded.
    pub fn distrust(&mut self) {
        Arc::make_mut(&mut self.by_root.0).values_mut().for_each(|repository| Arc::make_mut(repository).forget());
    }

    pub fn note(&mut self, changes: &[Change]) {
        self.tick += 1;
        for change in changes.iter().filter(|change| change.written) {
            let found = || Found { node: change.before.clone(), first_write: (self.tick, self.pause), last_write: 0 };
            self.found.entry(change.path.clone()).or_insert_with(found).last_write = self.tick;
        }
    }

    pub(super) fn last_write(&self, file: &str) -> u64 {
        self.found.get(file).map_or(0, |found| found.last_write)
    }

    /// The top of the work tree that holds `folder`.
    pub(super) fn root_of(&self, folder: &str, project: Option<&str>) -> String {
        let is_root = |place: &&str| {
            self.by_root.0.contains_key(*place)
                || Some(*place) == project
                || path::parent(place).is_some_and(|above| above.ends_with("worktrees"))
        };
        std::iter::once(folder).chain(path::ancestors(folder)).find(is_root).unwrap_or(folder).into()
    }

    pub(super) fn root_named(&self, name: &str) -> Option<String> {
        self.by_root.0.keys().find(|root| path::name(root) == name).cloned()
    }

    pub(super) fn get(&self, root: &str) -> Repository {
        self.by_root.0.get(root).map(|repository| (**repository).clone()).unwrap_or_default()
    }

    pub(super) fn take(&mut self, root: &str, machine: &Machine) -> Repository {
        let mut repository = self.get(root);
        if repository.branch.is_none() && !repository.is_adrift && machine.project.as_deref() == Some(root) {
            repository.branch.clone_from(&machine.branch);
        }
        repository
    }

    pub(super) fn put(&mut self, root: String, repository: Repository) {
        Arc::make_mut(&mut self.by_root.0).insert(root, Arc::new(repository));
    }
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Index,
    Commit(&'a Commit),
}

/// What the repository holds for a file.
pub(super) struct Content {
    pub is_tracked: Option<bool>,
    /// With a doubt on it, unless the record itself put it there.
    pub text: Option<Text>,
}

impl Git<'_, '_> {
    /// The files of this work tree that are known, or that were and have been deleted.
    pub(super) fn files(&self, specs: &Pathspecs) -> Vec<String> {
        let (sandbox, project) = (&*self.shell.sandbox, self.shell.command.machine.project.as_deref());
        let is_file = |(path, node): &(&str, &Node)| match node {
            Node::File(_) => true,
            _ => {
                *node == &Node::Absent && matches!(self.as_found(path), Node::File(_))
                    || self.repository.index.contains_key(*path)
            }
        };
        let is_ours = |file: &&str| {
            let inner = path::ancestors(file).take_while(|folder| *folder != self.root).last();
            specs.covers(file)
                && !file.contains("/.git/")
                && (inner.is_none() || {
                    let root = sandbox.git.root_of(path::parent(file).unwrap_or("/"), project);
                    root == self.root || !sandbox.git.by_root.0.contains_key(&root) && !root.contains("worktrees/")
                })
        };
        sandbox.vfs.below(&self.root).filter(is_file).map(|(path, _)| path).filter(is_ours).map(String::from).collect()
    }

    fn as_found(&self, file: &str) -> &Node {
        let sandbox = &*self.shell.sandbox;
        let unwritten = || match sandbox.vfs.committed(file) {
            Some(node) => node,
            None if sandbox.vfs.is_ruled_out(file) => &Node::Absent,
            None => &Node::Unknown,
        };
        sandbox.git.found.get(file).map_or_else(unwritten, |found| &found.node)
    }

    pub(super) fn was_written(&self, file: &str) -> bool {
        self.shell.sandbox.git.found.contains_key(file) || self.shell.sandbox.vfs.is_written(file)
    }

    pub(super) fn is_ignored(&self, file: &str) -> Option<bool> {
        is_ignored(&self.shell.sandbox.vfs, &self.root, file)
    }

    pub(super) fn content_at(&self, source: Source, file: &str) -> Content {
        let git = &self.shell.sandbox.git;
        let doubted = |text: Text, why: &str| {
            let note = format!("`{}` put back git's version, and {why}", self.shell.frame.shown);
            text.doubted(self.shell.doubt(DoubtKind::Swept, note))
        };
        let tree = if let Source::Commit(commit) = source { &commit.tree } else { &self.repository.index };
        if let Some(blob) = tree.get(file) {
            let may_be_outdated = blob.pause < git.pause && git.last_write(file) > blob.tick;
            return match blob.text.clone() {
                Some(text) if may_be_outdated => {
                    Content { is_tracked: Some(true), text: Some(doubted(text, "the user may have committed since")) }
                }
                text => Content { is_tracked: Some(text.is_some()).filter(|_| !may_be_outdated), text },
            };
        }
        let (first_tick, first_pause) = git.found.get(file).map_or((u64::MAX, git.pause), |found| found.first_write);
        let is_unseen = first_pause < git.pause && !self.repository.is_new;
        match self.as_found(file) {
            _ if self.repository.is_new => Content { is_tracked: Some(false), text: None },
            Node::Absent => {
                Content { is_tracked: Some(false).filter(|_| !is_unseen && !self.repository.is_adrift), text: None }
            }
            Node::File(found) if found.text.known_len() > 0 || !found.unconfirmed => {
                let was_clean =
                    self.repository.clean_at.is_some_and(|(tick, pause)| tick < first_tick && pause == git.pause);
                let is_sure = was_clean
                    && !self.repository.dirty.iter().any(|place| path::is_within(file, place))
                    && self.is_ignored(file) == Some(false);
                let text =
                    if is_sure { found.text.clone() } else { doubted(found.text.clone(), "that is not on record") };
                Content { is_tracked: is_sure.then_some(true), text: Some(text) }
            }
            _ => Content { is_tracked: None, text: None },
        }
    }

    pub(super) fn stage_as(&mut self, file: &str, text: Option<Text>) {
        self.repository.index.insert(file.into(), self.blob(text));
    }

    pub(super) fn blob(&self, text: Option<Text>) -> Blob {
        let git = &self.shell.sandbox.git;
        Blob { text, pause: git.pause, tick: git.tick + 1 }
    }
}
