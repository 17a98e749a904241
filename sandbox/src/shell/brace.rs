//! Brace expansion.

use respool_grammar::shell::{Operation, Parameter, Part, Word};

use super::{Flow, MAX_FIELDS, Stop, check_value_size, unsupported};

const TOO_MANY: Stop = Stop::Limit("a word expands to more than 100,000 fields");
/// Longer words with braces are code or data, not lists, and would take quadratic time.
const MAX_ATOMS: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Atom<'a> {
    Bare(char),
    Other(&'a Part),
}

/// The words that `word` stands for, or `None` if it has no braces to expand.
pub(super) fn expand(word: &Word, is_zsh: bool) -> Flow<Option<Vec<Word>>> {
    if !word.parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
        return Ok(None);
    }
    let mut atoms = Vec::new();
    for part in &word.parts {
        match part {
            Part::Bare(text) => atoms.extend(text.chars().map(Atom::Bare)),
            part => atoms.push(Atom::Other(part)),
        }
    }
    let has_range = atoms.windows(2).any(|pair| pair == [Atom::Bare('.'); 2]);
    if atoms.len() > MAX_ATOMS || is_zsh && has_range && has_expansion_in_braces(&atoms) {
        return unsupported("this brace expansion");
    }
    let (mut pending, mut words, mut bytes) = (vec![atoms], Vec::new(), 0);
    while let Some(atoms) = pending.pop() {
        match first_expansion(&atoms, &mut bytes)? {
            Some(expanded) => pending.extend(expanded.into_iter().rev()),
            None => words.push(to_word(&atoms)),
        }
        if words.len() + pending.len() > MAX_FIELDS {
            return Err(TOO_MANY);
        }
    }
    Ok(Some(words))
}

/// zsh expands parameters before braces, and bash after.
fn has_expansion_in_braces(atoms: &[Atom]) -> bool {
    let inside = atoms.iter().skip_while(|atom| **atom != Atom::Bare('{')).take_while(|atom| **atom != Atom::Bare('}'));
    inside.into_iter().any(|atom| matches!(atom, Atom::Other(_)))
}

/// Adds the size of the words that it makes to `bytes`.
fn first_expansion<'a>(atoms: &[Atom<'a>], bytes: &mut usize) -> Flow<Option<Vec<Vec<Atom<'a>>>>> {
    for open in (0..atoms.len()).filter(|&at| atoms[at] == Atom::Bare('{')) {
        let (mut depth, mut start, mut choices) = (0, open + 1, Vec::new());
        for at in open + 1..atoms.len() {
            match atoms[at] {
                Atom::Bare('{') => depth += 1,
                Atom::Bare('}') if depth > 0 => depth -= 1,
                Atom::Bare(end @ (',' | '}')) if depth == 0 => {
                    choices.push(atoms[start..at].to_vec());
                    start = at + 1;
                    if end == ',' {
                        continue;
                    }
                    if let [only] = &choices[..] {
                        let Some(items) = sequence(only)? else { break };
                        choices = items.iter().map(|item| item.chars().map(Atom::Bare).collect()).collect();
                    }
                    *bytes += choices.iter().map(|choice| open + choice.len() + atoms.len() - start).sum::<usize>();
                    check_value_size(*bytes)?;
                    return Ok(Some(
                        choices.iter().map(|choice| [&atoms[..open], choice, &atoms[start..]].concat()).collect(),
                    ));
                }
                _ => {}
            }
        }
    }
    Ok(None)
}

/// `1..5`, `01..10..2` or `a..e`
fn sequence(atoms: &[Atom]) -> Flow<Option<Vec<String>>> {
    let text: Option<String> =
        atoms.iter().map(|atom| if let Atom::Bare(c) = atom { Some(*c) } else { None }).collect();
    let text = text.unwrap_or_default();
    let (from, to, step) = match text.split("..").collect::<Vec<_>>()[..] {
        [from, to] => (from, to, 1),
        [from, to, step] if let Ok(step) = step.parse::<i64>() => (from, to, step.unsigned_abs().max(1)),
        _ => return Ok(None),
    };
    let letter = |text: &str| {
        if let [letter] = text.as_bytes() { letter.is_ascii_alphabetic().then_some(i64::from(*letter)) } else { None }
    };
    let numbers = from.parse::<i64>().ok().zip(to.parse::<i64>().ok());
    let Some((first, last)) = numbers.or(letter(from).zip(letter(to))) else { return Ok(None) };
    let count = first.abs_diff(last) / step;
    if count > MAX_FIELDS as u64 {
        return Err(TOO_MANY);
    }
    let is_padded =
        |text: &str| text.trim_start_matches('-').len() > 1 && text.trim_start_matches('-').starts_with('0');
    let width = if is_padded(from) || is_padded(to) { from.len().max(to.len()) } else { 0 };
    check_value_size(count as usize * width)?;
    let item = |index: u64| {
        let value = i128::from(first) + i128::from(index * step) * if first <= last { 1 } else { -1 };
        if numbers.is_some() { format!("{value:0width$}") } else { char::from(value as u8).into() }
    };
    Ok(Some((0..=count).map(item).collect()))
}

fn to_word(atoms: &[Atom]) -> Word {
    let mut parts = Vec::new();
    for atom in atoms {
        match (atom, parts.last_mut()) {
            (Atom::Bare(c), Some(Part::Bare(text))) => text.push(*c),
            // `$name{a,b}` names other variables once the braces are gone.
            (Atom::Bare(c), Some(Part::Parameter(parameter))) if continues_name(parameter, *c) => {
                parameter.name.push(*c)
            }
            (Atom::Bare(c), _) => parts.push(Part::Bare((*c).into())),
            (Atom::Other(part), _) => parts.push((*part).clone()),
        }
    }
    Word { parts }
}

fn continues_name(parameter: &Parameter, c: char) -> bool {
    let is_name = parameter.name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    !parameter.braced && parameter.operation == Operation::Value && is_name && (c.is_ascii_alphanumeric() || c == '_')
}
