//! `tr`, on bytes.

use super::Options;
use super::escapes::{self, Style};
use crate::shell::{Flow, Pattern, Shell, Stop, unsupported};

fn set(mut text: &str) -> Flow<Vec<u8>> {
    if !text.is_ascii() || text.contains("[=") || text.contains("*]") {
        return unsupported("this set");
    }
    let one = |text: &mut &str| {
        let mut bytes = Vec::new();
        *text = match text.strip_prefix('\\') {
            Some(rest) if rest.starts_with(|c| "abfnrtv01234567".contains(c)) => {
                escapes::one(rest, Style::Format, &mut bytes)
            }
            rest => {
                let rest = rest.filter(|rest| !rest.is_empty()).unwrap_or(text);
                bytes.extend(rest.bytes().next());
                rest.get(1..).unwrap_or_default()
            }
        };
        bytes.pop().unwrap_or_default()
    };
    let mut members = Vec::new();
    while !text.is_empty() {
        if let Some((name, rest)) = text.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            let class = Pattern::new(&format!("[[:{name}:]]")).ok_or(Stop::Unknown)?;
            members.extend((0..128u8).filter(|&byte| class.matches(char::from(byte).encode_utf8(&mut [0; 4]))));
            text = rest;
            continue;
        }
        let low = one(&mut text);
        let mut high = low;
        if let Some(rest) = text.strip_prefix('-').filter(|rest| !rest.is_empty()) {
            text = rest;
            high = one(&mut text);
        }
        if high < low {
            return unsupported("a backward range");
        }
        members.extend(low..=high);
    }
    Ok(members)
}

pub(super) fn tr(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "d|delete s|squeeze-repeats c|C|complement")?;
    let mut sets = options.operands.iter().map(|text| set(text)).collect::<Flow<Vec<_>>>()?;
    if let Some(first) = sets.first_mut().filter(|_| options.has("c")) {
        *first = (0..=255).filter(|byte| !first.contains(byte)).collect();
    }
    let mut table: [Option<u8>; 256] = std::array::from_fn(|byte| Some(byte as u8));
    match (&sets[..], options.has("d"), options.has("s")) {
        ([deleted], true, false) | ([deleted, _], true, true) => {
            deleted.iter().for_each(|&byte| table[usize::from(byte)] = None)
        }
        ([from, to], false, _) if !to.is_empty() => {
            for (at, &byte) in from.iter().enumerate() {
                table[usize::from(byte)] = to.get(at).or(to.last()).copied();
            }
        }
        ([_], false, true) => {}
        _ => return Err(shell.fail(1)),
    }
    let input = shell.drain(0).text.bytes().ok_or(Stop::Unknown)?;
    if shell.is_bsd() && !input.is_ascii() && (options.has("c") || arguments.iter().any(|set| set.contains("[:"))) {
        return unsupported("BSD `tr` on text outside ASCII");
    }
    let mut output: Vec<u8> = input.iter().filter_map(|&byte| table[usize::from(byte)]).collect();
    if let Some(squeezed) = sets.last().filter(|_| options.has("s")) {
        output.dedup_by(|byte, previous| byte == previous && squeezed.contains(byte));
    }
    shell.print(output)
}
