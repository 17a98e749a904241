//! `read` and `mapfile`.

use bstr::ByteSlice;

use super::Options;
use crate::doubt::DoubtKind;
use crate::record::Exit;
use crate::shell::{Flow, Shell, unsupported};
use crate::text::{Piece, Text, UNKNOWN, UNLISTED};

/// The characters of a line, each with whether a backslash protects it.
type Line = Vec<(char, bool)>;

/// The first record of `bytes`, and where the next starts if this one is terminated.
fn record(bytes: &[u8], delimiter: u8, raw: bool) -> (Line, Option<usize>) {
    let mut line = Vec::new();
    let mut chars = bytes.char_indices();
    while let Some((_, end, c)) = chars.next() {
        match c {
            c if c == char::from(delimiter) => return (line, Some(end)),
            '\\' if !raw => line.extend(chars.next().filter(|(.., c)| *c != '\n').map(|(.., c)| (c, true))),
            '\u{fffd}' if !bytes[..end].ends_with("\u{fffd}".as_bytes()) => line.push((UNKNOWN, true)),
            c => line.push((c, false)),
        }
    }
    (line, None)
}

/// Splits a line into at most `most` fields, the last of which takes the rest.
fn split(line: &[(char, bool)], separators: &str, most: usize) -> Vec<String> {
    let is_separator = |(c, protected): &(char, bool)| !protected && separators.contains(*c);
    let is_blank = |item: &(char, bool)| is_separator(item) && item.0.is_ascii_whitespace();
    let blanks = |line: &[(char, bool)]| line.iter().take_while(|item| is_blank(item)).count();
    let mut rest = &line[blanks(line)..];
    rest = &rest[..rest.len() - rest.iter().rev().take_while(|item| is_blank(item)).count()];
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let end = rest.iter().position(is_separator).unwrap_or(rest.len());
        let mut next = end + blanks(&rest[end..]);
        if rest.get(next).is_some_and(is_separator) {
            next += 1 + blanks(&rest[next + 1..]);
        }
        let takes_rest = fields.len() + 1 == most && next < rest.len();
        fields.push(rest[..if takes_rest { rest.len() } else { end }].iter().map(|(c, _)| c).collect());
        rest = if takes_rest { &[] } else { &rest[next..] };
    }
    fields
}

pub(super) fn read(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, if shell.is_zsh() { "r A d= u=" } else { "r a= d= u=" })?;
    let delimiter = options.value("d").map_or(b'\n', |text| text.bytes().next().unwrap_or(0));
    let descriptor = options.number("u")?.unwrap_or(0);
    let text = shell.drain(descriptor).text.resolved();
    let (first, later) = match text.pieces() {
        [Piece::Known(first), later @ ..] => (first.clone(), later),
        pieces => (Default::default(), pieces),
    };
    let (mut line, next) = record(&first, delimiter, options.has("r"));
    let mut taint = text.taint.clone();
    taint.retain(|doubt| doubt.kind() != DoubtKind::Unlisted);
    let is_open = next.is_none()
        && (!later.is_empty() || text.taint.is_doubtful() && line.is_empty() && !is_only_unordered(&text));
    shell.frame.taint.retain(|doubt| doubt.kind() != DoubtKind::Unlisted);
    shell.frame.exit = if is_open { Exit::Unknown } else { Exit::of(next.is_some()) };
    let marker =
        if later.is_empty() && !taint.iter().any(|doubt| doubt.is_active() && doubt.kind() != DoubtKind::Unordered) {
            UNLISTED
        } else {
            UNKNOWN
        };
    if let Some(next) = next {
        let rest: Text = [Piece::Known(first.slice(next..))].into_iter().chain(later.iter().cloned()).collect();
        shell.unread(descriptor, rest.tainted(&text.taint));
    } else if is_open {
        line = vec![(marker, true)];
        shell.unread(descriptor, Text::unknown());
    }
    let separators = shell.separators();
    if let Some(name) = options.value("a").or(options.operands.first().map(String::as_str).filter(|_| options.has("A")))
    {
        shell.set_array(name, split(&line, &separators, usize::MAX));
        return Ok(());
    }
    if options.operands.is_empty() {
        return shell.set_variable("REPLY", split(&line, if shell.is_zsh() { &separators } else { "" }, 1).concat());
    }
    let mut fields = split(&line, &separators, options.operands.len()).into_iter();
    let missing = || if is_open { marker.into() } else { String::new() };
    options.operands.iter().try_for_each(|name| shell.set_variable(name, fields.next().unwrap_or_else(missing)))
}

fn is_only_unordered(text: &Text) -> bool {
    text.taint.iter().all(|doubt| !doubt.is_active() || doubt.kind() == DoubtKind::Unordered)
}

pub(super) fn mapfile(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "t")?;
    if shell.is_zsh() {
        return unsupported("`mapfile` in zsh");
    }
    let value = shell.drain(0).text.to_value();
    let trim = |line: &str| if options.has("t") { line.trim_end_matches('\n') } else { line }.to_owned();
    shell.set_array(
        options.operands.first().map_or("MAPFILE", String::as_str),
        value.split_inclusive('\n').map(trim).collect(),
    );
    Ok(())
}
