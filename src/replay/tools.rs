//! Write, Edit, NotebookEdit and Read.

use bstr::ByteSlice;
use bytes::Bytes;
use respool_sandbox::{Doubt, DoubtKind, Fidelity, Hunk, Printout, Text, Window, count_newlines};

use super::edit::{self, Request};
use super::{Preview, Replay};
use crate::transcript::{Before, Shown};

/// The client's patches show each leading tab as two spaces.
fn with_tabs(lines: &[u8]) -> Bytes {
    let restore = |line: &[u8]| {
        let tabs = line.iter().take_while(|byte| **byte == b' ').count() / 2;
        [&b"\t".repeat(tabs), &line[tabs * 2..]].concat()
    };
    bstr::concat(lines.lines_with_terminator().map(restore)).into()
}

impl Replay<'_> {
    /// Takes in what a result shows of the file before the call.
    fn take_before(&mut self, path: &str, before: Before) {
        let vfs = &mut self.sandbox.vfs;
        match before {
            Before::Unknown => {}
            Before::Absent => vfs.know_absent(path),
            Before::Stale if self.stale.contains(path) => {}
            Before::Stale => {
                vfs.cast_doubt(path, &vfs.doubt(DoubtKind::Unsure, "it had changed on disk before it was edited"))
            }
            Before::Printed(text) => vfs.observe(path, &Printout::new(Window::whole(text), Fidelity::Decoded)),
        }
    }

    fn commit_found(&mut self) {
        let phase = self.sandbox.commit();
        self.history.record_found(phase);
    }

    pub(super) fn write(&mut self, path: &str, before: Before, text: Text) {
        self.take_before(path, before);
        self.commit_found();
        self.sandbox.vfs.write(path, text);
    }

    pub(super) fn notebook(&mut self, path: &str, before: Before, after: Option<Bytes>) {
        let vfs = &self.sandbox.vfs;
        let draft = || {
            let doubt = vfs.doubt(DoubtKind::Unsure, "a cell was edited, and the result is not on record");
            vfs.file(path).map_or_else(Text::unknown, |file| file.text.with_new_gaps(|extent| extent).doubted(doubt))
        };
        self.write(path, before, after.map_or_else(draft, Text::known));
    }

    pub(super) fn read(&mut self, path: &str, shown: Shown) {
        let vfs = &mut self.sandbox.vfs;
        match shown {
            Shown::Lines(window) => vfs.observe(path, &Printout::new(window, Fidelity::Decoded)),
            Shown::Missing => vfs.know_absent(path),
            Shown::Image { bytes, extension, is_original } => {
                if is_original {
                    vfs.observe(path, &Printout::new(Window::whole(bytes.clone()), Fidelity::Exact));
                }
                self.history.previews.push(Preview { step: vfs.step, path: path.into(), extension, bytes });
            }
        }
    }

    pub(super) fn edit(&mut self, path: &str, before: Before, request: &Request, unconfirmed: Option<Doubt>) {
        let creates = request.edits.first().is_some_and(|edit| edit.old.is_empty());
        let is_printed = matches!(before, Before::Printed(_));
        self.take_before(path, before);
        if !creates {
            self.sandbox.vfs.know_file(path);
        }
        if !is_printed && !creates {
            self.take_old_sides(path, request);
        }
        self.commit_found();
        let vfs = &mut self.sandbox.vfs;
        // What was printed by this very call cannot have changed unseen.
        let old = match () {
            _ if creates => Text::default(),
            _ if is_printed => vfs.file(path).map_or_else(Text::unknown, |file| file.text.clone()),
            _ => vfs.read(path).unwrap_or_else(Text::unknown),
        };
        let (mut new, problem) = edit::apply(&old, request);
        problem.into_iter().for_each(|note| new.taint.add(vfs.doubt(DoubtKind::Unsure, note)));
        unconfirmed.into_iter().for_each(|doubt| new.taint.add(doubt));
        vfs.write(path, new);
        self.commit();
    }

    /// The patch shows the lines around the edit as they were, which places it in a file that is known only in part.
    fn take_old_sides(&mut self, path: &str, request: &Request) {
        let vfs = &mut self.sandbox.vfs;
        for window in request.hunks.iter().filter(|hunk| hunk.is_whole()).map(Hunk::before) {
            let Some(text) = vfs.file(path).map(|file| file.text.resolved()) else { return };
            let is_known = text.known_lines(window.skipped, Some(count_newlines(&window.lines))).is_some();
            let has_tabs = |bytes: &[u8]| bytes.starts_with(b"\t") || bytes.contains_str("\n\t");
            let printout = if is_known && (text.bytes().is_some() || window.rest != respool_sandbox::Rest::Nothing) {
                Printout::new(window, Fidelity::Untabbed)
            } else if text.known_parts().any(|part| has_tabs(part))
                || request.edits.iter().any(|edit| has_tabs(edit.old.as_bytes()))
            {
                let doubt =
                    Some(vfs.doubt(
                        DoubtKind::Presumed,
                        "some of its lines, known only from a patch, were indented with tabs",
                    ));
                Printout {
                    doubt,
                    ..Printout::new(Window { lines: with_tabs(&window.lines), ..window }, Fidelity::Decoded)
                }
            } else {
                Printout::new(window, Fidelity::Decoded)
            };
            vfs.observe(path, &printout);
        }
    }
}
