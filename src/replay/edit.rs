//! The Edit tool's replacement, as the client does it.

use bstr::ByteSlice;
use bytes::Bytes;
use memchr::memmem;
use respool_sandbox::{Extent, Fidelity, Hunk, Piece, Text, count_newlines, decode_utf16};

use crate::transcript::Edit;

const NOT_FOUND: &str = "an edit could not be applied, because the text that it replaces is not in the replay";
const MAX_RESULT_BYTES: usize = 256 << 20;

pub(super) struct Request {
    pub edits: Vec<Edit>,
    pub hunks: Vec<Hunk>,
    pub curls_quotes: Option<bool>,
}

/// The text after the edits, and what went wrong if anything did.
pub(super) fn apply(old: &Text, request: &Request) -> (Text, Option<&'static str>) {
    let Some(bytes) = old.bytes() else { return apply_to_parts(old, &request.edits) };
    let wide = decode_utf16(&bytes);
    let attempt = |curls: bool| {
        let start = wide.clone().map_or(bytes.clone(), Bytes::from);
        request.edits.iter().fold((start, true), |(bytes, found), edit| {
            replace(&bytes, edit, curls).map_or((bytes, false), |new| (new.into(), found))
        })
    };
    let is_shown = |result: &Bytes| {
        let shows = |hunk: &Hunk| {
            let window = hunk.after();
            let lines =
                Text::known(result.clone()).known_lines(window.skipped, Some(hunk.new_lines)).unwrap_or_default();
            !hunk.is_whole() || Fidelity::Untabbed.agrees(&lines, &window.lines)
        };
        request.hunks.iter().all(shows)
    };
    let (mut result, found) = attempt(request.curls_quotes.unwrap_or(true));
    let mut problem = (!found).then_some(NOT_FOUND);
    let has_quotes = request.edits.iter().any(|edit| edit.new.contains(['"', '\''])) && has_curly_quotes(&bytes);
    let other = has_quotes.then(|| attempt(!request.curls_quotes.unwrap_or(true)).0).filter(|other| *other != result);
    if found && !is_shown(&result) {
        match other.filter(is_shown) {
            Some(other) => result = other,
            None => problem = Some("an edit's recorded patch differs from the replay"),
        }
    } else if other.is_some() && request.hunks.is_empty() && request.curls_quotes.is_none() {
        problem = Some("whether the client curled an edit's quotes is not on record");
    }
    if wide.is_some() {
        result = result.to_str_lossy().encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>().into();
    }
    (Text::known(result).tainted(&old.taint), problem)
}

fn apply_to_parts(old: &Text, edits: &[Edit]) -> (Text, Option<&'static str>) {
    let mut text = old.resolved();
    for edit in edits {
        if let [Piece::Gap(_)] = text.pieces() {
            // Where in the file it is stays unknown, but a later printout can still give the version before.
            let around = [Piece::gap(Extent::Any), Piece::gap(Extent::Any)];
            let with = |middle: &str| {
                [around[0].clone(), Piece::Known(middle.to_owned().into()), around[1].clone()]
                    .into_iter()
                    .collect::<Text>()
            };
            if !edit.replaces_all && !edit.new.is_empty() && !text.taint.is_doubtful() {
                text.assume(with(&edit.old));
            }
            text = with(&edit.new).tainted(&text.taint);
            continue;
        }
        let mut found = false;
        let change = |piece: &Piece| match piece {
            Piece::Known(bytes)
                if (edit.replaces_all || !found)
                    && let Some(new) = replace(bytes, edit, false) =>
            {
                found = true;
                Piece::Known(new.into())
            }
            piece => piece.clone(),
        };
        text = text.pieces().iter().map(change).collect::<Text>().tainted(&text.taint);
        if edit.replaces_all || !found {
            let keeps_count =
                count_newlines(edit.old.as_bytes()) == count_newlines(edit.new.as_bytes()) && !edit.new.is_empty();
            text = text.with_new_gaps(|extent| if keeps_count { extent } else { Extent::Any });
        }
        // Text of several lines may have straddled the edge of what is known.
        let straddles = |part: &Bytes| edit.old.lines().any(|line| line.trim().len() > 8 && part.contains_str(line));
        if !found && edit.old.contains('\n') && text.known_parts().any(straddles) {
            return (text, Some(NOT_FOUND));
        }
    }
    (text, None)
}

fn has_curly_quotes(bytes: &[u8]) -> bool {
    memchr::memchr_iter(0xe2, bytes).any(|at| matches!(bytes[at..], [_, 0x80, 0x98 | 0x99 | 0x9c | 0x9d, ..]))
}

/// The text as the client searches it, with where each of its bytes came from.
fn normalised(bytes: &[u8], straightens: bool) -> (Vec<u8>, Vec<usize>) {
    let (mut text, mut origins, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(&first) = bytes.get(at) {
        let (byte, length) = match bytes[at..] {
            [b'\r', b'\n', ..] => (b'\n', 2),
            [0xe2, 0x80, 0x98 | 0x99, ..] if straightens => (b'\'', 3),
            [0xe2, 0x80, 0x9c | 0x9d, ..] if straightens => (b'"', 3),
            _ => (first, 1),
        };
        text.push(byte);
        origins.push(at);
        at += length;
    }
    origins.push(bytes.len());
    (text, origins)
}

/// Gives `new` the style of quotes that the text it replaces has.
fn curled(new: &str, replaced: &[u8]) -> String {
    let has = |quotes: [&str; 2]| quotes.iter().any(|quote| replaced.contains_str(quote));
    let (doubles, singles) = (has(["“", "”"]), has(["‘", "’"]));
    let mut before = None;
    let curl = |c: char| {
        let opens = before.replace(c).is_none_or(|before: char| before.is_whitespace() || "([{—–".contains(before));
        match (c, opens) {
            ('"', true) if doubles => '“',
            ('"', false) if doubles => '”',
            ('\'', true) if singles => '‘',
            ('\'', false) if singles => '’',
            _ => c,
        }
    };
    new.chars().map(curl).collect()
}

/// `None` if the old text is not there.
fn replace(bytes: &[u8], edit: &Edit, curls: bool) -> Option<Vec<u8>> {
    if edit.old.is_empty() {
        return Some(edit.new.clone().into());
    }
    let find = |text: &[u8], old: &[u8]| {
        // Deleting text takes the newline after it too.
        let with_newline = (edit.new.is_empty() && !old.ends_with(b"\n")).then(|| [old, b"\n"].concat());
        let old = with_newline.as_deref().filter(|with_newline| text.contains_str(with_newline)).unwrap_or(old);
        let starts = (old.len() <= text.len())
            .then(|| memmem::find_iter(text, old))
            .into_iter()
            .flatten()
            .take(if edit.replaces_all { usize::MAX } else { 1 });
        starts.map(|start| start..start + old.len()).collect::<Vec<_>>()
    };
    let has_returns = memchr::memchr(b'\r', bytes).is_some();
    let mut spans = if has_returns { Vec::new() } else { find(bytes, edit.old.as_bytes()) };
    for straightens in [false, true] {
        let may_help =
            || if straightens { has_curly_quotes(bytes) || has_curly_quotes(edit.old.as_bytes()) } else { has_returns };
        if spans.is_empty() && may_help() {
            let (text, origins) = normalised(bytes, straightens);
            spans = find(&text, &normalised(edit.old.as_bytes(), straightens).0)
                .into_iter()
                .map(|span| origins[span.start]..origins[span.end])
                .collect();
        }
    }
    let (first, mut done) = (&bytes[spans.first()?.clone()], 0);
    let was_straightened =
        first.replace("\r\n", "\n").trim_ascii_end() != edit.old.as_bytes().trim_ascii_end() && !first.is_ascii();
    // The result's own `oldString` is already the file's, curly quotes included.
    let new =
        if curls && (was_straightened || edit.was_straight) { curled(&edit.new, first) } else { edit.new.clone() };
    let mut result = Vec::with_capacity(
        Some(bytes.len() + new.len().saturating_mul(spans.len())).filter(|size| *size < MAX_RESULT_BYTES)?,
    );
    for span in spans {
        let line_end = bytes[span.start..].find_byte(b'\n').map(|at| span.start + at).or(bytes.rfind_byte(b'\n'));
        let uses_returns = has_returns && line_end.is_some_and(|end| bytes[..end].ends_with(b"\r"));
        result.extend_from_slice(&bytes[done..span.start]);
        result.extend_from_slice(
            if uses_returns { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new.clone() }.as_bytes(),
        );
        done = span.end;
    }
    result.extend_from_slice(&bytes[done..]);
    Some(result)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn edit(old: &str, new: &str, replaces_all: bool) -> Edit {
        Edit { old: old.into(), new: new.into(), replaces_all, was_straight: false }
    }

    fn replaced(text: &str, old: &str, new: &str) -> String {
        String::from_utf8(replace(text.as_bytes(), &edit(old, new, false), true).unwrap()).unwrap()
    }

    #[test]
    fn it_behaves_as_the_client_does() {
        assert_eq!(replaced("a\nb\nc\n", "b", ""), "a\nc\n");
        assert_eq!(replaced("a b\n", "a", "$& $1"), "$& $1 b\n");
        assert_eq!(replaced("say “hi”\n", "\"hi\"", "\"it's\""), "say “it's”\n");
        assert_eq!(replaced("a\r\nb\nc\r\n", "a\nb", "x\ny"), "x\r\ny\nc\r\n");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn line_endings_make_no_difference(text in "[ab\n]{0,12}\n", old in "[ab\n]{1,3}", new in "[xa\n]{1,3}", all in any::<bool>()) {
            let expected = text.contains(&old).then(|| text.replacen(&old, &new, if all { usize::MAX } else { 1 }));
            prop_assert_eq!(replace(text.as_bytes(), &edit(&old, &new, all), true), expected.clone().map(String::into_bytes));
            let with_returns = |text: String| text.replace('\n', "\r\n").into_bytes();
            prop_assert_eq!(replace(&with_returns(text), &edit(&old, &new, all), true), expected.map(with_returns));
        }
    }
}
