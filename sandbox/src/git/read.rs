//! Commands that only read. The few whose output feeds an edit are answered.

use super::model::Source;
use super::{Git, Pathspecs};
use crate::commands::{Options, unlines};
use crate::doubt::DoubtKind;
use crate::path;
use crate::record::Exit;
use crate::shell::{Flow, Shell, Stop};

pub(super) fn answer(shell: &mut Shell, root: &str, verb: &str, arguments: &[String]) -> Flow {
    let is_wanted = shell.state.streams[1].is_wanted();
    let says_clean =
        || memchr::memmem::find(&shell.command.recorded.output, b"nothing to commit, working tree clean").is_some();
    let is_clean = verb == "status" && says_clean() && shell.command.source.matches("git status").count() == 1;
    if is_clean || is_wanted && matches!(verb, "show" | "ls-files" | "grep" | "rev-parse") || verb == "branch" {
        let repository = shell.sandbox.git.get(root);
        let mut git = Git { shell, root: root.into(), repository };
        match git.answer(verb, arguments) {
            Err(Stop::Unknown | Stop::Unsupported(_)) => {}
            result => return result,
        }
    }
    shell.emit_unknown();
    Ok(())
}

impl Git<'_, '_> {
    fn answer(&mut self, verb: &str, arguments: &[String]) -> Flow {
        match (verb, arguments) {
            ("status", _) => {
                self.add(&["-A".into()])?;
                let (tick, pause) = (self.shell.sandbox.git.tick, self.shell.sandbox.git.pause);
                let parent = self.repository.head.parent.clone();
                if self.repository.head.tree != self.repository.index {
                    self.repository.head = super::model::Commit {
                        tree: self.repository.index.clone(),
                        parent: parent.filter(|_| self.is_all_committed()),
                    }
                    .into();
                }
                self.repository.clean_at = Some((tick, pause)).filter(|_| !self.repository.is_adrift);
                self.shell.sandbox.git.put(self.root.clone(), self.repository.clone());
                Err(Stop::Unknown)
            }
            ("branch", _) => {
                // Moving or deleting a branch changes what its name leads to.
                self.repository.branches.retain(|name, _| !arguments.contains(name));
                if let [name] = arguments
                    && !name.starts_with('-')
                {
                    self.repository.branches.insert(name.clone(), self.repository.head.clone());
                }
                self.shell.sandbox.git.put(self.root.clone(), self.repository.clone());
                Err(Stop::Unknown)
            }
            ("rev-parse", [only]) if only == "--show-toplevel" => {
                self.shell.taint(DoubtKind::Presumed, format!("{} is the top of the git work tree", self.root));
                self.shell.print(format!("{}\n", self.root))
            }
            ("show", [object]) => {
                let (revision, name) = object.split_once(':').ok_or(Stop::Unknown)?;
                let file = if name.starts_with("./") {
                    self.shell.path(name).ok_or(Stop::Unknown)?
                } else {
                    path::join(&self.root, name)
                };
                let commit = self.revision(revision).ok_or(Stop::Unknown)?;
                let text = self.content_at(Source::Commit(&commit), &file).text.ok_or(Stop::Unknown)?;
                self.shell.emit(if text.taint.is_doubtful() { text.with_new_gaps(|extent| extent) } else { text })
            }
            ("ls-files", _) => {
                let options = Options::parse(arguments, "z")?;
                let names = self.tracked(&options.operands)?;
                self.shell.print(if options.has("z") {
                    names.iter().flat_map(|name| name.bytes().chain([0])).collect()
                } else {
                    unlines(names)
                })
            }
            ("grep", _) => {
                let options = Options::parse(arguments, "l|files-with-matches w i E F")?;
                let (pattern, places) =
                    options.operands.split_first().filter(|_| options.has("l")).ok_or(Stop::Unknown)?;
                let flags = options.all().map(|(name, _)| format!("-{name}"));
                let command: Vec<String> = ["grep".into()]
                    .into_iter()
                    .chain(flags)
                    .chain(["-e".into(), pattern.clone(), "/dev/null".into()])
                    .chain(self.tracked(places)?)
                    .collect();
                self.shell.call(&command)?;
                self.shell.frame.exit = Exit::Unknown;
                Ok(())
            }
            _ => Err(Stop::Unknown),
        }
    }

    /// Whether the record's own last commit already holds the work tree, so that nobody else can have committed.
    fn is_all_committed(&self) -> bool {
        self.repository
            .index
            .keys()
            .all(|file| self.shell.sandbox.vfs.file(file).is_none() || !self.is_uncommitted(file))
    }

    /// The known files that git tracks, named from the current folder.
    fn tracked(&mut self, names: &[String]) -> Flow<Vec<String>> {
        let here = self.shell.path(".").ok_or(Stop::Unknown)?;
        let specs = if names.is_empty() { Pathspecs(vec![(here.clone(), None)]) } else { self.pathspecs(names)? };
        self.shell.taint(DoubtKind::Unlisted, "git may track files that the record does not name");
        let mut tracked = Vec::new();
        for file in self
            .files(&specs)
            .into_iter()
            .filter(|file| self.shell.sandbox.vfs.exists(file) == Some(true))
            .collect::<Vec<_>>()
        {
            let content = self.content_at(Source::Index, &file);
            match (content.is_tracked, content.text) {
                (Some(false), _) => continue,
                (None, None) => self.shell.taint(DoubtKind::Unsure, "which files git tracks is not on record"),
                (None, Some(_)) => {
                    self.shell.taint(DoubtKind::Presumed, "git tracks the files that the project already had")
                }
                _ => {}
            }
            tracked.push(path::relative(&file, &here).ok_or(Stop::Unknown)?.to_owned());
        }
        Ok(tracked)
    }
}
