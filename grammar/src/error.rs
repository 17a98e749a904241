//! Syntax errors, and the plumbing that the parsers share.

use std::cell::Cell;
use std::fmt;

use nom::error::{ErrorKind, ParseError};

/// Why a text could not be parsed, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What was wrong.
    pub message: &'static str,
    /// The byte offset in the text.
    pub offset: usize,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at line {}, column {}", self.message, self.line, self.column)
    }
}

impl std::error::Error for Error {}

/// An error while parsing. It counts from the end, since a parser sees only what is left.
#[derive(Debug)]
pub(crate) struct Problem {
    remaining: usize,
    pub message: &'static str,
}

impl ParseError<&str> for Problem {
    fn from_error_kind(input: &str, _: ErrorKind) -> Self {
        Problem { remaining: input.len(), message: "unexpected text" }
    }

    fn append(_: &str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

pub(crate) type Parsed<'a, T> = nom::IResult<&'a str, T, Problem>;

pub(crate) fn fail<'a, T>(at: &str, message: &'static str) -> Parsed<'a, T> {
    Err(nom::Err::Failure(Problem { remaining: at.len(), message }))
}

/// Consumes `token`, which must come next.
pub(crate) fn expect<'a>(input: &'a str, token: &str, message: &'static str) -> Parsed<'a, ()> {
    input.strip_prefix(token).map_or_else(|| fail(input, message), |rest| Ok((rest, ())))
}

/// Takes the result of parsing all of `source`.
pub(crate) fn finish<T>(source: &str, result: Parsed<'_, T>) -> Result<T, Error> {
    let problem = match result {
        Ok(("", value)) => return Ok(value),
        Ok((rest, _)) => Problem::from_error_kind(rest, ErrorKind::Eof),
        Err(nom::Err::Error(problem) | nom::Err::Failure(problem)) => problem,
        Err(nom::Err::Incomplete(_)) => Problem { remaining: 0, message: "unexpected end" },
    };
    let offset = source.floor_char_boundary(source.len().saturating_sub(problem.remaining));
    let before = &source[..offset];
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Err(Error { message: problem.message, offset, line: before.matches('\n').count() + 1, column })
}

/// Counts recursion, so that no input overflows the stack.
#[derive(Clone, Default)]
pub(crate) struct Depth(Cell<usize>);

impl Depth {
    pub fn nested<'a, T>(&self, at: &str, parser: impl FnOnce() -> Parsed<'a, T>) -> Parsed<'a, T> {
        let depth = self.0.get();
        if depth >= crate::MAX_DEPTH {
            return fail(at, "nested too deeply");
        }
        self.0.set(depth + 1);
        let result = parser();
        self.0.set(depth);
        result
    }
}
