//! `git stash`.

use std::sync::Arc;

use super::Git;
use super::model::{Commit, Source};
use crate::commands::Options;
use crate::doubt::{DoubtKind, Taint};
use crate::event::Loss;
use crate::shell::{Flow, Stop, unsupported};
use crate::vfs::Node;

#[derive(Clone, PartialEq)]
pub(super) struct Stash {
    /// Each file before the stash, and as the stash left it.
    files: Arc<[(String, Node, Node)]>,
    head: Arc<Commit>,
    tick: u64,
}

impl Git<'_, '_> {
    pub(super) fn stash(&mut self, arguments: &[String]) -> Flow {
        if arguments.first().is_some_and(|verb| verb == "list" || verb == "show") {
            return Ok(());
        }
        let options = Options::parse(arguments, "q|quiet u|include-untracked m|message= index")?;
        let (verb, rest) = match options.operands.split_first() {
            Some((verb, rest)) if arguments.first().is_none_or(|first| first != "--") => (verb.as_str(), rest),
            _ => ("push", &options.operands[..]),
        };
        let is_top = rest.is_empty() || rest == ["stash@{0}"];
        match verb {
            "push" | "save" if self.says("No local changes to save") => {}
            "push" | "save" => self.push(if verb == "push" { rest } else { &[] }, options.has("u"))?,
            "pop" | "apply" if is_top => {
                let stash = self.repository.stashes.last().cloned().ok_or(Stop::Unknown)?;
                self.repository.stashes.truncate(self.repository.stashes.len() - usize::from(verb == "pop"));
                self.bring_back(&stash);
            }
            "drop" | "clear" => {
                self.shell.report_destructive();
                let kept = if verb == "drop" && is_top { self.repository.stashes.len().saturating_sub(1) } else { 0 };
                self.repository.stashes.truncate(kept);
            }
            _ => return unsupported(verb),
        }
        Ok(())
    }

    fn push(&mut self, names: &[String], untracked_too: bool) -> Flow {
        self.shell.report_destructive();
        let specs = if names.is_empty() { self.everything() } else { self.pathspecs(names)? };
        let before: Vec<(String, Node)> = self
            .files(&specs)
            .into_iter()
            .map(|file| (file.clone(), self.shell.sandbox.vfs.node(&file).clone()))
            .collect();
        let head = self.repository.head.clone();
        self.restore(&specs, Source::Commit(&head), true);
        self.unstage(&specs, &head);
        for (file, _) in before.iter().filter(|_| untracked_too) {
            if self.content_at(Source::Index, file).is_tracked == Some(false) && self.is_ignored(file) == Some(false) {
                self.shell.sandbox.vfs.remove(file, Some(Loss::Reverted), &Taint::default());
            }
        }
        let sandbox = &*self.shell.sandbox;
        let files = before.into_iter().map(|(file, node)| (sandbox.vfs.node(&file).clone(), file, node));
        let files = files.filter(|(left, _, node)| left != node).map(|(left, file, node)| (file, node, left)).collect();
        self.repository.stashes.push(Stash { files, head, tick: sandbox.git.tick + 1 });
        Ok(())
    }

    fn bring_back(&mut self, stash: &Stash) {
        let doubt =
            self.shell.doubt(DoubtKind::Swept, format!("`{}` merged stashed changes into it", self.shell.frame.shown));
        let is_same_base = Arc::ptr_eq(&stash.head, &self.repository.head) && !self.says("CONFLICT");
        for (file, saved, left) in stash.files.iter() {
            let sandbox = &mut *self.shell.sandbox;
            let is_unwritten = sandbox.git.last_write(file) <= stash.tick
                && (!sandbox.vfs.is_written(file) || sandbox.vfs.node(file) == left);
            let is_committed_alike =
                || stash.head.tree.get(file) == self.repository.head.tree.get(file) && !self.repository.is_adrift;
            match saved {
                // It was only doubted, so this is no change of the session's.
                Node::File(_) if sandbox.git.last_write(file) == 0 && !sandbox.vfs.is_written(file) && is_same_base => {
                    sandbox.vfs.put(file, saved.clone())
                }
                Node::Unknown => {}
                _ => sandbox.vfs.place(file, saved.clone()),
            }
            if !is_unwritten || !is_same_base && !is_committed_alike() {
                sandbox.vfs.cast_doubt(file, &doubt);
            }
        }
        self.shell.trace.ran_program = true;
    }
}
