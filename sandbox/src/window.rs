//! Line windows: reading them from a text with gaps, and learning the gaps from them.

use bytes::Bytes;

use crate::fit::fit;
use crate::text::{Extent, Piece, Text, after_lines, count_newlines};

/// More lines than any file is taken to have, so that a made-up line number cannot exhaust memory.
pub(crate) const MAX_LINES: usize = 20_000_000;

/// Consecutive lines of a file.
#[derive(Clone, Debug)]
pub struct Window {
    /// How many lines come before.
    pub skipped: usize,
    /// Whole lines; only the file's last may lack its newline.
    pub lines: Bytes,
    /// What comes after.
    pub rest: Rest,
}

/// What follows a [`Window`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// The end of the file.
    Nothing,
    /// Anything.
    Unknown,
    /// Text with this many newlines.
    Newlines(usize),
}

impl Window {
    /// All of a file.
    pub fn whole(bytes: impl Into<Bytes>) -> Window {
        Window { skipped: 0, lines: bytes.into(), rest: Rest::Nothing }
    }

    /// Whether it is all of the file.
    pub fn is_whole(&self) -> bool {
        self.skipped == 0 && self.rest == Rest::Nothing
    }

    /// The file as far as this window alone shows it.
    pub(crate) fn to_text(&self) -> Text {
        let mut text = Text::from_iter([Piece::gap(Extent::Lines(self.skipped)), Piece::Known(self.lines.clone())]);
        match self.rest {
            Rest::Nothing => {}
            Rest::Unknown => text.push(Piece::gap(Extent::Any)),
            Rest::Newlines(count) => text.append(&counted(count)),
        }
        text
    }
}

fn counted(newlines: usize) -> Text {
    Text::from_iter([Piece::gap(Extent::Lines(newlines)), Piece::gap(Extent::Fragment)])
}

fn newlines_in(piece: &Piece) -> Option<usize> {
    match piece {
        Piece::Known(bytes) => Some(count_newlines(bytes)),
        Piece::Gap(gap) => match gap.extent() {
            Extent::Lines(count) => Some(count),
            Extent::Fragment => Some(0),
            Extent::Any | Extent::Earlier => None,
        },
    }
}

/// How a window stands to what was known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Agrees,
    Conflicts,
    /// A gap of unknown length lies before the window.
    Unplaced,
}

impl Text {
    /// The number of newlines, if the gaps allow a count.
    pub fn newlines(&self) -> Option<usize> {
        self.resolved().pieces().iter().map(newlines_in).sum()
    }

    /// Splits after `count` lines. Dividing a gap records that the text has that many.
    pub(crate) fn split(&self, mut count: usize) -> Result<(Text, Text), Verdict> {
        let resolved = self.resolved();
        let pieces = resolved.pieces();
        for (index, piece) in pieces.iter().enumerate() {
            let (head, tail) = match (piece, (count > 0).then(|| newlines_in(piece)).flatten()) {
                _ if count == 0 => (Piece::Known(Bytes::new()), piece.clone()),
                (_, Some(inside)) if inside < count || inside == count && matches!(piece, Piece::Gap(_)) => {
                    count -= inside;
                    continue;
                }
                (Piece::Known(bytes), _) => {
                    let at = after_lines(bytes, count).unwrap_or(bytes.len());
                    (Piece::Known(bytes.slice(..at)), Piece::Known(bytes.slice(at..)))
                }
                (Piece::Gap(_), None) if index + 1 < pieces.len() => return Err(Verdict::Unplaced),
                (Piece::Gap(gap), inside) => {
                    let tail = inside.map_or(Extent::Any, |inside| Extent::Lines(inside - count));
                    let halves = (Piece::gap(Extent::Lines(count)), Piece::gap(tail));
                    gap.fill(Text::from_iter([halves.0.clone(), halves.1.clone()]));
                    halves
                }
            };
            let before = pieces[..index].iter().cloned().chain([head]).collect();
            return Ok((before, [tail].into_iter().chain(pieces[index + 1..].iter().cloned()).collect()));
        }
        if count == 0 { Ok((resolved, Text::default())) } else { Err(Verdict::Conflicts) }
    }

    /// Records how many newlines there are, and says whether that can be.
    pub(crate) fn learn_newlines(&self, total: usize) -> bool {
        let resolved = self.resolved();
        let Some(hidden) = total.checked_sub(resolved.pieces().iter().filter_map(newlines_in).sum()) else {
            return false;
        };
        let mut open = resolved.pieces().iter().filter(|piece| newlines_in(piece).is_none());
        match (open.next(), open.next()) {
            (None, _) => return hidden == 0,
            (Some(piece @ Piece::Gap(gap)), None) if resolved.pieces().last() == Some(piece) => {
                gap.fill(counted(hidden))
            }
            _ => {}
        }
        true
    }

    /// Fills the gaps that `actual` determines, and says whether the text can be `actual` at all.
    pub(crate) fn learn(&self, actual: &Text) -> bool {
        let (resolved, bytes) = (self.resolved(), actual.bytes().unwrap_or_default());
        let Some(spans) = fit(resolved.pieces(), &bytes) else { return false };
        for (piece, span) in resolved.pieces().iter().zip(spans) {
            if let (Piece::Gap(gap), Some(span)) = (piece, span) {
                gap.fill(Text::known(bytes.slice(span)).tainted(&actual.taint));
            }
        }
        true
    }

    /// The part of this text that a window covers.
    pub(crate) fn under(&self, window: &Window) -> Result<Text, Verdict> {
        if window.is_whole() {
            return Ok(self.pieces().iter().cloned().collect());
        }
        let shown = count_newlines(&window.lines);
        let after = match window.rest {
            Rest::Nothing => Some(0),
            Rest::Newlines(count) => Some(count),
            Rest::Unknown => None,
        };
        if after.is_some_and(|after| !self.learn_newlines(window.skipped + shown + after)) {
            return Err(Verdict::Conflicts);
        }
        let (_, rest) = self.split(window.skipped)?;
        if window.rest == Rest::Nothing { Ok(rest) } else { Ok(rest.split(shown)?.0) }
    }

    /// At most `count` lines after the first `skipped`, if they are all known.
    pub fn known_lines(&self, mut skipped: usize, count: Option<usize>) -> Option<Bytes> {
        let resolved = self.resolved();
        for (index, piece) in resolved.pieces().iter().enumerate() {
            let is_last = index + 1 == resolved.pieces().len();
            match piece {
                Piece::Known(bytes) if let Some(start) = after_lines(bytes, skipped) => {
                    let end = count.and_then(|count| after_lines(&bytes[start..], count)).map(|length| start + length);
                    return end.or(is_last.then_some(bytes.len())).map(|end| bytes.slice(start..end));
                }
                Piece::Gap(gap) if gap.extent() == Extent::Fragment => return None,
                _ => skipped = skipped.checked_sub(newlines_in(piece)?)?,
            }
        }
        Some(Bytes::new())
    }
}
