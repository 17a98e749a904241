//! Hunks of a unified diff, and applying them to a text with gaps.

use bytes::Bytes;
use serde::Deserialize;

use crate::text::{Piece, Text, count_newlines};
use crate::vfs::{Fidelity, Printout, Vfs};
use crate::window::{MAX_LINES, Rest, Verdict, Window};

/// The context that diffs are made with. Less of it after a change shows the end of the file.
const CONTEXT_LINES: usize = 3;

/// One hunk, in the shape that the `diff` package for JavaScript gives it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    /// Its first line before the change, from 1.
    pub old_start: usize,
    /// How many lines it covers before the change.
    pub old_lines: usize,
    /// Its first line after the change, from 1.
    pub new_start: usize,
    /// How many lines it covers after the change.
    pub new_lines: usize,
    /// Each starts with a space, `-`, `+`, or `\` for a missing final newline.
    pub lines: Vec<String>,
}

impl Hunk {
    fn side(&self, other_side: char, start: usize) -> Window {
        let mut text = String::new();
        let mut was_ours = false;
        for line in &self.lines {
            let mut chars = line.chars();
            match chars.next() {
                Some('\\') => text.truncate(text.len() - usize::from(was_ours && text.ends_with('\n'))),
                sign => {
                    was_ours = sign != Some(other_side);
                    text.extend(was_ours.then_some([chars.as_str(), "\n"]).into_iter().flatten());
                }
            }
        }
        let at_end = self.context().1 < CONTEXT_LINES || !text.is_empty() && !text.ends_with('\n');
        Window {
            skipped: start.saturating_sub(1),
            lines: text.into(),
            rest: if at_end { Rest::Nothing } else { Rest::Unknown },
        }
    }

    /// The lines as they were.
    pub fn before(&self) -> Window {
        self.side('+', self.old_start)
    }

    /// The lines as they became.
    pub fn after(&self) -> Window {
        self.side('-', self.new_start)
    }

    /// How many unchanged lines it starts and ends with.
    pub(crate) fn context(&self) -> (usize, usize) {
        let lines = self.lines.iter().filter(|line| !line.starts_with('\\'));
        let is_context = |line: &&String| !line.starts_with(['+', '-']);
        (lines.clone().take_while(is_context).count(), lines.rev().take_while(is_context).count())
    }

    /// Whether it holds as many lines as it says.
    pub fn is_whole(&self) -> bool {
        let count = |other_side| self.lines.iter().filter(|line| !line.starts_with([other_side, '\\'])).count();
        count('+') == self.old_lines && count('-') == self.new_lines && self.old_start.max(self.new_start) < MAX_LINES
    }
}

impl Vfs {
    /// `text` with hunks applied at exactly their lines. Its gaps learn what the hunks show.
    pub(crate) fn apply_hunks(&self, text: &Text, hunks: &[Hunk]) -> Option<Text> {
        let mut result = text.resolved();
        for hunk in hunks.iter().rev() {
            let before = hunk.before();
            if self.compare(&result, &Printout::new(before.clone(), Fidelity::Exact)) != Verdict::Agrees {
                return None;
            }
            result = result.spliced(&before, hunk.after().lines)?;
        }
        Some(result)
    }
}

impl Text {
    /// The same with `lines` in place of those that `window` covers.
    pub fn spliced(&self, window: &Window, lines: Bytes) -> Option<Text> {
        let (mut result, rest) = self.split(window.skipped).ok()?;
        result.push(Piece::Known(lines));
        if window.rest != Rest::Nothing {
            result.append(&rest.split(count_newlines(&window.lines)).ok()?.1);
        }
        Some(result.tainted(&self.taint).resolved())
    }
}
