//! The client's note that a file has changed. It shows the new side of each hunk, with eight lines of context.

use bstr::ByteSlice;
use respool_sandbox::{DoubtKind, Fidelity, Printout, Rest, Window};

use super::Replay;

const CONTEXT_LINES: usize = 8;

/// The new file, made from the old one and the hunks. With `ends_at_hunk`, the last hunk is taken to reach its end.
fn rebuilt(old: &str, hunks: &[(usize, String)], ends_at_hunk: bool) -> Option<String> {
    let old: Vec<&str> = old.split_terminator('\n').collect();
    let (mut new, mut done) = (Vec::new(), 0);
    for (index, (skipped, text)) in hunks.iter().enumerate() {
        let lines: Vec<&str> = text.split('\n').collect();
        new.extend_from_slice(old.get(done..*skipped)?);
        new.extend_from_slice(&lines);
        let context = &lines[lines.len().saturating_sub(CONTEXT_LINES)..];
        let limit = hunks.get(index + 1).map_or(old.len(), |(next, _)| *next);
        done = if ends_at_hunk && index + 1 == hunks.len() {
            old.len()
        } else {
            skipped
                + CONTEXT_LINES
                + old.get(*skipped..limit)?.windows(CONTEXT_LINES).position(|window| window == context)?
        };
    }
    new.extend_from_slice(old.get(done..)?);
    Some(new.join("\n") + "\n")
}

impl Replay<'_> {
    pub(super) fn noticed(&mut self, path: &str, hunks: &[(usize, String)], is_cut: bool, length: Option<usize>) {
        let vfs = &mut self.sandbox.vfs;
        let old = self.client_view.get(path).and_then(|text| text.bytes()).unwrap_or_default();
        let old = old.to_str_lossy().replace("\r\n", "\n");
        let candidates: Vec<String> =
            [false, true].iter().filter(|_| !is_cut).filter_map(|ends| rebuilt(&old, hunks, *ends)).collect();
        let has_length = |text: &&str| Some(text.encode_utf16().count()) == length;
        let is_old_sure = self.client_view.get(path).is_some_and(|text| text.sure_bytes().is_some());
        let measured = candidates.iter().flat_map(|text| [text.as_str(), &text[..text.len() - 1]]).find(has_length);
        let is_all_shown =
            |text: &str| matches!(hunks, [(0, only)] if text.trim_end_matches('\n') == only.trim_end_matches('\n'));
        if let Some(text) = measured.filter(|text| is_old_sure || is_all_shown(text)) {
            return vfs.observe(path, &Printout::new(Window::whole(text.to_owned()), Fidelity::Decoded));
        }
        let replayed = vfs.file(path).and_then(|file| file.text.sure_bytes());
        let is_explained = |bytes: &[u8]| {
            let shown = bytes.to_str_lossy().replace("\r\n", "\n");
            let fits_length = length.is_none() || has_length(&shown.trim_start_matches('\u{feff}'));
            fits_length && hunks.iter().all(|(_, lines)| shown.contains(lines))
        };
        if replayed.is_some_and(|bytes| {
            is_explained(&bytes) && (self.stale.contains(path) || !hunks.is_empty() || length.is_some())
        }) {
            return;
        }
        let doubt =
            vfs.doubt(DoubtKind::Unsure, "the client noticed that it had changed, and showed only part of the change");
        match (measured.or(candidates.first().map(String::as_str)), hunks.first()) {
            (Some(text), _) if !old.is_empty() => vfs.observe(
                path,
                &Printout { doubt: Some(doubt), ..Printout::new(Window::whole(text.to_owned()), Fidelity::Decoded) },
            ),
            // Only the first hunk's line numbers hold for the new file too.
            (_, first) => {
                vfs.cast_doubt(path, &doubt);
                let window = |(skipped, lines): &(usize, String)| Window {
                    skipped: *skipped,
                    lines: lines[..lines.rfind('\n').map_or(0, |at| at + 1)].to_owned().into(),
                    rest: Rest::Unknown,
                };
                first.into_iter().for_each(|hunk| vfs.observe(path, &Printout::new(window(hunk), Fidelity::Decoded)));
            }
        }
    }
}
