//! `test` and `[`.

use crate::record::Exit;
use crate::shell::{Flow, Shell};

const BINARY: [&str; 13] = ["=", "==", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot"];

pub(super) fn test(shell: &mut Shell, arguments: &[String]) -> Flow {
    let mut words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if shell.frame.name == "[" && words.pop() != Some("]") {
        return Err(shell.fail(2));
    }
    let exit = (words.len() < 64).then(|| truth(shell, &words)).flatten().map_or(Exit::Unknown, Exit::of);
    if exit == Exit::Unknown && !words.iter().any(|word| word.len() == 2 && word.starts_with('-')) {
        shell.emit_noise(crate::text::Text::unknown());
    }
    shell.frame.exit = shell.unless_doubtful(exit);
    Ok(())
}

/// `None` if the answer is not known, or the words make no test.
fn truth(shell: &mut Shell, words: &[&str]) -> Option<bool> {
    match words {
        [] => Some(false),
        [word] => shell.unary_test("-n", word),
        [left, operator, right] if BINARY.contains(operator) => shell.binary_test(left, operator, right),
        ["!", rest @ ..] if rest.len() <= 3 => truth(shell, rest).map(|truth| !truth),
        [operator, operand] if operator.starts_with('-') => shell.unary_test(operator, operand),
        _ => {
            let mut depth = 0;
            let mut is_outside = |word: &&str| {
                depth += i32::from(*word == "(") - i32::from(*word == ")");
                depth == 0
            };
            let outside: Vec<usize> = (0..words.len()).filter(|&at| is_outside(&words[at])).collect();
            let joiner =
                ["-o", "-a"].iter().find_map(|joiner| outside.iter().find(|&&at| at > 0 && words[at] == *joiner));
            match (joiner, words) {
                (Some(&at), _) => {
                    let deciding = words[at] == "-o";
                    let sides = [truth(shell, &words[..at]), truth(shell, &words[at + 1..])];
                    if sides.contains(&Some(deciding)) { Some(deciding) } else { sides[0].and(sides[1]) }
                }
                (None, ["(", inside @ .., ")"]) => truth(shell, inside),
                (None, ["!", rest @ ..]) => truth(shell, rest).map(|truth| !truth),
                _ => None,
            }
        }
    }
}
