//! Lists, pipelines and simple commands.

use super::word::Context;
use super::*;
use crate::error::{expect, fail};

const LIST_ENDS: [&str; 8] = ["then", "else", "elif", "fi", "do", "done", "esac", "}"];
const DECLARERS: [&str; 5] = ["export", "local", "declare", "typeset", "readonly"];

fn ends_list(input: &str) -> bool {
    input.is_empty()
        || [")", ";;", ";&"].iter().any(|end| input.starts_with(end))
        || LIST_ENDS.iter().any(|word| keyword(input, word).is_some())
}

impl Parser {
    pub(super) fn list<'a>(&self, mut input: &'a str) -> Parsed<'a, List> {
        let mut items = Vec::new();
        loop {
            input = self.newlines(input)?.0;
            if ends_list(input) {
                return Ok((input, List { items }));
            }
            let (rest, mut chain) = self.chain(input)?;
            input = blanks(rest);
            if let Some(rest) = ["&!", "&|", "&"].iter().find_map(|end| input.strip_prefix(end)) {
                chain.background = true;
                input = rest;
            } else if !ends_list(input) && !input.starts_with('\n') {
                input = expect(input, ";", "expected the end of the command")?.0;
            }
            items.push(chain);
        }
    }

    fn chain<'a>(&self, input: &'a str) -> Parsed<'a, Chain> {
        let (mut input, first) = self.pipeline(input)?;
        let mut rest = Vec::new();
        loop {
            let (connector, after) = match blanks(input).split_at_checked(2) {
                Some(("&&", after)) => (Connector::And, after),
                Some(("||", after)) => (Connector::Or, after),
                _ => return Ok((input, Chain { first, rest, background: false })),
            };
            let (after, pipeline) = self.pipeline(self.newlines(after)?.0)?;
            rest.push((connector, pipeline));
            input = after;
        }
    }

    fn pipeline<'a>(&self, mut input: &'a str) -> Parsed<'a, Pipeline> {
        let mut negated = false;
        loop {
            if let Some(rest) = keyword(input, "!") {
                negated = !negated;
                input = blanks(rest);
            } else if let Some(rest) = keyword(input, "time -p").or_else(|| keyword(input, "time")) {
                input = blanks(rest);
            } else {
                break;
            }
        }
        let mut commands = Vec::new();
        loop {
            let (rest, mut command) = self.command(input)?;
            let next = blanks(rest).strip_prefix('|').filter(|after| !after.starts_with('|'));
            let both = next.and_then(|after| after.strip_prefix('&'));
            if both.is_some() {
                let stdout = Word { parts: vec![Part::Bare("1".into())] };
                let kind = RedirectKind::To(Operator::CopyOutput, stdout);
                command.redirects.push(Redirect { descriptor: Some(2), kind });
            }
            commands.push(command);
            match both.or(next) {
                Some(after) => input = self.newlines(after)?.0,
                None => return Ok((rest, Pipeline { negated, commands })),
            }
        }
    }

    pub(super) fn command<'a>(&self, input: &'a str) -> Parsed<'a, Command> {
        self.depth.nested(input, || {
            let (mut rest, Some(kind)) = self.compound(input)? else { return self.simple(input) };
            let mut redirects = Vec::new();
            while let (after, Some(redirect)) = self.redirect(blanks(rest))? {
                redirects.push(redirect);
                rest = after;
            }
            Ok((rest, Command { kind, redirects }))
        })
    }

    fn simple<'a>(&self, mut input: &'a str) -> Parsed<'a, Command> {
        if ends_list(input) {
            return fail(input, "expected a command");
        }
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        let mut declares = false;
        loop {
            input = blanks(input);
            if let (rest, Some(redirect)) = self.redirect(input)? {
                redirects.push(redirect);
                input = rest;
                continue;
            }
            if (words.is_empty() || declares)
                && let (rest, Some(assignment)) = self.assignment(input)?
            {
                if declares {
                    words.push(Word { parts: vec![Part::Declaration(Box::new(assignment))] });
                } else {
                    assignments.push(assignment);
                }
                input = rest;
                continue;
            }
            let (rest, word) = self.word(input, Context::Command)?;
            if word.parts.is_empty() {
                break;
            }
            declares |= words.is_empty() && DECLARERS.iter().any(|name| keyword(input, name).is_some());
            words.push(word);
            input = rest;
        }
        if assignments.is_empty() && words.is_empty() && redirects.is_empty() {
            return fail(input, "expected a command");
        }
        Ok((input, Command { kind: CommandKind::Simple { assignments, words }, redirects }))
    }

    fn assignment<'a>(&self, input: &'a str) -> Parsed<'a, Option<Assignment>> {
        let Ok((rest, name)) = name(input) else { return Ok((input, None)) };
        let (rest, index) = self.assigned_subscript(rest)?;
        let append = rest.starts_with("+=");
        let Some(rest) = rest.strip_prefix("+=").or_else(|| rest.strip_prefix('=')) else { return Ok((input, None)) };
        let (rest, value) = match rest.strip_prefix('(') {
            Some(rest) => self.array(rest)?,
            None => self.word(rest, Context::Command).map(|(rest, word)| (rest, Assigned::Scalar(word)))?,
        };
        Ok((rest, Some(Assignment { name: name.into(), index, append, value })))
    }

    /// A `[subscript]` that an `=` follows.
    fn assigned_subscript<'a>(&self, input: &'a str) -> Parsed<'a, Option<Word>> {
        if let Some(inside) = input.strip_prefix('[')
            && let Some((subscript, rest)) = inside.split_once(']')
            && !subscript.contains('\n')
            && (rest.starts_with('=') || rest.starts_with("+="))
            && let Ok(("", word)) = self.inner().word(subscript, Context::Until("]"))
        {
            return Ok((rest, Some(word)));
        }
        Ok((input, None))
    }

    fn array<'a>(&self, mut input: &'a str) -> Parsed<'a, Assigned> {
        let mut elements = Vec::new();
        loop {
            input = self.newlines(input)?.0;
            if let Some(rest) = input.strip_prefix(')') {
                return Ok((rest, Assigned::Array(elements)));
            }
            let (rest, key) = self.assigned_subscript(input)?;
            let rest = if key.is_some() { expect(rest, "=", "expected `=`")?.0 } else { rest };
            let (rest, word) = self.word(rest, Context::Command)?;
            if rest.len() == input.len() {
                return fail(input, "expected `)`");
            }
            elements.push((key, word));
            input = rest;
        }
    }
}
