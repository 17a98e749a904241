//! `$name` and `${…}`.

use nom::bytes::complete::take_until;
use nom::character::complete::{digit1, one_of};
use nom::combinator::{opt, peek};
use nom::sequence::terminated;

use super::word::Context;
use super::*;
use crate::error::expect;

fn braced_name(input: &str) -> Parsed<'_, &str> {
    alt((name, digit1, recognize(one_of("@*#?$!-")))).parse(input)
}

impl Parser {
    /// What follows a `$`, or nothing if that is a plain dollar sign.
    pub(super) fn parameter<'a>(&self, input: &'a str, context: Context) -> Parsed<'a, Option<Part>> {
        let part = |name: &str, prefix: &str, index, operation, braced| {
            Part::Parameter(Box::new(Parameter { name: name.into(), prefix: prefix.into(), index, operation, braced }))
        };
        let Some(inside) = input.strip_prefix('{') else {
            let (rest, name) = opt(alt((name, recognize(one_of("0123456789@*#?$!-"))))).parse(input)?;
            return Ok((rest, name.map(|name| part(name, "", None, Operation::Value, false))));
        };
        let flags = recognize((char('('), take_until(")"), char(')')));
        let sigil = terminated(recognize(one_of("#!=")), peek(braced_name));
        let (rest, prefix) = recognize(opt(alt((flags, sigil)))).parse(inside)?;
        let (mut rest, name) = opt(braced_name).parse(rest)?;
        let mut index = None;
        if let Some(subscript) = rest.strip_prefix('[') {
            let (after, word) = self.word(subscript, Context::Until("]"))?;
            rest = expect(after, "]", "expected `]`")?.0;
            index = Some(word);
        }
        let (rest, operation) = if name.is_some() { self.operation(rest, context)? } else { (rest, Operation::Other) };
        let (rest, unread) = self.word(rest, Context::Until("}"))?;
        let operation = if unread.parts.is_empty() { operation } else { Operation::Other };
        let rest = expect(rest, "}", "expected `}`")?.0;
        Ok((rest, Some(part(name.unwrap_or_default(), prefix, index, operation, true))))
    }

    fn operation<'a>(&self, input: &'a str, context: Context) -> Parsed<'a, Operation> {
        let to_brace = Context::Until("}");
        if let (rest, Some((colon, operator))) = opt((opt(char(':')), one_of("-=?+"))).parse(input)? {
            let (rest, word) = self.word(rest, if context.is_quoted() { Context::QuotedFallback } else { to_brace })?;
            return Ok((rest, Operation::Fallback { operator, colon: colon.is_some(), word }));
        }
        let (rest, Some(operator)) = opt(one_of("#%/:^,")).parse(input)? else { return Ok((input, Operation::Value)) };
        let (past_double, double) = opt(char(operator)).parse(rest)?;
        Ok(match operator {
            '#' | '%' => {
                let (rest, pattern) = self.word(past_double, to_brace)?;
                (rest, Operation::Trim { end: operator == '%', longest: double.is_some(), pattern })
            }
            '/' => {
                let (rest, mode) = opt(one_of("/#%")).parse(rest)?;
                let (rest, pattern) = self.word(rest, Context::Until("/}"))?;
                let (rest, with) = self.word(rest.strip_prefix('/').unwrap_or(rest), to_brace)?;
                (rest, Operation::Replace { mode, pattern, with })
            }
            ':' => {
                let (mut rest, mut words) = (input, Vec::new());
                while let Some(after) = rest.strip_prefix(':') {
                    let (after, word) = self.word(after, Context::Until(":}"))?;
                    words.push(word);
                    rest = after;
                }
                (rest, Operation::Colons(words))
            }
            _ => (past_double, Operation::Case { upper: operator == '^', all: double.is_some() }),
        })
    }
}
