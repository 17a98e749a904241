//! Streams a file line by line, and finds the whole records in a damaged line.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::IgnoredAny;

use super::json;

/// The longest line that is read. Memory follows the longest line.
pub const MAX_LINE_BYTES: usize = 1 << 30;
const CHUNK_BYTES: usize = 256 << 10;
/// How many places in one damaged line are tried as the start of a record.
const MAX_RESTARTS: usize = 64;

pub struct Line<'a> {
    /// From 1.
    pub number: usize,
    pub offset: u64,
    /// With its newline, if it has one.
    pub bytes: &'a [u8],
}

pub fn for_each_line(mut reader: impl Read, mut visit: impl FnMut(Line) -> io::Result<()>) -> io::Result<()> {
    thread_local!(static SPARE: std::cell::Cell<Vec<u8>> = const { std::cell::Cell::new(Vec::new()) });
    let mut buffer = SPARE.take();
    buffer.resize(CHUNK_BYTES, 0);
    let (mut filled, mut offset, mut number) = (0, 0, 0);
    loop {
        if filled == buffer.len() {
            if filled >= MAX_LINE_BYTES {
                return Err(io::Error::other(format!("line {} is longer than 1 GiB", number + 1)));
            }
            let added = (filled / 2).min(MAX_LINE_BYTES - filled);
            buffer.reserve_exact(added);
            buffer.resize(filled + added, 0);
        }
        let end = buffer.len().min(filled + CHUNK_BYTES);
        let added = match reader.read(&mut buffer[filled..end]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        };
        let ends = memchr::memchr_iter(b'\n', &buffer[filled..filled + added]).map(|at| filled + at + 1);
        let mut start = 0;
        for end in ends.chain((added == 0 && filled > 0).then_some(filled)) {
            number += 1;
            visit(Line { number, offset: offset + start as u64, bytes: &buffer[start..end] })?;
            start = end;
        }
        if added == 0 {
            SPARE.set(if buffer.len() > 4 * CHUNK_BYTES { Vec::new() } else { buffer });
            return Ok(());
        }
        if start > 0 {
            buffer.copy_within(start..filled + added, 0);
        }
        (filled, offset) = (filled + added - start, offset + start as u64);
    }
}

/// The records in a line, and why part of it is lost if any is.
pub struct Records {
    pub spans: Vec<Range<usize>>,
    /// What is left of those that are not whole.
    pub torn: Vec<Range<usize>>,
    pub damage: Option<&'static str>,
}

/// Where the one record of a line lies, if it looks whole. Looking is far cheaper than parsing.
pub fn sole_record(line: &[u8]) -> Option<Range<usize>> {
    static RECORD_START: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"parentUuid\""));
    let end = line.trim_ascii_end().len();
    // The key comes first in a message's record, so a second one shows a record that began inside another.
    let is_single = || {
        RECORD_START.find(line.get(4..).unwrap_or_default()).is_none()
            && memchr::memchr(0, &line[..end.min(4096)]).is_none()
    };
    (line.starts_with(b"{") && line[..end].ends_with(b"}") && is_single()).then_some(0..end)
}

/// Why a file that starts with this line is no JSON Lines at all.
pub fn misformat(first_line: &[u8]) -> Option<&'static str> {
    match json::text(first_line).map(<[u8]>::trim_ascii) {
        Err(cause) => Some(cause),
        Ok(b"[" | [b'[', b'{', ..]) => {
            Some("this is a JSON array, and a transcript has one record on each line; `jq -c '.[]'` restores that")
        }
        Ok(b"{") => Some(
            "the JSON is spread over several lines, and a transcript has one record on each; `jq -c .` restores that",
        ),
        Ok(_) => None,
    }
}

/// Parses a line that does not look whole.
pub fn salvage(line: &[u8]) -> Records {
    let mut records = Records { spans: Vec::new(), torn: Vec::new(), damage: None };
    let (mut at, mut restarts) = (0, 0);
    loop {
        let rest = &line[at..];
        let rest = json::text(rest).unwrap_or(rest);
        let padding = rest.iter().take_while(|byte| byte.is_ascii_whitespace() || **byte == 0).count();
        if rest[..padding].contains(&0) {
            records.damage = Some("a run of NUL bytes, as a crash leaves; whatever was there is lost");
        }
        at = line.len() - rest.len() + padding;
        if at == line.len() {
            return records;
        }
        let mut stream = serde_json::Deserializer::from_slice(&line[at..]).into_iter::<IgnoredAny>();
        if line[at] == b'{' && matches!(stream.next(), Some(Ok(_))) {
            records.spans.push(at..at + stream.byte_offset());
            at += stream.byte_offset();
            continue;
        }
        records.damage = records.damage.or(Some("a torn record, which was skipped"));
        restarts += 1;
        let after_zeros = memchr::memchr(0, &line[at + 1..]).map(|skip| at + 1 + skip);
        let next = memchr::memmem::find(&line[at + 1..], b"{\"parentUuid\"").map(|skip| at + 1 + skip);
        let next = next.into_iter().chain(after_zeros).min();
        records.torn.push(at..next.unwrap_or(line.len()));
        match next.filter(|_| restarts < MAX_RESTARTS) {
            Some(next) => at = next,
            None => return records,
        }
    }
}
