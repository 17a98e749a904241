//! Words to fields: tildes, substitutions, splitting and globs.

use respool_grammar::shell::{Command, CommandKind, List, Operator, Part, RedirectKind, Word};

use super::{Flow, MAX_FIELDS, Shell, Stop, brace, check_value_size};
use crate::commands::escapes::{self, Style};
use crate::doubt::DoubtKind;
use crate::record::Exit;
use crate::text::{Text, UNKNOWN};

/// A stretch of an expanded word.
#[derive(Clone)]
pub(super) enum Segment {
    /// Stands for itself.
    Quoted(String),
    /// Its glob characters are live.
    Bare(String),
    /// The result of an unquoted expansion, to be split into fields.
    Loose(String),
    /// The end of a field, between the elements of an array.
    Boundary,
}

#[derive(Default)]
struct Field {
    text: String,
    /// The same with quoted characters escaped, once it holds a live glob character.
    pattern: Option<String>,
    exists: bool,
}

impl Field {
    fn push(&mut self, text: &str, live: bool) {
        if live && self.pattern.is_none() && text.contains(['*', '?', '[', '(']) {
            self.pattern = Some(escape(&self.text));
        }
        if let Some(pattern) = &mut self.pattern {
            pattern.push_str(&if live { text.into() } else { escape(text) });
        }
        self.text.push_str(text);
        self.exists |= !live || !text.is_empty();
    }
}

pub(super) fn escape(text: &str) -> String {
    text.chars().flat_map(|c| "*?[]()|!^-\\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The file of `$(< file)`.
fn read_shorthand(list: &List) -> Option<&Word> {
    let [chain] = &list.items[..] else { return None };
    let [Command { kind: CommandKind::Simple { words, .. }, redirects }] = &chain.first.commands[..] else {
        return None;
    };
    match &redirects[..] {
        [only]
            if words.is_empty()
                && let RedirectKind::To(Operator::Read, word) = &only.kind =>
        {
            Some(word)
        }
        _ => None,
    }
}

impl Shell<'_> {
    /// Expands words as a command's arguments. `in_shell` if no process is started for the command,
    /// so that in zsh a glob without a match ends the whole script.
    pub fn fields(&mut self, words: &[Word], in_shell: bool) -> Flow<Vec<String>> {
        let may_expand = |byte: u8| matches!(byte, b'*' | b'?' | b'[' | b'(' | b'{' | b'~' | b'=');
        let (mut fields, mut bytes) = (Vec::with_capacity(words.len()), 0);
        for word in words {
            match &word.parts[..] {
                [Part::Declaration(_)] => {}
                [Part::Quoted(text)] => fields.push(text.clone()),
                [Part::Bare(text)] if !text.bytes().any(may_expand) => fields.push(text.clone()),
                [Part::Double(inner)] if let [Part::Quoted(text)] = &inner.parts[..] => fields.push(text.clone()),
                [Part::Bare(text), ..]
                    if !self.is_zsh() && text.split_once("=~").is_some_and(|(name, _)| is_name(name)) =>
                {
                    let (name, value) = text.split_once('=').unwrap_or_default();
                    let value = Word { parts: [&[Part::Bare(value.into())], &word.parts[1..]].concat() };
                    fields.push(format!("{name}={}", self.assigned(&value)?));
                }
                [Part::Bare(text), ..] if self.is_zsh() && text.len() > 1 && text.starts_with('=') => {
                    // Newer clients turn zsh's `=command` expansion off.
                    let has_failed =
                        self.complaints().by("").any(|line| line.ends_with(&format!(" {} not found", &text[1..])));
                    if has_failed || !self.errors_are_recorded() && text.starts_with("==") && !self.choose() {
                        self.fail_in_one_line(1);
                        return Err(Stop::Exit(Exit::Code(1)));
                    }
                    fields.push(if text.starts_with("==") { self.string(word)? } else { UNKNOWN.into() });
                }
                _ => {
                    for word in brace::expand(word, self.is_zsh())?.as_deref().unwrap_or(std::slice::from_ref(word)) {
                        let before = fields.len();
                        self.push_fields(word, in_shell, &mut fields)?;
                        bytes += fields[before..].iter().map(String::len).sum::<usize>();
                        check_value_size(bytes)?;
                    }
                }
            }
        }
        Ok(fields)
    }

    fn push_fields(&mut self, word: &Word, in_shell: bool, fields: &mut Vec<String>) -> Flow {
        let mut segments = Vec::new();
        self.segments(&word.parts, false, &mut segments)?;
        for field in self.split(segments).into_iter().filter(|field| field.exists) {
            let Some(pattern) = field.pattern.filter(|_| !self.state.settings.noglob) else {
                fields.push(field.text);
                continue;
            };
            if self.is_zsh() && pattern.replace("\\(", "").contains('(') {
                let has_failed = |phrase: &str| {
                    self.complaints().by("").any(|line| line.ends_with(&format!("{phrase}: {}", field.text)))
                };
                return match (has_failed("bad pattern"), has_failed("no matches found")) {
                    (false, false) => super::unsupported("a zsh pattern with brackets"),
                    (is_bad, _) => Some(self.fail_in_one_line(1))
                        .filter(|_| !is_bad && !in_shell)
                        .map_or(Err(Stop::Exit(Exit::Code(1))), Err),
                };
            }
            match self.glob(&pattern) {
                Some(matches) if !matches.is_empty() || self.state.settings.nullglob => fields.extend(matches),
                Some(_) if self.is_zsh() => {
                    let failure = self.fail_in_one_line(1);
                    return Err(if in_shell { Stop::Exit(Exit::Code(1)) } else { failure });
                }
                _ => fields.push(field.text),
            }
        }
        if fields.len() > MAX_FIELDS { Err(Stop::Limit("a word expands to more than 100,000 fields")) } else { Ok(()) }
    }

    fn split(&mut self, segments: Vec<Segment>) -> Vec<Field> {
        let (mut fields, mut field) = (Vec::new(), Field::default());
        for segment in segments {
            match segment {
                Segment::Quoted(text) => field.push(&text, false),
                Segment::Bare(text) => field.push(&text, true),
                Segment::Boundary => fields.push(std::mem::take(&mut field)),
                Segment::Loose(text) => {
                    let separators = self.separators();
                    // Splitting is far slower than copying.
                    self.steps += text.len() >> 10;
                    let mut after_blank = false;
                    for c in text.chars() {
                        if !separators.contains(c) {
                            field.push(c.encode_utf8(&mut [0; 4]), !self.is_zsh() && c != '\\' && c != '(');
                            after_blank = false;
                        } else if c.is_ascii_whitespace() {
                            after_blank |= field.exists;
                            fields.extend(field.exists.then(|| std::mem::take(&mut field)));
                        } else if !std::mem::take(&mut after_blank) {
                            fields.push(Field { exists: true, ..std::mem::take(&mut field) });
                        }
                    }
                }
            }
        }
        fields.push(field);
        fields
    }

    /// `$IFS`
    pub fn separators(&mut self) -> String {
        self.lookup("IFS", true).elements().pop().unwrap_or_else(|| " \t\n".into())
    }

    pub(super) fn joined(&mut self, word: &Word, quoted: impl Fn(&str) -> String) -> Flow<String> {
        let mut segments = Vec::new();
        self.segments(&word.parts, false, &mut segments)?;
        let text = |segment| match segment {
            Segment::Quoted(text) => quoted(&text),
            Segment::Bare(text) | Segment::Loose(text) => text,
            Segment::Boundary => " ".into(),
        };
        Ok(segments.into_iter().map(text).collect())
    }

    /// Expands a word to one string, without splitting or globbing.
    pub fn string(&mut self, word: &Word) -> Flow<String> {
        self.joined(word, str::to_owned)
    }

    /// Expands the right side of an assignment, where a tilde also counts after a colon.
    pub(super) fn assigned(&mut self, word: &Word) -> Flow<String> {
        if self.is_zsh()
            && matches!(word.parts.first(), Some(Part::Bare(text)) if text.len() > 1 && text.starts_with('='))
        {
            return Ok(UNKNOWN.into());
        }
        let text = self.string(word)?;
        let has_tilde = word.parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains(":~/")));
        if !has_tilde {
            return Ok(text);
        }
        let home = format!(":{}/", self.scalar("HOME"));
        check_value_size(text.matches(":~/").count().saturating_mul(home.len()))?;
        Ok(text.replace(":~/", &home))
    }

    /// Expands a word to a shell pattern.
    pub fn pattern(&mut self, word: &Word) -> Flow<String> {
        self.joined(word, escape)
    }

    pub(super) fn segments(&mut self, parts: &[Part], quoted: bool, segments: &mut Vec<Segment>) -> Flow {
        let result = |text| if quoted { Segment::Quoted(text) } else { Segment::Loose(text) };
        // How much of the next part zsh has read as a subscript or as modifiers.
        let (mut consumed, mut next) = (0, 0);
        while let Some(part) = parts.get(next) {
            let index = next;
            next += 1;
            let skip = std::mem::take(&mut consumed);
            match part {
                Part::Bare(text) if index == 0 && text.starts_with('~') => self.tilde(text, parts.len() == 1, segments),
                Part::Bare(text)
                    if self.is_zsh() && ["$=", "$~", "$^", "$+"].iter().any(|form| text.contains(form)) =>
                {
                    return Err(Stop::Unknown);
                }
                Part::Bare(text) => segments.push(Segment::Bare(text[skip..].into())),
                Part::Quoted(text) => segments.push(Segment::Quoted(text[skip..].into())),
                Part::Escaped(raw) => {
                    let text = Text::known(escapes::decode(raw, Style::Quote).0).to_value();
                    segments.push(Segment::Quoted(text.split('\0').next().unwrap_or_default().into()));
                }
                Part::Double(word) if word.parts.is_empty() => segments.push(Segment::Quoted(String::new())),
                Part::Double(word) => self.segments(&word.parts, true, segments)?,
                Part::Parameter(parameter) => {
                    let text_at = |at: usize| match parts.get(at) {
                        Some(Part::Bare(text)) => text,
                        Some(Part::Quoted(text)) if quoted => text,
                        _ => "",
                    };
                    // In zsh's `$name[$key]`, the subscript runs on through later parts.
                    let opens = self.is_zsh() && !parameter.braced && text_at(next).starts_with('[');
                    let last = (next..parts.len()).take_while(|_| opens).find(|at| text_at(*at).contains(']'));
                    consumed = match last.filter(|last| *last > next) {
                        None => self.parameter(parameter, text_at(next), quoted, segments)?,
                        Some(last) => {
                            let start = self.string(&Word { parts: parts[next..last].into() })?;
                            next = last;
                            let taken =
                                self.parameter(parameter, &[&start, text_at(last)].concat(), quoted, segments)?;
                            taken.checked_sub(start.len()).ok_or(Stop::Unknown)?
                        }
                    };
                }
                Part::Command(list) => {
                    let text = match read_shorthand(list) {
                        Some(name) => self.string(name).map(|name| self.open(&name).unwrap_or_default().text)?,
                        None => self.capture(list)?,
                    };
                    self.frame.taint.merge(&text.resolved().taint);
                    let value = text.to_value().trim_end_matches('\n').replace('\0', "");
                    // A turn for unlisted files prints nothing, but a name that it works out stands for theirs.
                    let tentative = self.sandbox.vfs.tentative.as_ref().map(|doubt| doubt.kind());
                    let is_unlisted = value.is_empty() && tentative == Some(crate::DoubtKind::Unlisted);
                    segments.push(result(if is_unlisted { crate::text::UNLISTED.into() } else { value }));
                }
                Part::Arithmetic(word) => {
                    let source = self.string(word)?;
                    segments.push(result(self.calculate(&source)?));
                }
                Part::ProcessOutput(list) => {
                    let (name, text) = (format!("/dev/fd/{}", 63 + self.devices.len()), self.capture(list)?);
                    self.frame.taint.merge(&text.taint);
                    self.devices.insert(name.clone(), text);
                    segments.push(Segment::Quoted(name));
                }
                Part::ProcessInput(list) => {
                    let input = super::Stream::source(super::Chunk::new(Text::unknown()));
                    let note = "it was written through `>(…)`, which is not supported";
                    self.with_stream(0, input, |shell| {
                        shell.tentatively(DoubtKind::Unsure, note, |shell| shell.list(list))
                    })?;
                    segments.push(Segment::Quoted("/dev/null".into()));
                }
                Part::Declaration(_) => {}
            }
        }
        let length = |segment: &Segment| match segment {
            Segment::Quoted(text) | Segment::Bare(text) | Segment::Loose(text) => text.len(),
            Segment::Boundary => 1,
        };
        let length: usize = segments.iter().map(length).sum();
        check_value_size(length)?;
        self.spend(length >> 14)
    }

    fn tilde(&mut self, text: &str, is_whole_word: bool, segments: &mut Vec<Segment>) {
        let (user, rest) = text[1..].split_at(text[1..].find('/').unwrap_or(text.len() - 1));
        let folder = match user {
            _ if rest.is_empty() && !is_whole_word => None,
            "" => Some(self.scalar("HOME")),
            "+" => Some(self.scalar("PWD")),
            "-" => Some(self.scalar("OLDPWD")),
            _ => user.starts_with(char::is_alphabetic).then(|| UNKNOWN.into()),
        };
        match folder {
            Some(folder) => segments.extend([Segment::Quoted(folder), Segment::Bare(rest.into())]),
            None => segments.push(Segment::Bare(text.into())),
        }
    }
}
