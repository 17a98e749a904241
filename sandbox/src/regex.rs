//! POSIX regular expressions, translated for `regex-automata`, with the longest match winning.

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use regex_automata::{Anchored, Input, MatchKind, meta};
use respool_grammar::regex::{self as posix, ClassItem, Syntax};
use respool_grammar::sed::{self, Flavor};

use crate::shell::{Flow, Stop, unsupported};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Options {
    pub syntax: Syntax,
    pub ignore_case: bool,
    /// No `\w`, `\b` and so on, and in a basic expression no `\+`, `\?` or `\|`.
    pub is_strict: bool,
    /// sed reads `\n`, `\t` and their like as characters.
    pub sed: Option<Flavor>,
    /// All text to be searched is ASCII, which makes for far smaller automata.
    pub is_ascii: bool,
    /// Put before and after the expression, in `regex-automata`'s syntax.
    pub around: (&'static str, &'static str),
}

impl Options {
    pub fn new(syntax: Syntax, is_strict: bool) -> Options {
        Options { syntax, ignore_case: false, is_strict, sed: None, is_ascii: false, around: ("", "") }
    }
}

/// The span of the whole match and of each group.
pub(crate) type Groups = Vec<Option<Range<usize>>>;

pub(crate) enum Regex {
    Literal(memchr::memmem::Finder<'static>),
    /// The second finds the longest match at a given start, where the first might stop short.
    Automata(meta::Regex, Option<meta::Regex>),
    /// For backreferences.
    Backtracking(fancy_regex::Regex),
}

/// An extended expression that matches exactly `text`.
pub(crate) fn quote(text: &str) -> String {
    text.chars().flat_map(|c| "\\.[]{}()*+?^$|".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

impl Regex {
    pub fn new(source: &str, options: Options) -> Flow<Rc<Regex>> {
        thread_local!(static CACHE: RefCell<HashMap<(String, Options), Rc<Regex>>> = RefCell::default());
        const MAX_CACHED: usize = 64;
        CACHE.with_borrow_mut(|cache| {
            let key = (source.to_owned(), options);
            if let Some(regex) = cache.get(&key) {
                return Ok(regex.clone());
            }
            if cache.len() >= MAX_CACHED {
                cache.clear();
            }
            Ok(cache.entry(key).or_insert(Rc::new(Regex::compile(source, options)?)).clone())
        })
    }

    /// In Perl's syntax, whose classes cover more than ASCII in some programs and not in others.
    pub fn perl(source: &str, is_ascii: bool) -> Flow<Rc<Regex>> {
        let regex = fancy_regex::Regex::new(source)
            .ok()
            .filter(|_| is_ascii && !source.contains("\\<") && !source.contains("\\>"));
        regex.map_or_else(|| unsupported("this Perl pattern"), |regex| Ok(Rc::new(Regex::Backtracking(regex))))
    }

    fn compile(source: &str, options: Options) -> Flow<Regex> {
        if options.is_strict
            && options.syntax == Syntax::Basic
            && ["\\+", "\\?", "\\|"].iter().any(|gnu| source.contains(gnu))
        {
            return unsupported("a GNU extension in a BSD pattern");
        }
        let source = options.sed.map_or(source.into(), |flavor| decode_characters(source, flavor, options.syntax));
        let tree = posix::parse(&source, options.syntax)
            .map_err(|error| Stop::Unsupported(format!("its pattern has {error}")))?;
        if let posix::Regex::Sequence(items) = &tree
            && let Some(text) = items
                .iter()
                .map(|item| if let posix::Regex::Literal(c) = item { Some(*c) } else { None })
                .collect::<Option<String>>()
            && !options.ignore_case
            && options.around == ("", "")
        {
            return Ok(Regex::Literal(memchr::memmem::Finder::new(&text).into_owned()));
        }
        let mut translation = Translation { options, text: String::new(), has_backreference: false, has_choice: false };
        translation.write(&tree)?;
        let flags = if options.ignore_case { "si" } else { "s" };
        let pattern = format!("(?{flags}){}(?:{}){}", options.around.0, translation.text, options.around.1);
        let too_big = |_| Stop::Unsupported("its pattern is invalid or too large".into());
        if translation.has_backreference {
            let regex = fancy_regex::RegexBuilder::new(&pattern).leftmost_longest(translation.has_choice).build();
            return regex.map(Regex::Backtracking).map_err(|_| too_big(()));
        }
        let is_unicode = !options.is_ascii || !source.is_ascii();
        let build = |kind| {
            let syntax = regex_automata::util::syntax::Config::new().utf8(false).unicode(is_unicode);
            let config = meta::Config::new().match_kind(kind).utf8_empty(false).dfa(false);
            meta::Builder::new().configure(config).syntax(syntax).build(&pattern).map_err(|_| too_big(()))
        };
        Ok(Regex::Automata(
            build(MatchKind::LeftmostFirst)?,
            translation.has_choice.then(|| build(MatchKind::All)).transpose()?,
        ))
    }

    pub fn is_match(&self, text: &[u8]) -> Flow<bool> {
        match self {
            Regex::Literal(finder) => Ok(finder.find(text).is_some()),
            Regex::Automata(first, _) => Ok(first.is_match(text)),
            Regex::Backtracking(_) => Ok(self.captures(text, 0)?.is_some()),
        }
    }

    /// The first match at or after `from`.
    pub fn captures(&self, text: &[u8], from: usize) -> Flow<Option<Groups>> {
        Ok(match self {
            Regex::Literal(finder) => {
                finder.find(&text[from..]).map(|at| vec![Some(from + at..from + at + finder.needle().len())])
            }
            Regex::Automata(first, longest) => {
                let Some(found) = first.find(Input::new(text).range(from..)) else { return Ok(None) };
                let anchored = Input::new(text).range(found.start()..).anchored(Anchored::Yes);
                let longer = longest
                    .as_ref()
                    .filter(|longest| longest.find(anchored.clone()).is_some_and(|all| all.end() > found.end()));
                let regex = longer.unwrap_or(first);
                let mut captures = regex.create_captures();
                regex.search_captures(&anchored, &mut captures);
                Some(captures.iter().map(|span| span.map(|span| span.range())).collect())
            }
            Regex::Backtracking(regex) => {
                let found = str::from_utf8(text)
                    .ok()
                    .filter(|text| text.is_char_boundary(from))
                    .and_then(|text| regex.captures_from_pos(text, from).ok());
                let Some(found) = found else { return unsupported("a backreference on this text") };
                found.map(|captures| captures.iter().map(|group| group.map(|group| group.range())).collect())
            }
        })
    }
}

/// Replaces sed's escapes for characters, which it also reads inside brackets.
fn decode_characters(source: &str, flavor: Flavor, syntax: Syntax) -> String {
    let as_text = |found: &regex::Captures| {
        let bytes = hex::decode(found[0].replace("\\x", "")).ok().filter(|_| flavor != Flavor::Bsd);
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(found[0].into())
    };
    let whole = lazy_regex::regex!(r"\\\\|(?:\\x[89a-fA-F][0-9a-fA-F])+").replace_all(source, as_text);
    let (mut source, mut decoded) = (&*whole, String::new());
    while let Some((before, after)) = source.split_once('\\') {
        decoded.push_str(before);
        let in_brackets =
            decoded.rfind('[').is_some_and(|open| !decoded[open..].contains(']') && !decoded[..open].ends_with('\\'));
        match sed::escape(after, flavor).filter(|(_, c)| c.is_ascii() && !(in_brackets && flavor == Flavor::Bsd)) {
            Some((rest, c)) => {
                let specials = if syntax == Syntax::Basic { "\\.[*^$" } else { "\\.[*^$(){}+?|" };
                decoded.extend((specials.contains(c) && !in_brackets).then_some('\\').into_iter().chain([c]));
                source = rest;
            }
            None => {
                let (escaped, rest) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
                decoded.extend(["\\", escaped]);
                source = rest;
            }
        }
    }
    decoded + source
}

struct Translation {
    options: Options,
    text: String,
    has_backreference: bool,
    /// The first match that a backtracking engine finds may not be the longest.
    has_choice: bool,
}

impl Translation {
    fn character(&mut self, c: char) {
        let _ = if c.is_ascii_alphanumeric() {
            write!(self.text, "{c}")
        } else {
            write!(self.text, "\\x{{{:x}}}", u32::from(c))
        };
    }

    fn write(&mut self, regex: &posix::Regex) -> Flow {
        use posix::Regex::*;
        match regex {
            Literal(c) => self.character(*c),
            Any => self.text.push('.'),
            Start => self.text.push_str("\\A"),
            End => self.text.push_str("\\z"),
            Escape(c) => self.text.push_str(match c {
                _ if self.options.is_strict => return unsupported(format!("`\\{c}` in a BSD pattern")),
                'w' => "\\w",
                'W' => "\\W",
                's' => "\\s",
                'S' => "\\S",
                'b' => "\\b",
                'B' => "\\B",
                '<' => "\\b{start}",
                '>' => "\\b{end}",
                '`' => "\\A",
                '\'' => "\\z",
                _ => return unsupported(format!("`\\{c}` in a pattern")),
            }),
            Backreference(group) => {
                self.has_backreference = true;
                let _ = write!(self.text, "(?:\\{group})");
            }
            Class(false, items) if matches!(&items[..], [ClassItem::Named(edge)] if edge == "<" || edge == ">") => {
                self.text.push_str(if items[0] == ClassItem::Named("<".into()) { "\\b{start}" } else { "\\b{end}" });
            }
            Class(negated, items) => {
                self.text.push_str(if *negated { "[^" } else { "[" });
                items.iter().try_for_each(|item| self.class_item(item))?;
                self.text.push(']');
            }
            Group(inside) => {
                self.text.push('(');
                self.write(inside)?;
                self.text.push(')');
            }
            Repeat(inside, least, most) => {
                self.has_choice |= matches!(**inside, Group(_) | Repeat(..)) || self.text.contains("){");
                self.text.push_str("(?:");
                self.write(inside)?;
                let _ = write!(self.text, "){{{least},{}}}", most.map(|most| most.to_string()).unwrap_or_default());
            }
            Sequence(items) => items.iter().try_for_each(|item| self.write(item))?,
            Alternatives(branches) => {
                self.has_choice = true;
                for (index, branch) in branches.iter().enumerate() {
                    self.text.push_str(if index > 0 { "|" } else { "" });
                    self.write(branch)?;
                }
            }
        }
        Ok(())
    }

    fn class_item(&mut self, item: &ClassItem) -> Flow {
        match item {
            ClassItem::Range(low, high) => {
                self.character(*low);
                self.text.push('-');
                self.character(*high);
            }
            ClassItem::Named(name) => {
                let unicode = match name.as_str() {
                    "alpha" | "alnum" => "\\p{Alphabetic}",
                    "upper" => "\\p{Uppercase}",
                    "lower" => "\\p{Lowercase}",
                    "print" | "graph" => "\\x{a1}-\\x{10ffff}",
                    "digit" | "xdigit" | "space" | "blank" | "punct" | "cntrl" => "",
                    _ => return unsupported(format!("the class `{name}`")),
                };
                let _ = write!(self.text, "[:{name}:]{}", if self.options.is_ascii { "" } else { unicode });
            }
        }
        Ok(())
    }
}
