//! sed scripts, GNU and BSD.

use nom::Parser as _;
use nom::bytes::complete::{take_till, take_while};
use nom::character::complete::{anychar, char, one_of, space0, u64 as number};
use nom::combinator::opt;
use nom::sequence::preceded;

use crate::Error;
use crate::error::{Parsed, fail, finish};

/// Whose sed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flavor {
    /// Linux and Git Bash.
    Gnu,
    /// macOS.
    Bsd,
}

/// One command with its addresses. Blocks are flattened: see [`Action::Block`].
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The first address.
    pub from: Option<Address>,
    /// The end of a range.
    pub to: Option<Address>,
    /// `!`
    pub negated: bool,
    /// What to do on a line that is selected.
    pub action: Action,
}

/// Which lines a command applies to.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    /// `N`
    Line(u64),
    /// `first~step`
    Step(u64, u64),
    /// `$`
    Last,
    /// `/regex/`
    Match(Pattern),
    /// `+N`, at the end of a range.
    Following(u64),
}

/// A regular expression as written, with its delimiter unescaped. An empty one stands for the last one used.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// For [`crate::regex::parse`].
    pub source: String,
    /// The `I` flag.
    pub ignore_case: bool,
}

/// What a command does.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// `{`, with the index of the first instruction after its `}`.
    Block(usize),
    /// `:label`
    Label(String),
    /// `b`, `t` or `T`, and the label. An empty label is the end of the script.
    Branch(char, String),
    /// `a`, `i` or `c`, and the text with its final newline.
    Text(char, String),
    /// `r` or `w`, and the file.
    File(char, String),
    /// `q` or `Q`, and the exit status.
    Quit(char, u64),
    /// `s`
    Substitute(Substitution),
    /// `y`
    Transliterate(Vec<(char, char)>),
    /// One of `=dDgGhHnNpPxz`.
    Plain(char),
}

/// The `s` command.
#[derive(Clone, Debug, PartialEq)]
pub struct Substitution {
    /// What to find.
    pub pattern: Pattern,
    /// What to put there.
    pub replacement: Vec<Replacement>,
    /// Which match is the first to be replaced, from 1.
    pub occurrence: u64,
    /// The `g` flag.
    pub global: bool,
    /// The `p` flag.
    pub print: bool,
}

/// A piece of a replacement.
#[derive(Clone, Debug, PartialEq)]
pub enum Replacement {
    /// Plain text.
    Text(String),
    /// `\N`, with `&` as group 0.
    Group(usize),
    /// One of GNU's `\U`, `\L`, `\u`, `\l` and `\E`.
    Case(char),
}

/// Parses a script. Several `-e` scripts are one script, joined by newlines.
pub fn parse(source: &str, flavor: Flavor) -> Result<Vec<Instruction>, Error> {
    finish(source, script(source, flavor))
}

fn script(mut input: &str, flavor: Flavor) -> Parsed<'_, Vec<Instruction>> {
    let mut program: Vec<Instruction> = Vec::new();
    let mut open_blocks = Vec::new();
    loop {
        input = input.trim_start_matches([' ', '\t', '\n', ';']);
        if input.is_empty() {
            return if open_blocks.is_empty() { Ok((input, program)) } else { fail(input, "expected `}`") };
        }
        if input.starts_with('#') {
            input = rest_of_line(input)?.0;
        } else if let Some(rest) = input.strip_prefix('}') {
            let end = program.len();
            let Some(block): Option<&mut Instruction> = open_blocks.pop().and_then(|at| program.get_mut(at)) else {
                return fail(input, "unexpected `}`");
            };
            block.action = Action::Block(end);
            input = rest;
        } else {
            let (rest, instruction) = instruction(input, flavor)?;
            input = space0(rest)?.0;
            if matches!(instruction.action, Action::Block(_)) {
                open_blocks.push(program.len());
            } else if input.starts_with(|c| !"\n;}#".contains(c)) {
                return fail(input, "extra characters after the command");
            }
            program.push(instruction);
        }
    }
}

fn rest_of_line(input: &str) -> Parsed<'_, &str> {
    preceded(space0, take_till(|c| c == '\n')).parse(input)
}

fn instruction(input: &str, flavor: Flavor) -> Parsed<'_, Instruction> {
    let (rest, from) = address(input, flavor)?;
    let (rest, to) = match opt((space0, char(','), space0)).parse(rest)? {
        (rest, Some(_)) => match address(rest, flavor)? {
            (rest, Some(to)) if from.is_some() => (rest, Some(to)),
            _ => return fail(rest, "expected an address"),
        },
        (rest, None) => (rest, None),
    };
    let zero = from == Some(Address::Line(0)) && !(flavor == Flavor::Gnu && matches!(to, Some(Address::Match(_))));
    if zero || matches!(from, Some(Address::Following(_))) {
        return fail(input, "a range cannot start here");
    }
    let (rest, marks) = take_while(|c| " \t!".contains(c)).parse(rest)?;
    let (rest, action) = action(rest, flavor)?;
    if to.is_some() && matches!(action, Action::Quit(..)) || from.is_some() && matches!(action, Action::Label(_)) {
        return fail(input, "too many addresses for this command");
    }
    Ok((rest, Instruction { from, to, negated: marks.contains('!'), action }))
}

fn address(input: &str, flavor: Flavor) -> Parsed<'_, Option<Address>> {
    if let (rest, Some((first, step))) = opt((number, opt(preceded(char('~'), number)))).parse(input)? {
        if step.is_some() && flavor == Flavor::Bsd {
            return fail(input, "BSD sed has no `~`");
        }
        return Ok((rest, Some(step.map_or(Address::Line(first), |step| Address::Step(first, step)))));
    }
    let (rest, delimiter) = match opt(one_of("$+/\\")).parse(input)? {
        (_, None) => return Ok((input, None)),
        (rest, Some('$')) => return Ok((rest, Some(Address::Last))),
        (rest, Some('+')) => return number(rest).map(|(rest, count)| (rest, Some(Address::Following(count)))),
        (rest, Some('/')) => (rest, '/'),
        (rest, Some(_)) => anychar(rest)?,
    };
    let (rest, source) = regex(rest, delimiter)?;
    let (rest, flag) = opt(char('I')).parse(rest)?;
    Ok((rest, Some(Address::Match(Pattern { source, ignore_case: flag.is_some() }))))
}

fn action(input: &str, flavor: Flavor) -> Parsed<'_, Action> {
    let gnu = flavor == Flavor::Gnu;
    let (rest, letter) = anychar(input)?;
    let label = || {
        // Only GNU lets another command or a `}` follow a label on its line.
        let end = rest.find(|c| c == '\n' || gnu && (c == ';' || c == '}' && letter != ':')).unwrap_or(rest.len());
        (&rest[end..], rest[..end].trim().to_owned())
    };
    Ok(match letter {
        'T' | 'Q' | 'z' if !gnu => return fail(input, "BSD sed lacks this command"),
        '{' => (rest, Action::Block(0)),
        ':' => (label().0, Action::Label(label().1)),
        'b' | 't' | 'T' => (label().0, Action::Branch(letter, label().1)),
        'a' | 'i' | 'c' => text(rest, flavor).map(|(rest, text)| (rest, Action::Text(letter, text)))?,
        'r' | 'w' => rest_of_line(rest).map(|(rest, name)| (rest, Action::File(letter, name.into())))?,
        'q' | 'Q' => preceded(space0, opt(number)).map(|code| Action::Quit(letter, code.unwrap_or(0))).parse(rest)?,
        's' => substitution(rest, flavor)?,
        'y' => transliteration(rest, flavor)?,
        '=' | 'd' | 'D' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P' | 'x' | 'z' => (rest, Action::Plain(letter)),
        _ => return fail(input, "an unknown command"),
    })
}

/// The character that an escape such as `\n` or `\x41` stands for, given the text after the backslash.
pub fn escape(input: &str, flavor: Flavor) -> Option<(&str, char)> {
    let mut chars = input.chars();
    let (radix, most) = match (chars.next()?, flavor) {
        ('n', _) => return Some((chars.as_str(), '\n')),
        ('t', _) => return Some((chars.as_str(), '\t')),
        ('r', _) => return Some((chars.as_str(), '\r')),
        ('a', Flavor::Gnu) => return Some((chars.as_str(), '\x07')),
        ('f', Flavor::Gnu) => return Some((chars.as_str(), '\x0c')),
        ('v', Flavor::Gnu) => return Some((chars.as_str(), '\x0b')),
        ('x', _) => (16, 2),
        ('o', Flavor::Gnu) => (8, 3),
        ('d', Flavor::Gnu) => (10, 3),
        _ => return None,
    };
    let length = chars.clone().take(most).take_while(|c| c.is_digit(radix)).count();
    let (digits, rest) = chars.as_str().split_at(length);
    Some((rest, char::from(u8::from_str_radix(digits, radix).ok()?)))
}

/// One character, or what its escape stands for, and whether it had a backslash that means nothing else.
fn character(input: &str, flavor: Flavor) -> Parsed<'_, (char, bool)> {
    let Some(escaped) = input.strip_prefix('\\') else { return anychar(input).map(|(rest, c)| (rest, (c, false))) };
    match escape(escaped, flavor) {
        Some((rest, c)) if c.is_ascii() => Ok((rest, (c, false))),
        Some(_) => fail(input, "escapes for bytes outside ASCII are not supported"),
        None => anychar(escaped).map(|(rest, c)| (rest, (c, true))),
    }
}

fn text(input: &str, flavor: Flavor) -> Parsed<'_, String> {
    let input = space0(input)?.0;
    let mut rest = match (input.strip_prefix("\\\n"), flavor) {
        (Some(""), Flavor::Gnu) => return Ok(("", String::new())),
        (Some(rest), _) => rest,
        (None, Flavor::Bsd) => return fail(input, "BSD sed needs a backslash and a newline here"),
        (None, _) if input == "\\" => return Ok(("", String::new())),
        (None, _) if input.is_empty() || input.starts_with('\n') => return fail(input, "expected text"),
        (None, _) => input.strip_prefix('\\').unwrap_or(input),
    };
    let mut text = String::new();
    while !rest.is_empty() && !rest.starts_with('\n') && rest != "\\" {
        let (after, c) = match flavor {
            Flavor::Gnu => character(rest, flavor).map(|(after, (c, _))| (after, c))?,
            Flavor::Bsd => preceded(opt(char('\\')), anychar).parse(rest)?,
        };
        text.push(c);
        rest = after;
    }
    // BSD sed ends the text with a newline only if the script has one there.
    if flavor == Flavor::Gnu || rest.starts_with('\n') {
        text.push('\n');
    }
    Ok((rest.strip_prefix('\\').unwrap_or(rest), text))
}

fn regex(start: &str, delimiter: char) -> Parsed<'_, String> {
    let (mut input, mut source) = (start, String::new());
    loop {
        let mut chars = input.chars();
        let rest = match (chars.next(), chars.clone().next()) {
            (Some(c), _) if c == delimiter => return Ok((chars.as_str(), source)),
            (None | Some('\n'), _) => return fail(start, "this pattern is never closed"),
            (Some('\\'), Some(next)) => {
                chars.next();
                if next == delimiter || next == '\n' {
                    input = &input[1..];
                }
                chars.as_str()
            }
            (Some('['), _) => crate::regex::class(chars.as_str(), &['^'])?.0,
            _ => chars.as_str(),
        };
        source.push_str(&input[..input.len() - rest.len()]);
        input = rest;
    }
}

/// The characters up to the delimiter, each with whether it is special: a bare `&`, or escaped to no other effect.
fn operand(mut input: &str, delimiter: char, flavor: Flavor) -> Parsed<'_, Vec<(char, bool)>> {
    let mut found = Vec::new();
    loop {
        if let Some(rest) = input.strip_prefix(delimiter) {
            return Ok((rest, found));
        }
        if input.is_empty() || input.starts_with('\n') {
            return fail(input, "this command is never closed");
        }
        let (rest, (c, escaped)) = character(input, flavor)?;
        found.push((c, if c == '&' { input.starts_with('&') } else { escaped && c != delimiter }));
        input = rest;
    }
}

fn substitution(input: &str, flavor: Flavor) -> Parsed<'_, Action> {
    let (rest, delimiter) = anychar(input)?;
    let (rest, source) = regex(rest, delimiter)?;
    let (mut rest, characters) = operand(rest, delimiter, flavor)?;
    let mut replacement = Vec::new();
    for character in characters {
        match (character, replacement.last_mut()) {
            (('&', true), _) => replacement.push(Replacement::Group(0)),
            ((digit @ '0'..='9', true), _) => replacement.push(Replacement::Group(digit as usize - '0' as usize)),
            ((c @ ('U' | 'L' | 'u' | 'l' | 'E'), true), _) if flavor == Flavor::Gnu => {
                replacement.push(Replacement::Case(c))
            }
            (('c', true), _) => return fail(input, "`\\c` is not supported"),
            ((c, _), Some(Replacement::Text(text))) => text.push(c),
            ((c, _), _) => replacement.push(Replacement::Text(c.into())),
        }
    }
    let pattern = Pattern { source, ignore_case: false };
    let mut command = Substitution { pattern, replacement, occurrence: 1, global: false, print: false };
    loop {
        rest = match (opt(number).parse(rest)?, opt(one_of("gpiI")).parse(rest)?) {
            ((after, Some(occurrence @ 1..)), _) => {
                command.occurrence = occurrence;
                after
            }
            (_, (after, Some(flag))) => {
                *match flag {
                    'g' => &mut command.global,
                    'p' => &mut command.print,
                    _ => &mut command.pattern.ignore_case,
                } = true;
                after
            }
            _ => return Ok((rest, Action::Substitute(command))),
        };
    }
}

fn transliteration(input: &str, flavor: Flavor) -> Parsed<'_, Action> {
    let (rest, delimiter) = anychar(input)?;
    let (rest, from) = operand(rest, delimiter, flavor)?;
    let (rest, to) = operand(rest, delimiter, flavor)?;
    if from.len() != to.len() {
        return fail(input, "the two sides of `y` differ in length");
    }
    Ok((rest, Action::Transliterate(from.iter().zip(&to).map(|(from, to)| (from.0, to.0)).collect())))
}
