//! Words: quoting, and where each kind of word ends.

use std::sync::Arc;

use super::*;
use crate::error::{expect, fail};

/// Where a word stands, which decides what ends it and which quotes count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Command,
    /// The right side of `=~`.
    Regex,
    /// Inside `${…}` or a subscript, up to one of these characters.
    Until(&'static str),
    /// The fallback in `"${name:-…}"`, where a single quote is plain text.
    QuotedFallback,
    Arithmetic,
    Double,
    Heredoc,
}

impl Context {
    pub(super) fn is_quoted(self) -> bool {
        matches!(self, Context::QuotedFallback | Context::Arithmetic | Context::Double | Context::Heredoc)
    }

    fn ends_at(self, c: char) -> bool {
        match self {
            Context::Command => is_metacharacter(c),
            Context::Regex => " \t\n);&".contains(c),
            Context::Until(ends) => ends.contains(c),
            Context::QuotedFallback => c == '}',
            Context::Arithmetic => c == ')' || c == ';',
            Context::Double => c == '"',
            Context::Heredoc => false,
        }
    }

    fn escapes(self, c: char) -> bool {
        match self {
            Context::Heredoc => "$`\\".contains(c),
            Context::QuotedFallback => "$`\\\"}".contains(c),
            Context::Double | Context::Arithmetic => "$`\\\"".contains(c),
            _ => true,
        }
    }
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`' | b'(' | b')' | b'<' | b'>')
}

fn push_text(parts: &mut Vec<Part>, text: &str, quoted: bool) {
    match (parts.last_mut(), quoted) {
        (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => last.push_str(text),
        (_, true) => parts.push(Part::Quoted(text.into())),
        (_, false) => parts.push(Part::Bare(text.into())),
    }
}

/// Whether a `(` after these parts is an extended glob or a zsh glob qualifier.
fn ends_in_glob(parts: &[Part]) -> bool {
    matches!(parts.last(), Some(Part::Bare(text)) if text.contains(['*', '?']) || text.ends_with(['+', '@', '!']))
}

/// The text up to an unescaped `end`, escapes included.
fn escaped_until<'a>(input: &'a str, end: char, opened_at: &str) -> Parsed<'a, &'a str> {
    let mut chars = input.char_indices();
    while let Some((at, c)) = chars.next() {
        if c == end {
            return Ok((&input[at + 1..], &input[..at]));
        }
        if c == '\\' {
            chars.next();
        }
    }
    fail(opened_at, "this quote is never closed")
}

impl Parser {
    pub(super) fn required_word<'a>(&self, input: &'a str) -> Parsed<'a, Word> {
        let (rest, word) = self.word(input, Context::Command)?;
        if word.parts.is_empty() { fail(input, "expected a word") } else { Ok((rest, word)) }
    }

    /// A word, which has no parts if none starts here.
    pub(super) fn word<'a>(&self, mut input: &'a str, context: Context) -> Parsed<'a, Word> {
        let mut parts = Vec::new();
        let mut open_brackets = 0usize;
        while let Some(c) = input.chars().next() {
            if let (rest, Some(part)) = self.quote_or_expansion(input, context)? {
                parts.push(part);
                input = rest;
                continue;
            }
            let rest = &input[c.len_utf8()..];
            if c == '\\'
                && let Some(next) = rest.chars().next().filter(|&next| next == '\n' || context.escapes(next))
            {
                let (escaped, rest) = rest.split_at(next.len_utf8());
                if next != '\n' {
                    push_text(&mut parts, escaped, true);
                }
                input = rest;
                continue;
            }
            let nests = match context {
                Context::Command => open_brackets > 0 || c == '(' && ends_in_glob(&parts),
                _ => matches!(context, Context::Regex | Context::Arithmetic),
            };
            match c {
                '(' if nests => open_brackets += 1,
                ')' if open_brackets > 0 => open_brackets -= 1,
                _ if open_brackets == 0 && context.ends_at(c) => break,
                _ => {}
            }
            let plain =
                rest.bytes().position(|byte| is_special(byte) || context.ends_at(byte.into())).unwrap_or(rest.len());
            let (text, rest) = input.split_at(c.len_utf8() + plain);
            push_text(&mut parts, text, context.is_quoted());
            input = rest;
        }
        Ok((input, Word { parts }))
    }

    fn quote_or_expansion<'a>(&self, input: &'a str, context: Context) -> Parsed<'a, Option<Part>> {
        let (rest, part) = match input.as_bytes() {
            [b'\'', ..] if !context.is_quoted() => match input[1..].split_once('\'') {
                Some((text, rest)) => (rest, Part::Quoted(text.into())),
                None => return fail(input, "this quote is never closed"),
            },
            [b'"', ..] if !matches!(context, Context::Double | Context::Heredoc) => self.double_quoted(input)?,
            [b'$', b'"', ..] if !context.is_quoted() => self.double_quoted(&input[1..])?,
            [b'$', b'\'', ..] if !context.is_quoted() => {
                escaped_until(&input[2..], '\'', input).map(|(rest, text)| (rest, Part::Escaped(text.into())))?
            }
            [b'`', ..] => self.backticks(input, context)?,
            [b'$', b'(', ..] => self.depth.nested(input, || match self.double_parentheses(&input[1..]) {
                Some((rest, word)) => Ok((rest, Part::Arithmetic(word))),
                None => self.substitution(input, Part::Command),
            })?,
            [b'<', b'(', ..] if context == Context::Command => self.substitution(input, Part::ProcessOutput)?,
            [b'>', b'(', ..] if context == Context::Command => self.substitution(input, Part::ProcessInput)?,
            [b'$', ..] => return self.depth.nested(input, || self.parameter(&input[1..], context)),
            _ => return Ok((input, None)),
        };
        Ok((rest, Some(part)))
    }

    fn double_quoted<'a>(&self, input: &'a str) -> Parsed<'a, Part> {
        let (rest, word) = self.word(&input[1..], Context::Double)?;
        rest.strip_prefix('"')
            .map_or_else(|| fail(input, "this quote is never closed"), |r| Ok((r, Part::Double(word))))
    }

    /// A list in brackets, after its two opening characters.
    fn substitution<'a>(&self, input: &'a str, part: fn(Arc<List>) -> Part) -> Parsed<'a, Part> {
        let outer = self.heredocs.take();
        let parsed = self.list(&input[2..]);
        self.heredocs.borrow_mut().splice(0..0, outer);
        let (rest, list) = parsed?;
        Ok((expect(rest, ")", "expected `)`")?.0, part(Arc::new(list))))
    }

    fn backticks<'a>(&self, input: &'a str, context: Context) -> Parsed<'a, Part> {
        let (rest, raw) = escaped_until(&input[1..], '`', input)?;
        let mut source = String::new();
        let mut chars = raw.chars().peekable();
        while let Some(c) = chars.next() {
            let escaped =
                |next: &char| c == '\\' && ("$`\\".contains(*next) || *next == '"' && context == Context::Double);
            source.push(chars.next_if(escaped).unwrap_or(c));
        }
        match self.inner().script(&source) {
            Ok(("", list)) => Ok((rest, Part::Command(Arc::new(list)))),
            _ => fail(input, "a syntax error between these backticks"),
        }
    }
}
