//! POSIX regular expressions, basic and extended, with GNU's additions.

use nom::Parser as _;
use nom::bytes::complete::{tag, take_until};
use nom::character::complete::{char, u32 as number};
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};

use crate::Error;
use crate::error::{Depth, Parsed, expect, fail, finish};

/// Which characters are special without a backslash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Syntax {
    /// BRE, as in `sed` and `grep`.
    Basic,
    /// ERE, as in `sed -E` and `grep -E`.
    Extended,
}

/// A regular expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Regex {
    /// One character.
    Literal(char),
    /// `.`
    Any,
    /// `^`
    Start,
    /// `$`
    End,
    /// `[…]`, and whether it is negated.
    Class(bool, Vec<ClassItem>),
    /// A backslash and a character whose meaning depends on the implementation, such as `\w`, `\<` or `\n`.
    Escape(char),
    /// `\1` to `\9`
    Backreference(u32),
    /// A capturing group.
    Group(Box<Regex>),
    /// At least and at most so many times.
    Repeat(Box<Regex>, u32, Option<u32>),
    /// One after another.
    Sequence(Vec<Regex>),
    /// Any one of these.
    Alternatives(Vec<Regex>),
}

/// A member of a bracket expression.
#[derive(Clone, Debug, PartialEq)]
pub enum ClassItem {
    /// From one character to another, both included.
    Range(char, char),
    /// `[:alpha:]` and its like.
    Named(String),
}

/// Parses a regular expression.
pub fn parse(source: &str, syntax: Syntax) -> Result<Regex, Error> {
    finish(source, Parser { syntax, depth: Depth::default() }.alternatives(source))
}

struct Parser {
    syntax: Syntax,
    depth: Depth,
}

impl Parser {
    /// What follows one of `()|+?{}` in its special spelling.
    fn special<'a>(&self, input: &'a str, c: char) -> Option<&'a str> {
        match self.syntax {
            Syntax::Basic => input.strip_prefix('\\')?.strip_prefix(c),
            Syntax::Extended => input.strip_prefix(c),
        }
    }

    fn ends_branch(&self, input: &str) -> bool {
        input.is_empty() || self.special(input, '|').or(self.special(input, ')')).is_some()
    }

    fn alternatives<'a>(&self, mut input: &'a str) -> Parsed<'a, Regex> {
        let mut branches = Vec::new();
        loop {
            let mut items = Vec::new();
            while !self.ends_branch(input) {
                let (rest, atom) = self.atom(input, items.is_empty())?;
                let (rest, item) = if atom == Regex::Start { (rest, atom) } else { self.repeats(rest, atom)? };
                items.push(item);
                input = rest;
            }
            let next = self.special(input, '|');
            if next.is_none() && branches.is_empty() {
                return Ok((input, Regex::Sequence(items)));
            }
            branches.push(Regex::Sequence(items));
            match next {
                Some(rest) => input = rest,
                None => return Ok((input, Regex::Alternatives(branches))),
            }
        }
    }

    fn repeats<'a>(&self, input: &'a str, atom: Regex) -> Parsed<'a, Regex> {
        let (rest, least, most) = if let Some(rest) = input.strip_prefix('*') {
            (rest, 0, None)
        } else if let Some(rest) = self.special(input, '+') {
            (rest, 1, None)
        } else if let Some(rest) = self.special(input, '?') {
            (rest, 0, Some(1))
        } else if let Some(rest) = self.special(input, '{') {
            let (rest, (least, most)) = (opt(number), opt(preceded(char(','), opt(number)))).parse(rest)?;
            let Some(rest) = self.special(rest, '}').filter(|_| least.is_some() || most.is_some()) else {
                return fail(input, "a bad interval");
            };
            (rest, least.unwrap_or(0), most.unwrap_or(least))
        } else {
            return Ok((input, atom));
        };
        self.depth.nested(rest, || self.repeats(rest, Regex::Repeat(Box::new(atom), least, most)))
    }

    fn atom<'a>(&self, input: &'a str, first: bool) -> Parsed<'a, Regex> {
        if let Some(rest) = self.special(input, '(') {
            let (rest, inside) = self.depth.nested(input, || self.alternatives(rest))?;
            let Some(rest) = self.special(rest, ')') else { return fail(input, "this group is never closed") };
            return Ok((rest, Regex::Group(Box::new(inside))));
        }
        let extended = self.syntax == Syntax::Extended;
        if extended && input.starts_with('*') || "+?{".chars().any(|c| self.special(input, c).is_some()) {
            return fail(input, "nothing to repeat");
        }
        let mut chars = input.chars();
        let atom = match chars.next() {
            Some('.') => Regex::Any,
            Some('^') if extended || first => Regex::Start,
            Some('$') if extended || self.ends_branch(chars.as_str()) => Regex::End,
            Some('[') => return class(chars.as_str(), &['^']),
            Some('\\') => match chars.next() {
                Some(digit @ '1'..='9') => Regex::Backreference(digit as u32 - '0' as u32),
                Some(c) if c.is_ascii_alphanumeric() || "<>`'".contains(c) => Regex::Escape(c),
                Some(c) => Regex::Literal(c),
                None => return fail(input, "a backslash at the end"),
            },
            Some(c) => Regex::Literal(c),
            None => return fail(input, "unexpected end"),
        };
        Ok((chars.as_str(), atom))
    }
}

/// Parses the bracket expression of a shell pattern at the start of `source`, and gives what follows it.
pub fn glob_class(source: &str) -> Option<(&str, Regex)> {
    class(source.strip_prefix('[')?, &['!', '^']).ok()
}

/// A bracket expression, after its `[`.
pub(crate) fn class<'a>(start: &'a str, negators: &[char]) -> Parsed<'a, Regex> {
    let mut input = start.strip_prefix(negators).unwrap_or(start);
    let negated = input.len() < start.len();
    let mut items = Vec::new();
    while items.is_empty() || !input.starts_with(']') {
        if input.starts_with("[.") && input.contains(".]") || input.starts_with("[=") && input.contains("=]") {
            return fail(input, "collating symbols are not supported");
        }
        if let (rest, Some(name)) = opt(delimited(tag("[:"), take_until(":]"), tag(":]"))).parse(input)? {
            items.push(ClassItem::Named(name.into()));
            input = rest;
            continue;
        }
        let mut chars = input.chars();
        let Some(low) = chars.next() else { return fail(start, "this bracket is never closed") };
        input = chars.as_str();
        match (chars.next(), chars.next()) {
            (Some('-'), Some(high)) if high != ']' => {
                items.push(ClassItem::Range(low, high));
                input = chars.as_str();
            }
            _ => items.push(ClassItem::Range(low, low)),
        }
    }
    Ok((expect(input, "]", "expected `]`")?.0, Regex::Class(negated, items)))
}
