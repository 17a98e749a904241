//! Redirections and heredocs.

use std::sync::{Arc, OnceLock};

use nom::character::complete::u32 as number;
use nom::combinator::opt;

use super::word::Context;
use super::*;
use crate::error::fail;

/// Longest first, where one starts with another.
const OPERATORS: [(&str, Operator); 10] = [
    ("&>>", Operator::AppendBoth),
    ("&>", Operator::WriteBoth),
    ("<<<", Operator::HereString),
    ("<>", Operator::ReadWrite),
    ("<&", Operator::CopyInput),
    (">>", Operator::Append),
    (">&", Operator::CopyOutput),
    (">|", Operator::Write),
    ("<", Operator::Read),
    (">", Operator::Write),
];

pub(super) struct PendingHeredoc {
    delimiter: String,
    quoted: bool,
    strips_tabs: bool,
    body: Arc<OnceLock<Word>>,
}

impl Parser {
    pub(super) fn redirect<'a>(&self, input: &'a str) -> Parsed<'a, Option<Redirect>> {
        let (rest, descriptor) = opt(number).parse(input)?;
        if rest.starts_with("<(") || rest.starts_with(">(") || descriptor.is_some() && rest.starts_with('&') {
            return Ok((input, None));
        }
        if let Some(rest) = rest.strip_prefix("<<").filter(|rest| !rest.starts_with('<')) {
            return self.heredoc(rest).map(|(rest, kind)| (rest, Some(Redirect { descriptor, kind })));
        }
        let found = OPERATORS.iter().find_map(|(token, operator)| Some((rest.strip_prefix(token)?, *operator)));
        let Some((rest, operator)) = found else { return Ok((input, None)) };
        let (rest, word) = self.required_word(blanks(rest))?;
        Ok((rest, Some(Redirect { descriptor, kind: RedirectKind::To(operator, word) })))
    }

    fn heredoc<'a>(&self, input: &'a str) -> Parsed<'a, RedirectKind> {
        let strips_tabs = input.starts_with('-');
        let input = blanks(input.strip_prefix('-').unwrap_or(input));
        let (rest, word) = self.required_word(input)?;
        let spelled = &input[..input.len() - rest.len()];
        let delimiter = word.literal().unwrap_or_else(|| spelled.replace(['"', '\''], ""));
        let body = Arc::new(OnceLock::new());
        let quoted = spelled.contains(['"', '\'', '\\']);
        self.heredocs.borrow_mut().push(PendingHeredoc { delimiter, quoted, strips_tabs, body: body.clone() });
        Ok((rest, RedirectKind::Heredoc(body)))
    }

    /// Reads the bodies of the line that has just ended. The end of the input ends a body too, as in the shells.
    pub(super) fn heredoc_bodies<'a>(&self, mut input: &'a str) -> Parsed<'a, ()> {
        for heredoc in self.heredocs.take() {
            let start = input;
            let mut text = String::new();
            let mut continued = false;
            while !input.is_empty() {
                let (line, rest) = input.split_once('\n').unwrap_or((input, ""));
                let line = if heredoc.strips_tabs && !continued { line.trim_start_matches('\t') } else { line };
                input = rest;
                if line == heredoc.delimiter && !continued {
                    break;
                }
                continued = !heredoc.quoted && line.bytes().rev().take_while(|&b| b == b'\\').count() % 2 == 1;
                text.push_str(line);
                text.push('\n');
            }
            let part = if heredoc.quoted {
                Part::Quoted(text)
            } else {
                match self.inner().word(&text, Context::Heredoc) {
                    Ok((_, word)) => Part::Double(word),
                    Err(_) => return fail(start, "a bad expansion in this heredoc"),
                }
            };
            heredoc.body.get_or_init(|| Word { parts: vec![part] });
        }
        Ok((input, ()))
    }
}
