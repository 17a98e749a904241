//! Bash and zsh. One grammar covers both; where they read the same text differently, the tree keeps enough for either.

mod ast;
mod command;
mod compound;
mod parameter;
mod redirect;
mod word;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use nom::Parser as _;
use nom::branch::alt;
use nom::bytes::complete::{is_a, tag, take_till, take_while};
use nom::character::complete::{char, satisfy};
use nom::combinator::recognize;
use nom::multi::many0_count;

pub use ast::*;

use crate::Error;
use crate::error::{Depth, Parsed, finish};

/// Parses a whole script.
pub fn parse(source: &str) -> Result<List, Error> {
    finish(source, Parser::default().script(source))
}

#[derive(Default)]
struct Parser {
    depth: Depth,
    /// Heredocs whose bodies start after the next newline.
    heredocs: RefCell<Vec<redirect::PendingHeredoc>>,
    /// How often `((` turned out to open subshells. Each time costs a second parse of what is inside.
    /// Inner parsers share the count, or their own second parses would multiply with these.
    backtracks: Rc<Cell<usize>>,
}

impl Parser {
    fn script<'a>(&self, input: &'a str) -> Parsed<'a, List> {
        let (rest, list) = self.list(input)?;
        self.heredoc_bodies("")?;
        Ok((rest, list))
    }

    /// A parser for text that was cut out of this one's input.
    fn inner(&self) -> Parser {
        Parser { depth: self.depth.clone(), heredocs: RefCell::default(), backtracks: self.backtracks.clone() }
    }

    /// Skips blanks, comments and newlines, and with them the bodies of heredocs.
    fn newlines<'a>(&self, mut input: &'a str) -> Parsed<'a, ()> {
        loop {
            input = blanks(input);
            match input.strip_prefix('\n') {
                Some(rest) => input = self.heredoc_bodies(rest)?.0,
                None => return Ok((input, ())),
            }
        }
    }
}

/// Skips spaces, joined lines and a comment.
fn blanks(input: &str) -> &str {
    let input = input.strip_prefix(' ').unwrap_or(input);
    if !input.starts_with([' ', '\t', '\\', '#']) {
        return input;
    }
    let comment = recognize((char('#'), take_till(|c| c == '\n')));
    let skipped: Parsed<'_, usize> = many0_count(alt((is_a(" \t"), tag("\\\n"), comment))).parse(input);
    skipped.map_or(input, |(rest, _)| rest)
}

fn is_metacharacter(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')')
}

/// What follows `word`, if that stands alone at the start.
fn keyword<'a>(input: &'a str, word: &str) -> Option<&'a str> {
    input.strip_prefix(word).filter(|rest| rest.chars().next().is_none_or(is_metacharacter))
}

fn name(input: &str) -> Parsed<'_, &str> {
    let first = satisfy(|c| c.is_ascii_alphabetic() || c == '_');
    recognize((first, take_while(|c: char| c.is_ascii_alphanumeric() || c == '_'))).parse(input)
}
