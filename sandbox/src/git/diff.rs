//! `git diff`, for when its output is saved: that is how people put work aside before they throw it away.

use sha1::{Digest, Sha1};

use super::Git;
use super::model::Source;
use crate::commands::Options;
use crate::commands::diff::Diff;
use crate::doubt::DoubtKind;
use crate::path;
use crate::shell::{Flow, Stop};
use crate::text::Text;

pub(crate) fn blob_id(bytes: &[u8]) -> String {
    hex::encode(Sha1::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize())
}

impl Git<'_, '_> {
    pub(super) fn diff(&mut self, arguments: &[String]) -> Flow {
        let options = Options::parse(arguments, "cached|staged no-color binary name-only")?;
        let (revision, names) = self.revision_and_paths(arguments, &options.operands);
        let commit = revision
            .or(options.has("cached").then_some("HEAD"))
            .map(|name| self.revision(name).ok_or(Stop::Unknown))
            .transpose()?;
        let specs = if names.is_empty() { self.everything() } else { self.pathspecs(names)? };
        let mut patch = Vec::new();
        for file in self.files(&specs).into_iter().filter(|file| self.was_written(file)).collect::<Vec<_>>() {
            let (old, staged) = (
                self.content_at(commit.as_deref().map_or(Source::Index, Source::Commit), &file),
                self.content_at(Source::Index, &file),
            );
            if old.is_tracked == Some(false) && staged.is_tracked == Some(false) {
                continue;
            }
            if options.has("name-only") {
                let new = if options.has("cached") { staged.text } else { self.current(&file) };
                let is_same = old.text.as_ref().map(Text::bytes) == new.as_ref().map(Text::bytes);
                let is_open = old.text.iter().chain(&new).any(|text| text.bytes().is_none());
                if old.is_tracked.is_none() && (is_same || old.text.is_none()) || is_same && is_open {
                    self.shell.taint(DoubtKind::Unsure, "which files git found changed is not on record");
                }
                patch.extend(
                    (!is_same || is_open)
                        .then(|| format!("{}\n", self.name_of(&file)).into_bytes())
                        .into_iter()
                        .flatten(),
                );
                continue;
            }
            let old = if old.is_tracked == Some(false) { None } else { Some(old.text.ok_or(Stop::Unknown)?) };
            let new = if options.has("cached") { staged.text } else { self.current(&file) };
            let mut bytes = |text: Option<Text>| {
                text.iter().for_each(|text| self.shell.frame.taint.merge(&text.resolved().taint));
                text.map(|text| text.bytes().filter(|bytes| !bytes.contains(&0)).ok_or(Stop::Unknown)).transpose()
            };
            let (old, new) = (bytes(old)?, bytes(new)?);
            let name =
                path::relative(&file, &self.root).filter(|name| name.bytes().all(|byte| byte.is_ascii_graphic()));
            let name = name.ok_or(Stop::Unknown)?;
            let mode = if self.shell.sandbox.vfs.file(&file).is_some_and(|held| held.executable == Some(true)) {
                "100755"
            } else {
                "100644"
            };
            let id = |bytes: Option<&[u8]>| bytes.map_or("0000000".into(), blob_id);
            let index = format!("index {:.7}..{:.7}", id(old.as_deref()), id(new.as_deref()));
            let header = match (&old, &new) {
                _ if old == new => continue,
                (None, _) => format!("new file mode {mode}\n{index}\n--- /dev/null\n+++ b/{name}"),
                (_, None) => format!("deleted file mode {mode}\n{index}\n--- a/{name}\n+++ /dev/null"),
                _ => format!("{index} {mode}\n--- a/{name}\n+++ b/{name}"),
            };
            let hunks = Diff::of(&old.unwrap_or_default(), &new.unwrap_or_default())?.unified(true);
            patch.extend(format!("diff --git a/{name} b/{name}\n{header}\n").bytes().chain(hunks));
        }
        if patch.is_empty() {
            return Err(Stop::Unknown);
        }
        self.shell
            .taint(DoubtKind::Unlisted, "git's own diff may have had more files, or lined the changes up differently");
        self.shell.print(patch)
    }
}
