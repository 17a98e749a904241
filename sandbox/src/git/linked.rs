//! `git worktree`.

use super::Git;
use super::model::{Repository, Source};
use crate::commands::Options;
use crate::doubt::Taint;
use crate::event::Loss;
use crate::path;
use crate::shell::{Flow, unsupported};
use crate::text::{UNKNOWN, is_known};

impl Git<'_, '_> {
    pub(super) fn worktree(&mut self, arguments: &[String]) -> Flow {
        let options = Options::parse(arguments, "f|force b|B= q|quiet detach|d porcelain v track no-checkout")?;
        match &options.operands[..] {
            [verb, name, start @ ..] if verb == "add" => self.add_worktree(name, start.first(), &options),
            [verb, name] if verb == "remove" && !name.contains(UNKNOWN) => self.remove_worktree(name, options.has("f")),
            [verb, ..] if verb == "move" || verb == "remove" => return unsupported("this"),
            _ => {}
        }
        Ok(())
    }

    fn add_worktree(&mut self, name: &str, start: Option<&String>, options: &Options) {
        let Some(root) = self.shell.path(name) else { return };
        self.shell.sandbox.vfs.stir(&root);
        self.shell.trace.ran_program = true;
        // With no branch given, it takes the one that is named like its folder, and makes that if need be.
        let branch = options.value("b").or(start.map(String::as_str)).unwrap_or(path::name(&root)).to_owned();
        let by_folder = || self.revision(&branch).filter(|_| !options.has("b") && !options.has("detach"));
        let head = start.map_or_else(|| by_folder().or(self.revision("HEAD")), |start| self.revision(start));
        let mut repository = Repository::new((!options.has("detach")).then(|| branch.clone()));
        repository.main = Some(self.repository.main.clone().unwrap_or(self.root.clone()));
        if let Some(head) = head.filter(|_| !options.has("no-checkout")) {
            for file in self.files_with(&self.everything(), Source::Commit(&head)) {
                let text = self.content_at(Source::Commit(&head), &file).text;
                if let Some(text) = text.filter(|text| text.resolved().known_len() > 0) {
                    self.check_out(&path::child(&root, self.name_of(&file)), Some(text), None);
                }
            }
            (repository.index, repository.head) = (head.tree.clone(), head);
            (repository.is_new, repository.is_adrift) = (self.repository.is_new, self.repository.is_adrift);
        } else {
            repository.main = None;
        }
        repository.note_clean(self.shell.sandbox.git.tick, self.shell.sandbox.git.pause);
        if repository.branch.is_some() {
            self.repository.names.remove(&branch);
        }
        self.shell.sandbox.git.put(root, repository);
    }

    fn remove_worktree(&mut self, name: &str, is_forced: bool) {
        self.shell.report_destructive();
        let Some(named) = self.shell.path(name) else { return };
        let git = &mut self.shell.sandbox.git;
        let root = git.root_named(name).filter(|_| is_known(name) && !name.contains('/')).unwrap_or(named);
        let mut removed = git.get(&root);
        self.repository.names.extend(removed.branch.take().map(|branch| (branch, removed.head.clone())));
        git.put(root.clone(), removed);
        // Without --force, git refuses unless all of it is committed.
        let loss = if is_forced { Loss::Reverted } else { Loss::Deleted };
        self.shell.sandbox.vfs.remove(&root, Some(loss), &Taint::default());
    }
}
