//! `getopts`.

use crate::record::Exit;
use crate::shell::{Flow, Shell, Stop, Value, unsupported};
use crate::text::is_known;

/// Holds the place inside a word such as `-abc`. No script can name it.
const PLACE: &str = "getopts place";

pub(super) fn getopts(shell: &mut Shell, arguments: &[String]) -> Flow {
    let [letters, name, given @ ..] = arguments else { return unsupported("this use of `getopts`") };
    let words = if given.is_empty() { shell.state.arguments.clone() } else { given.to_vec() };
    shell.frame.taint.merge(&shell.state.argument_taint.clone());
    let mut number = |name: &str| {
        if shell.state.variables.contains_key(name) { shell.scalar(name).parse::<usize>().ok() } else { Some(1) }
    };
    let (mut index, place) = number("OPTIND").filter(|index| *index > 0).zip(number(PLACE)).ok_or(Stop::Unknown)?;
    let word = words.get(index - 1).map_or("", String::as_str);
    if !is_known(word) || !is_known(letters) || !word.is_ascii() && word.starts_with('-') {
        return Err(Stop::Unknown);
    }
    let Some((letter, rest)) =
        word.get(place..).and_then(|rest| rest.split_at_checked(1)).filter(|_| word.starts_with('-') && word != "--")
    else {
        shell.frame.exit = Exit::Code(1);
        shell.set_variable("OPTIND", (index + usize::from(word == "--")).to_string())?;
        return shell.set_variable(name, "?".into());
    };
    let takes_value = letters.contains(&format!("{letter}:"));
    let value = if rest.is_empty() { words.get(index).cloned() } else { Some(rest.into()) };
    if letter == ":" || !letters.contains(letter) || takes_value && value.is_none() {
        return unsupported("a wrong option given to `getopts`");
    }
    let is_word_done = takes_value || rest.is_empty();
    index += usize::from(is_word_done) + usize::from(takes_value && rest.is_empty());
    match value.filter(|_| takes_value) {
        Some(value) => shell.set_variable("OPTARG", value)?,
        None => shell.variable_mut("OPTARG").value = Value::Unset,
    }
    shell.set_variable(PLACE, if is_word_done { 1 } else { place + 1 }.to_string())?;
    shell.set_variable("OPTIND", index.to_string())?;
    shell.set_variable(name, letter.into())
}
