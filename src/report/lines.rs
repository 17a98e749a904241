//! Versions as lines, and the differences between two of them. A gap is one or more lines that equal no text.

use std::ops::Range;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use bytes::Bytes;
use respool_sandbox::{Extent, Piece, count_newlines};
use similar::{Algorithm, DiffTag};

use crate::replay::{Version, common_ends};

/// One line that is not on record. Text holds no NUL, so neither of these is taken for it.
const UNKNOWN_LINE: &[u8] = b"\0\n";
/// Any number of such lines.
const UNKNOWN_STRETCH: &[u8] = b"\0?\n";
/// Past this, a diff is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Lines {
    pub bytes: Bytes,
    pub is_binary: bool,
}

/// Lines of the old version, from 0, that gave way to lines of the new one.
pub struct Replacement {
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub old_bytes: Range<usize>,
    pub new_bytes: Range<usize>,
}

pub fn is_unknown(lines: &[u8]) -> bool {
    memchr::memchr(0, lines).is_some()
}

pub fn is_uncounted(line: &[u8]) -> bool {
    line == UNKNOWN_STRETCH
}

impl Lines {
    /// A link's one line is its target, as in git.
    pub fn of(version: &Version) -> Lines {
        let Some(text) = version.text() else {
            return Lines { bytes: version.link().unwrap_or_default().to_owned().into(), is_binary: false };
        };
        let is_binary = text.known_parts().any(|part| is_unknown(part));
        if let Some(bytes) = text.bytes() {
            return Lines { bytes, is_binary };
        }
        let mut bytes = Vec::new();
        for piece in text.pieces() {
            match piece {
                Piece::Known(known) => bytes.extend_from_slice(known),
                Piece::Gap(gap) => match gap.extent() {
                    Extent::Lines(count) => bytes.extend(UNKNOWN_LINE.repeat(count)),
                    Extent::Fragment => {}
                    _ if bytes.ends_with(UNKNOWN_STRETCH) => {}
                    _ => {
                        bytes.extend(bytes.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
                        bytes.extend(UNKNOWN_STRETCH);
                    }
                },
            }
        }
        Lines { bytes: bytes.into(), is_binary }
    }

    /// Whether nothing at all is known of it.
    pub fn is_blank(&self) -> bool {
        self.bytes == UNKNOWN_STRETCH
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.lines_with_terminator()
    }

    /// In order. Only the middle that differs is split into lines, so a small edit of a large file is cheap.
    pub fn replacements(&self, new: &Lines) -> Vec<Replacement> {
        let (old, new) = (&self.bytes[..], &new.bytes[..]);
        let (start, end) = common_ends(old, new);
        let start = old[..start].rfind_byte(b'\n').map_or(0, |at| at + 1);
        let end = old[old.len() - end..].find_byte(b'\n').map_or(0, |at| end - at - 1);
        let split = |bytes: &[u8]| {
            let ends = bytes[start..bytes.len() - end].lines_with_terminator().scan(start, |at, line| {
                *at += line.len();
                Some(*at)
            });
            std::iter::once(start).chain(ends).collect::<Vec<usize>>()
        };
        let (old_edges, new_edges) = (split(old), split(new));
        fn between<'a>(bytes: &'a [u8], edges: &[usize]) -> Vec<&'a [u8]> {
            edges.windows(2).map(|pair| &bytes[pair[0]..pair[1]]).collect()
        }
        let (old_lines, new_lines) = (between(old, &old_edges), between(new, &new_edges));
        let steps = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old_lines,
            &new_lines,
            Some(Instant::now() + DIFF_TIME),
        );
        let (skipped, mut found) = (count_newlines(&old[..start]), Vec::new());
        let (mut old_at, mut new_at) = (0, 0);
        for (tag, old, new) in steps.iter().map(similar::DiffOp::as_tag_tuple) {
            let (old, new) = (old_at..old_at + old.len(), new_at..new_at + new.len());
            (old_at, new_at) = (old.end, new.end);
            found.extend((tag != DiffTag::Equal).then(|| Replacement {
                old_bytes: old_edges[old.start]..old_edges[old.end],
                new_bytes: new_edges[new.start]..new_edges[new.end],
                old: old.start + skipped..old.end + skipped,
                new: new.start + skipped..new.end + skipped,
            }));
        }
        found
    }
}
