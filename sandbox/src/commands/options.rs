//! Command-line options. One that a command does not list is unsupported, never ignored.

use std::str::FromStr;

use crate::shell::{Flow, Stop, unsupported};

/// Parsed options, each under the first of its spellings.
pub(crate) struct Options {
    given: Vec<(&'static str, String)>,
    pub operands: Vec<String>,
}

impl Options {
    /// `spec` lists options separated by spaces, each with its spellings separated by `|`. A final `=` means that it
    /// takes a value, and `?` that it takes one only if attached. `#` stands for a number such as `-5`.
    /// Options may follow operands.
    pub fn parse(arguments: &[String], spec: &'static str) -> Flow<Options> {
        Options::read(arguments, spec, false)
    }

    /// The same, but the first operand ends the options.
    pub fn leading(arguments: &[String], spec: &'static str) -> Flow<Options> {
        Options::read(arguments, spec, true)
    }

    fn read(arguments: &[String], spec: &'static str, stops_at_operand: bool) -> Flow<Options> {
        let find = |spelling: &str| {
            let has_letter =
                |entry: &&str| spelling.bytes().next().is_some_and(|letter| entry.bytes().any(|byte| byte == letter));
            let found = spec.split_ascii_whitespace().filter(has_letter).find_map(|entry| {
                let mut names = entry.trim_end_matches(['=', '?']).split('|');
                let first = names.clone().next()?;
                names.any(|name| name == spelling).then_some((first, entry.ends_with('='), entry.ends_with('?')))
            });
            found.map_or_else(|| unsupported(format!("the option `{spelling}`")), Ok)
        };
        let mut options = Options { given: Vec::new(), operands: Vec::new() };
        let mut rest = arguments.iter();
        while let Some(argument) = rest.next() {
            let mut next =
                || rest.next().cloned().ok_or_else(|| Stop::Unsupported(format!("`{argument}` lacks its value")));
            if argument == "--" {
                break;
            } else if let Some(long) = argument.strip_prefix("--") {
                let (spelling, value) =
                    long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value.to_owned())));
                let (name, needs_value, _) = find(spelling)?;
                options
                    .given
                    .push((name, if needs_value && value.is_none() { next()? } else { value.unwrap_or_default() }));
            } else if let Some(mut letters) = argument.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                if letters.bytes().all(|b| b.is_ascii_digit())
                    && let Ok((name, ..)) = find("#")
                {
                    options.given.push((name, letters.into()));
                    continue;
                }
                while let Some(letter) = letters.chars().next() {
                    let (spelling, after) = letters.split_at(letter.len_utf8());
                    let (name, needs_value, may_have_value) = find(spelling)?;
                    let value;
                    (value, letters) = if needs_value || may_have_value { (after, "") } else { ("", after) };
                    options.given.push((name, if needs_value && value.is_empty() { next()? } else { value.into() }));
                }
            } else {
                options.operands.push(argument.clone());
                if stops_at_operand {
                    break;
                }
            }
        }
        options.operands.extend(rest.cloned());
        Ok(options)
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    /// The last value given.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.given.iter().rfind(|(given, _)| *given == name).map(|(_, value)| value.as_str())
    }

    pub fn values(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.all().filter(move |(given, _)| *given == name).map(|(_, value)| value)
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.given.iter().map(|(name, value)| (*name, value.as_str()))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Flow<Option<T>> {
        self.value(name)
            .map(|value| value.parse().or_else(|_| unsupported(format!("`{value}` as a number"))))
            .transpose()
    }
}
