//! Parameter expansion.

use respool_grammar::shell::{Operation, Parameter, Word};

use super::expand::Segment;
use super::{Flow, Pattern, Shell, Stop, Value, check_value_size};
use crate::doubt::DoubtKind;
use crate::path;
use crate::record::Exit;
use crate::text::{UNKNOWN, UNLISTED, is_known};

/// Matching a pattern at every place takes time that grows with the square of the length.
const MAX_SEARCHED_BYTES: usize = 4096;

/// A parameter's value on its way through the operations.
struct Expansion {
    /// None if it is unset.
    elements: Vec<String>,
    /// It is an array or the arguments, not one string.
    is_list: bool,
}

pub(super) fn exit_text(exit: Exit) -> String {
    if let Exit::Code(code) = exit { code.to_string() } else { UNKNOWN.into() }
}

fn boundaries(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    text.char_indices().map(|(at, _)| at).chain([text.len()])
}

/// The marker that stands for the result of an operation on a value that is not known.
fn marker(text: &str) -> Option<String> {
    (!is_known(text)).then(|| if text.contains(UNKNOWN) { UNKNOWN } else { UNLISTED }.into())
}

fn trim(text: &str, pattern: &Pattern, end: bool, longest: bool) -> String {
    let matches = |at: &usize| pattern.matches(if end { &text[*at..] } else { &text[..*at] });
    match if end == longest { boundaries(text).find(matches) } else { boundaries(text).rfind(matches) } {
        Some(at) => if end { &text[..at] } else { &text[at..] }.into(),
        None => text.into(),
    }
}

fn replace(text: &str, pattern: &Pattern, mode: Option<char>, with: &str) -> Option<String> {
    match (pattern.literal(), mode) {
        (Some(literal), None | Some('/')) if literal.is_empty() => return Some(text.into()),
        (Some(literal), None) => return Some(text.replacen(&literal, with, 1)),
        (Some(literal), Some('/')) if text.len().saturating_mul(with.len()) < super::MAX_VALUE_BYTES => {
            return Some(text.replace(&literal, with));
        }
        _ if text.len() > MAX_SEARCHED_BYTES || with.len() > MAX_SEARCHED_BYTES => return None,
        _ => {}
    }
    let (mut result, mut done) = (String::new(), 0);
    for start in boundaries(text).take(if mode == Some('#') { 1 } else { usize::MAX }) {
        let is_allowed = |end: usize| match mode {
            Some('%') => end == text.len(),
            Some('#') => true,
            _ => end > start || text.is_empty(),
        };
        let mut ends = boundaries(text).rev().take_while(|&end| end >= start && start >= done);
        if let Some(end) = ends.find(|&end| is_allowed(end) && pattern.matches(&text[start..end])) {
            result.extend([&text[done..start], with]);
            done = end;
            if mode != Some('/') {
                break;
            }
        }
    }
    Some(result + &text[done..])
}

/// One of zsh's history-style modifiers.
fn modify(text: &str, modifier: &str) -> Option<String> {
    let dot = text.rfind('.').filter(|&at| !text[at..].contains('/'));
    Some(match modifier {
        "t" => path::name(text).into(),
        "h" => path::parent(text.trim_end_matches('/')).unwrap_or(if text.starts_with('/') { "/" } else { "." }).into(),
        "r" => text[..dot.unwrap_or(text.len())].into(),
        "e" => dot.map_or("", |at| &text[at + 1..]).into(),
        "u" => text.to_uppercase(),
        "l" => text.to_lowercase(),
        _ => return None,
    })
}

impl Expansion {
    fn unknown() -> Expansion {
        Expansion::one(UNKNOWN.into())
    }

    fn one(text: String) -> Expansion {
        Expansion { elements: vec![text], is_list: false }
    }

    fn map(&mut self, mut change: impl FnMut(&str) -> Option<String>) {
        for element in &mut self.elements {
            *element = marker(element).or_else(|| change(element)).unwrap_or(UNKNOWN.into());
        }
    }
}

impl Shell<'_> {
    /// Expands a parameter, and gives how much of the `following` text zsh takes as part of it.
    pub(super) fn parameter(
        &mut self,
        parameter: &Parameter,
        following: &str,
        quoted: bool,
        out: &mut Vec<Segment>,
    ) -> Flow<usize> {
        let mut rest = following;
        let takes_more = self.is_zsh() && !parameter.braced;
        if takes_more
            && parameter.name == "#"
            && let length @ 1.. = rest.len() - rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_').len()
        {
            let counted = Parameter { name: rest[..length].into(), prefix: "#".into(), ..parameter.clone() };
            return Ok(length + self.parameter(&counted, &rest[length..], quoted, out)?);
        }
        let mut index = parameter.index.as_ref().map(|index| self.string(index)).transpose()?;
        if takes_more && let Some(inside) = rest.strip_prefix('[') {
            let (subscript, after) = inside.split_once(']').unwrap_or(("\u{10FFFD}", ""));
            (index, rest) = (Some(subscript.into()), after);
        }
        let joins = parameter.name == "*"
            || index.as_deref() == Some("*")
            || self.is_zsh() && index.is_none() && parameter.name != "@";
        let mut value = self.value(parameter, index)?;
        while takes_more
            && let Some(modifier) =
                rest.strip_prefix(':').and_then(|after| after.get(..1)).filter(|c| "htreulaAqQsgcP&".contains(c))
        {
            value.map(|text| modify(text, modifier));
            rest = &rest[2..];
        }
        if let Operation::Fallback { operator, colon, word } = &parameter.operation {
            if self.fallback(parameter, &mut value, (*operator, *colon, word), quoted, out)? {
                return Ok(0);
            }
        } else if value.elements.is_empty() && !value.is_list && self.state.settings.nounset {
            self.fail_in_one_line(1);
            return Err(Stop::Exit(Exit::Code(1)));
        }
        self.operate(parameter, &mut value)?;
        let separators = self.separators();
        let is_rejoined = !quoted && !self.is_zsh() && separators.starts_with(|c: char| !c.is_ascii_whitespace());
        if value.is_list && (joins && quoted || is_rejoined) {
            let separator: String = separators.chars().take(1).collect();
            value = Expansion::one(value.elements.join(&separator));
        }
        if value.elements.is_empty() && !value.is_list {
            value.elements.push(String::new());
        }
        let splits = !quoted && (!self.is_zsh() || parameter.prefix == "=");
        for (position, element) in value.elements.into_iter().enumerate() {
            out.extend((position > 0).then_some(Segment::Boundary));
            if splits {
                out.push(Segment::Loose(element));
            } else if quoted || !element.is_empty() {
                out.push(Segment::Quoted(element));
            }
        }
        Ok(following.len() - rest.len())
    }

    fn value(&mut self, parameter: &Parameter, index: Option<String>) -> Flow<Expansion> {
        let has_fallback = matches!(parameter.operation, Operation::Fallback { .. });
        let mut name = parameter.name.clone();
        let is_all = matches!(index.as_deref(), Some("@" | "*"));
        match parameter.prefix.as_str() {
            "!" if !is_all && !self.is_zsh() => {
                name = self.value(&Parameter { prefix: String::new(), ..parameter.clone() }, None)?.elements.concat()
            }
            "" | "#" | "=" | "!" | "(U)" | "(L)" => {}
            _ => return Ok(Expansion::unknown()),
        }
        if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            return Ok(self.special(&name));
        }
        if let Some(index) = index.filter(|_| !is_all) {
            if self.is_zsh() && index.contains([',', '(']) {
                return Ok(Expansion::unknown());
            }
            let subscript = self.subscript(&name, index)?;
            return Ok(Expansion { elements: self.element(&name, &subscript).into_iter().collect(), is_list: false });
        }
        let value = self.lookup(&name, has_fallback);
        let is_list = is_all || self.is_zsh() && matches!(value, Value::Indexed(_) | Value::Keyed(_));
        if is_list && parameter.prefix != "#" && matches!(&value, Value::Keyed(elements) if elements.len() > 1) {
            self.taint(DoubtKind::Unordered, "the order of an associative array depends on the shell");
        }
        let elements = match (&value, parameter.prefix.as_str()) {
            (Value::Indexed(elements), "!") if is_all => {
                elements.iter().map(|(key, text)| marker(text).unwrap_or(key.to_string())).collect()
            }
            (Value::Keyed(elements), "!") if is_all => elements.keys().cloned().collect(),
            (Value::Scalar(text), "!") if is_all => vec![marker(text).unwrap_or("0".into())],
            (Value::Indexed(elements), _) if !is_list => elements.get(&0).cloned().into_iter().collect(),
            (Value::Keyed(_), _) if !is_list => Vec::new(),
            _ => value.elements(),
        };
        Ok(Expansion { elements, is_list })
    }

    fn special(&mut self, name: &str) -> Expansion {
        let state = &self.state;
        if name != "?" {
            self.frame.taint.merge(&state.argument_taint);
        }
        let all_known = |count: usize| state.arguments.iter().take(count).all(|argument| is_known(argument));
        match (name, name.parse::<usize>()) {
            ("@" | "*", _) => Expansion { elements: state.arguments.clone(), is_list: true },
            ("#", _) if all_known(usize::MAX) => Expansion::one(state.arguments.len().to_string()),
            ("?", _) => Expansion::one(exit_text(state.last)),
            (_, Ok(0)) => Expansion::one(state.script_name.clone()),
            (_, Ok(number)) if all_known(number - 1) || number <= state.arguments.len() => {
                Expansion { elements: state.arguments.get(number - 1).cloned().into_iter().collect(), is_list: false }
            }
            _ => Expansion::unknown(),
        }
    }

    /// `${name:-word}` and its like. True if `word` took the value's place.
    fn fallback(
        &mut self,
        parameter: &Parameter,
        value: &mut Expansion,
        (operator, colon, word): (char, bool, &Word),
        quoted: bool,
        out: &mut Vec<Segment>,
    ) -> Flow<bool> {
        let joined = value.elements.concat();
        if colon && !joined.is_empty() && joined.chars().all(|c| c == UNKNOWN) {
            return Ok(false);
        }
        let is_missing = value.elements.is_empty() || colon && joined.is_empty() && value.elements.len() == 1;
        match (operator, is_missing) {
            ('-', true) | ('+', false) => {
                let mut segments = Vec::from_iter(quoted.then(|| Segment::Quoted(String::new())));
                self.segments(&word.parts, quoted, &mut segments)?;
                let splits = !self.is_zsh();
                out.extend(segments.into_iter().map(|segment| match segment {
                    Segment::Bare(text) if splits => Segment::Loose(text),
                    segment => segment,
                }));
                return Ok(true);
            }
            ('=', true) => {
                *value = Expansion::one(self.string(word)?);
                self.set_variable(&parameter.name, value.elements.concat())?;
            }
            ('?', true) => {
                self.fail_in_one_line(1);
                return Err(Stop::Exit(Exit::Code(1)));
            }
            _ => {}
        }
        Ok(false)
    }

    fn operate(&mut self, parameter: &Parameter, value: &mut Expansion) -> Flow {
        match &parameter.operation {
            Operation::Value | Operation::Fallback { .. } => {}
            Operation::Other => *value = Expansion::unknown(),
            Operation::Trim { end, longest, pattern } => {
                let pattern = Pattern::new(&self.pattern(pattern)?);
                let is_quick = |text: &str| text.len() <= MAX_SEARCHED_BYTES * 4;
                value.map(|text| Some(trim(text, pattern.as_ref().filter(|_| is_quick(text))?, *end, *longest)));
            }
            Operation::Replace { mode, pattern, with } => {
                let pattern = Pattern::new(&self.pattern(pattern)?);
                // Whether a bare `&` stands for the match changed in bash 5.2.
                let masked = self.joined(with, |quoted| quoted.replace('&', "\0"))?;
                let is_sure = self.is_zsh() || !masked.contains('&');
                let (with, mut bytes) = (masked.replace('\0', "&"), 0);
                value.map(|text| {
                    check_value_size(bytes).ok()?;
                    replace(text, pattern.as_ref().filter(|_| is_sure)?, *mode, &with).inspect(|new| bytes += new.len())
                });
                check_value_size(bytes)?;
            }
            Operation::Case { .. } if self.is_zsh() => {
                self.fail_in_one_line(1);
                return Err(Stop::Exit(Exit::Code(1)));
            }
            Operation::Case { upper, all } => value.map(|text| {
                let (head, tail) =
                    text.split_at(if *all { text.len() } else { text.chars().next().map_or(0, char::len_utf8) });
                Some(if *upper { head.to_uppercase() } else { head.to_lowercase() } + tail)
                    .filter(|_| !text.contains('ß'))
            }),
            Operation::Colons(words) => self.colons(parameter, words, value)?,
        }
        match parameter.prefix.as_str() {
            "#" if value.is_list => {
                let count = value.elements.len();
                *value = Expansion::one(if value.elements.iter().all(|text| is_known(text)) {
                    count.to_string()
                } else {
                    UNKNOWN.into()
                });
            }
            "#" => {
                let text = value.elements.concat();
                *value =
                    Expansion::one(if is_known(&text) { text.chars().count().to_string() } else { UNKNOWN.into() });
            }
            "(U)" => value.map(|text| modify(text, "u")),
            "(L)" => value.map(|text| modify(text, "l")),
            _ => {}
        }
        Ok(())
    }

    fn colons(&mut self, parameter: &Parameter, words: &[Word], value: &mut Expansion) -> Flow {
        let texts = words.iter().map(|word| self.string(word)).collect::<Flow<Vec<_>>>()?;
        let is_modifier =
            |word: &Word| word.literal().is_some_and(|text| text.starts_with(|c: char| c.is_alphabetic() || c == '#'));
        if self.is_zsh() && words.iter().any(is_modifier) {
            texts.iter().for_each(|modifier| value.map(|text| modify(text, modifier)));
            return Ok(());
        }
        let numbers =
            texts.iter().map(|text| Ok(self.calculate(text)?.parse::<i64>().ok())).collect::<Flow<Option<Vec<_>>>>()?;
        let (mut offset, length) = match numbers.as_deref() {
            Some(&[offset]) => (offset, None),
            Some(&[offset, length]) => (offset, Some(length)),
            _ => {
                *value = Expansion::unknown();
                return Ok(());
            }
        };
        let range = |count: usize, offset: i64| {
            let place = |at: i64| usize::try_from(if at < 0 { at.saturating_add(count as i64) } else { at }).ok();
            let start = place(offset).unwrap_or(count).min(count);
            let end = length.map_or(Some(count), |length| {
                place(length).map(|at| if length < 0 { at } else { start.saturating_add(at) })
            });
            start..end.unwrap_or(0).clamp(start, count)
        };
        if !value.is_list {
            value.map(|text| {
                let chars: Vec<char> = text.chars().collect();
                Some(chars[range(chars.len(), offset)].iter().collect())
            });
            return Ok(());
        }
        if matches!(parameter.name.as_str(), "@" | "*") && offset >= 0 {
            value.elements.insert(0, self.state.script_name.clone());
        } else if !value.elements.iter().all(|element| is_known(element)) {
            (value.elements, offset) = (vec![UNKNOWN.into()], 0);
        }
        value.elements = value.elements[range(value.elements.len(), offset)].to_vec();
        Ok(())
    }
}
