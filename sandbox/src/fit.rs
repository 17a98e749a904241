//! Lays a text with gaps over known bytes, to see whether they agree and what the gaps must hold.

use std::ops::Range;

use memchr::memmem;

use crate::text::{Extent, Piece, after_lines};

/// Where each piece lies in `actual`: `None` for a piece that could lie in more than one place.
/// `None` altogether if the pieces cannot make `actual`.
pub(crate) fn fit(pieces: &[Piece], actual: &[u8]) -> Option<Vec<Option<Range<usize>>>> {
    let blocks = rigid_blocks(pieces);
    let last = blocks.len() - 1;
    let block = |index: usize| &pieces[blocks[index].clone()];

    let mut earliest: Vec<Range<usize>> = Vec::new();
    for index in 0..=last {
        let from = earliest.last().map_or(0, |placed| placed.end);
        earliest.push(match index {
            0 => 0..end_of(block(0), actual, 0).filter(|&end| last > 0 || end == actual.len())?,
            _ => place_first(block(index), actual, from, index == last)?,
        });
    }
    let mut is_fixed = vec![true; blocks.len()];
    let mut limit = actual.len();
    for index in (1..=last).rev() {
        let latest = place_last(block(index), actual, limit, index == last).unwrap_or(earliest[index].clone());
        is_fixed[index] = latest == earliest[index];
        limit = latest.start;
    }

    let mut spans = vec![None; pieces.len()];
    for index in (0..=last).filter(|&index| is_fixed[index]) {
        let mut at = earliest[index].start;
        for piece in blocks[index].clone() {
            let end = end_of(&pieces[piece..=piece], actual, at)?;
            spans[piece] = Some(at..end);
            at = end;
        }
        if index > 0 && is_fixed[index - 1] {
            let mut between = (blocks[index - 1].end..blocks[index].start).filter(|&piece| !is_empty(&pieces[piece]));
            if let (Some(only), None) = (between.next(), between.next()) {
                spans[only] = Some(earliest[index - 1].end..earliest[index].start);
            }
        }
    }
    Some(spans)
}

fn is_empty(piece: &Piece) -> bool {
    matches!(piece, Piece::Known(bytes) if bytes.is_empty())
}

/// The runs of pieces whose length follows from where they start. All but the first start with known bytes,
/// except that the last is empty if the pieces end in a gap of any length.
fn rigid_blocks(pieces: &[Piece]) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut start = Some(0);
    for (index, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Known(bytes) if !bytes.is_empty() => start = start.or(Some(index)),
            Piece::Known(_) => {}
            Piece::Gap(gap) if matches!(gap.extent(), Extent::Lines(_)) => {}
            Piece::Gap(_) => blocks.extend(start.take().map(|start| start..index)),
        }
    }
    blocks.push(start.unwrap_or(pieces.len())..pieces.len());
    blocks
}

fn end_of(block: &[Piece], actual: &[u8], start: usize) -> Option<usize> {
    block.iter().try_fold(start, |at, piece| match piece {
        Piece::Known(bytes) => actual[at..].starts_with(bytes).then(|| at + bytes.len()),
        Piece::Gap(gap) => match gap.extent() {
            Extent::Lines(count) => after_lines(&actual[at..], count).map(|length| at + length),
            _ => None,
        },
    })
}

/// How many starts are tried for a block. Only text that repeats itself endlessly needs more.
const MAX_TRIES: usize = 10_000;

/// The placement of a block that needs no search: it is empty, or all known and must end the text.
fn place_directly(block: &[Piece], actual: &[u8], at_end: bool) -> Option<Option<Range<usize>>> {
    let length = |piece: &Piece| if let Piece::Known(bytes) = piece { Some(bytes.len()) } else { None };
    let length: usize = block.iter().map(length).sum::<Option<usize>>().filter(|_| at_end)?;
    Some(actual.len().checked_sub(length).and_then(|start| Some(start..end_of(block, actual, start)?)))
}

fn place_first(block: &[Piece], actual: &[u8], mut from: usize, at_end: bool) -> Option<Range<usize>> {
    if let Some(placed) = place_directly(block, actual, at_end) {
        return placed.filter(|placed| placed.start >= from);
    }
    let Some(Piece::Known(head)) = block.first() else { return None };
    for _ in 0..MAX_TRIES {
        let start = from + memmem::find(actual.get(from..)?, head)?;
        match end_of(block, actual, start) {
            Some(end) if !at_end || end == actual.len() => return Some(start..end),
            _ => from = start + 1,
        }
    }
    None
}

fn place_last(block: &[Piece], actual: &[u8], limit: usize, at_end: bool) -> Option<Range<usize>> {
    if let Some(placed) = place_directly(block, actual, at_end) {
        return placed;
    }
    let Some(Piece::Known(head)) = block.first() else { return None };
    let mut before = limit;
    loop {
        let start = memmem::rfind(&actual[..before], head)?;
        match end_of(block, &actual[..limit], start) {
            Some(end) if !at_end || end == limit => return Some(start..end),
            _ => before = start + head.len() - 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `*` is any gap and a digit is a gap of that many lines. Gives what the gaps hold, `?` where that is open.
    fn solve(pattern: &[&'static str], actual: &str) -> Option<Vec<String>> {
        let piece = |part: &&'static str| match (*part, part.parse()) {
            ("*", _) => Piece::gap(Extent::Any),
            (_, Ok(count)) => Piece::gap(Extent::Lines(count)),
            (text, _) => Piece::Known(text.into()),
        };
        let pieces: Vec<Piece> = pattern.iter().map(piece).collect();
        let spans = fit(&pieces, actual.as_bytes())?;
        let gaps = pieces.iter().zip(spans).filter(|(piece, _)| matches!(piece, Piece::Gap(_)));
        Some(gaps.map(|(_, span)| span.map_or("?", |span| &actual[span]).to_owned()).collect())
    }

    #[test]
    fn a_gap_is_solved_only_where_one_placement_exists() {
        assert_eq!(solve(&["*", "--\n", "*"], "a\n--\nb\n").unwrap(), ["a\n", "b\n"]);
        assert_eq!(solve(&["*", "--\n", "*"], "a\n--\n--\nb\n").unwrap(), ["?", "?"]);
        assert_eq!(solve(&["2", "--\n", "*"], "a\n--\n--\nb\n").unwrap(), ["a\n--\n", "b\n"]);
        assert_eq!(solve(&["*", "*", "end"], "the end").unwrap(), ["?", "?"]);
        assert_eq!(solve(&["*", "end"], "end, the end").unwrap(), ["end, the "]);
    }

    #[test]
    fn known_bytes_and_line_counts_must_agree() {
        assert_eq!(solve(&["a", "*", "a"], "a"), None);
        assert_eq!(solve(&["1", "b\n"], "a\na\nb\n"), None);
        assert_eq!(solve(&[], "a"), None);
    }
}
