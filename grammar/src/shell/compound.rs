//! Commands that start with a keyword or a bracket.

use std::sync::Arc;

use nom::bytes::complete::take_while1;
use nom::character::complete::space0;

use super::word::Context;
use super::*;
use crate::error::{expect, fail};

const COMPARISONS: [&str; 13] = ["==", "=~", "=", "!=", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"];

fn function_name(input: &str) -> Parsed<'_, &str> {
    take_while1(|c: char| c.is_ascii_alphanumeric() || "_-:.".contains(c)).parse(input)
}

fn empty_parentheses(input: &str) -> Parsed<'_, &str> {
    recognize((space0, char('('), space0, char(')'))).parse(input)
}

impl Parser {
    pub(super) fn compound<'a>(&self, input: &'a str) -> Parsed<'a, Option<CommandKind>> {
        if let Some((rest, word)) = self.double_parentheses(input) {
            return Ok((rest, Some(CommandKind::Arithmetic(word))));
        }
        let (word, after) = input.split_at(input.find(is_metacharacter).unwrap_or(input.len()));
        let (rest, kind) = match word {
            "" if input.starts_with('(') => {
                let (rest, list) = self.list(&input[1..])?;
                (expect(rest, ")", "expected `)`")?.0, CommandKind::Subshell(list))
            }
            "{" => self.list_until(after, "}", "expected `}`").map(|(rest, list)| (rest, CommandKind::Group(list)))?,
            "[[" => {
                let (rest, test) = self.any_test(after)?;
                (expect(rest, "]]", "expected `]]`")?.0, CommandKind::Test(test))
            }
            "if" => self.if_clause(after)?,
            "for" => self.for_clause(blanks(after))?,
            "case" => self.case_clause(blanks(after))?,
            "while" | "until" => {
                let (rest, condition) = self.list(after)?;
                let (rest, body) = self.loop_body(rest)?;
                (rest, CommandKind::While { until: word == "until", condition, body })
            }
            "function" => {
                let (rest, name) = function_name(blanks(after))?;
                self.function(empty_parentheses(rest).map_or(rest, |(rest, _)| rest), name)?
            }
            _ => match (function_name, empty_parentheses).parse(input) {
                Ok((rest, (name, _))) => self.function(rest, name)?,
                Err(_) => return Ok((input, None)),
            },
        };
        Ok((rest, Some(kind)))
    }

    /// `((expression))`, unless the brackets open two subshells.
    pub(super) fn double_parentheses<'a>(&self, input: &'a str) -> Option<(&'a str, Word)> {
        let inside = input.strip_prefix("((").filter(|_| self.backtracks.get() < crate::MAX_DEPTH)?;
        let found = self.word(inside, Context::Arithmetic).ok();
        let found = found.and_then(|(rest, word)| Some((rest.strip_prefix("))")?, word)));
        self.backtracks.set(self.backtracks.get() + usize::from(found.is_none()));
        found
    }

    fn list_until<'a>(&self, input: &'a str, end: &str, message: &'static str) -> Parsed<'a, List> {
        let (rest, list) = self.list(input)?;
        keyword(rest, end).map_or_else(|| fail(rest, message), |rest| Ok((rest, list)))
    }

    fn function<'a>(&self, input: &'a str, name: &str) -> Parsed<'a, CommandKind> {
        let (rest, body) = self.command(self.newlines(input)?.0)?;
        Ok((rest, CommandKind::Function { name: name.into(), body: Arc::new(body) }))
    }

    fn if_clause<'a>(&self, mut input: &'a str) -> Parsed<'a, CommandKind> {
        let mut branches = Vec::new();
        loop {
            let (rest, condition) = self.list_until(input, "then", "expected `then`")?;
            let (rest, body) = self.list(rest)?;
            branches.push((condition, body));
            if let Some(rest) = keyword(rest, "elif") {
                input = rest;
                continue;
            }
            let otherwise = keyword(rest, "else");
            let (rest, list) = self.list_until(otherwise.unwrap_or(rest), "fi", "expected `fi`")?;
            return Ok((rest, CommandKind::If { branches, otherwise: otherwise.map(|_| list) }));
        }
    }

    fn loop_body<'a>(&self, input: &'a str) -> Parsed<'a, List> {
        let input = blanks(input);
        let input = self.newlines(input.strip_prefix(';').unwrap_or(input))?.0;
        match (keyword(input, "do"), keyword(input, "{")) {
            (Some(rest), _) => self.list_until(rest, "done", "expected `done`"),
            (_, Some(rest)) => self.list_until(rest, "}", "expected `}`"),
            _ => fail(input, "expected `do`"),
        }
    }

    fn for_clause<'a>(&self, input: &'a str) -> Parsed<'a, CommandKind> {
        if let Some(rest) = input.strip_prefix("((") {
            let clause = |input, end| {
                let (rest, word) = self.word(input, Context::Arithmetic)?;
                Ok((expect(rest, end, "expected `((start; condition; step))`")?.0, word))
            };
            let (rest, start) = clause(rest, ";")?;
            let (rest, condition) = clause(rest, ";")?;
            let (rest, step) = clause(rest, "))")?;
            let (rest, body) = self.loop_body(rest)?;
            return Ok((rest, CommandKind::Count { start, condition, step, body }));
        }
        let (rest, name) = name(input)?;
        let mut rest = self.newlines(rest)?.0;
        let mut words = None;
        if let Some(after) = keyword(rest, "in") {
            let words = words.insert(Vec::new());
            rest = after;
            while let (after, word) = self.word(blanks(rest), Context::Command)?
                && !word.parts.is_empty()
            {
                words.push(word);
                rest = after;
            }
        }
        let (rest, body) = self.loop_body(rest)?;
        Ok((rest, CommandKind::For { name: name.into(), words, body }))
    }

    fn case_clause<'a>(&self, input: &'a str) -> Parsed<'a, CommandKind> {
        let (rest, subject) = self.required_word(input)?;
        let mut rest = expect(self.newlines(rest)?.0, "in", "expected `in`")?.0;
        let mut arms = Vec::new();
        loop {
            rest = self.newlines(rest)?.0;
            if let Some(rest) = keyword(rest, "esac") {
                return Ok((rest, CommandKind::Case { subject, arms }));
            }
            let mut patterns = Vec::new();
            let mut next = Some(rest.strip_prefix('(').unwrap_or(rest));
            while let Some(start) = next {
                let (after, pattern) = self.required_word(blanks(start))?;
                patterns.push(pattern);
                rest = blanks(after);
                next = rest.strip_prefix('|');
            }
            let (after, body) = self.list(expect(rest, ")", "expected `)`")?.0)?;
            let ends = [(";;&", ArmEnd::KeepMatching), (";;", ArmEnd::Stop), (";&", ArmEnd::FallThrough)];
            let found = ends.iter().find_map(|(token, end)| Some((after.strip_prefix(token)?, *end)));
            let Some((after, end)) = found.or(keyword(after, "esac").map(|_| (after, ArmEnd::Stop))) else {
                return fail(after, "expected `;;` or `esac`");
            };
            arms.push(Arm { patterns, body, end });
            rest = after;
        }
    }

    fn any_test<'a>(&self, input: &'a str) -> Parsed<'a, Test> {
        let all = |input| self.joined_tests(input, "&&", Test::All, &|input| self.one_test(input));
        self.joined_tests(input, "||", Test::Any, &all)
    }

    fn joined_tests<'a>(
        &self,
        mut input: &'a str,
        joiner: &str,
        join: fn(Vec<Test>) -> Test,
        operand: &dyn Fn(&'a str) -> Parsed<'a, Test>,
    ) -> Parsed<'a, Test> {
        let mut tests = Vec::new();
        loop {
            let (rest, test) = operand(self.newlines(input)?.0)?;
            let rest = self.newlines(rest)?.0;
            if tests.is_empty() && !rest.starts_with(joiner) {
                return Ok((rest, test));
            }
            tests.push(test);
            match rest.strip_prefix(joiner) {
                Some(rest) => input = rest,
                None => return Ok((rest, join(tests))),
            }
        }
    }

    fn one_test<'a>(&self, input: &'a str) -> Parsed<'a, Test> {
        self.depth.nested(input, || {
            if let Some(rest) = keyword(input, "!") {
                return self.one_test(blanks(rest)).map(|(rest, test)| (rest, Test::Not(Box::new(test))));
            }
            if let Some(rest) = input.strip_prefix('(') {
                let (rest, test) = self.any_test(rest)?;
                return Ok((expect(rest, ")", "expected `)`")?.0, test));
            }
            let (rest, left) = self.required_word(input)?;
            let spelled = &input[..input.len() - rest.len()];
            let rest = blanks(rest);
            let comparison = COMPARISONS.into_iter().find(|operator| keyword(rest, operator).is_some());
            if let Some(operator) = comparison.or(["<", ">"].into_iter().find(|operator| rest.starts_with(operator))) {
                let rest = blanks(&rest[operator.len()..]);
                let (rest, right) =
                    if operator == "=~" { self.word(rest, Context::Regex)? } else { self.required_word(rest)? };
                return Ok((rest, Test::Binary(left, operator.into(), right)));
            }
            if spelled.len() == 2 && spelled.starts_with('-') && !rest.starts_with("]]") {
                return self.required_word(rest).map(|(rest, word)| (rest, Test::Unary(spelled.into(), word)));
            }
            Ok((rest, Test::Unary("-n".into(), left)))
        })
    }
}
