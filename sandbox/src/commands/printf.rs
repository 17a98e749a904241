//! `echo`, zsh's `print`, and `printf`.

use super::Options;
use super::escapes::{self, Style};
use crate::doubt::DoubtKind;
use crate::record::Dialect;
use crate::shell::{Flow, Shell, Stop, check_output_size, unsupported};
use crate::text::{Text, UNKNOWN, is_known};

const MAX_WIDTH: usize = 1 << 20;

fn print_line(shell: &mut Shell, text: String, decodes: bool, newline: bool) -> Flow {
    let (mut bytes, stopped) = if decodes { escapes::decode(&text, Style::Echo) } else { (text.into_bytes(), false) };
    bytes.extend((newline && !stopped).then_some(b'\n'));
    shell.print(bytes)
}

pub(super) fn echo(shell: &mut Shell, mut arguments: &[String]) -> Flow {
    let (mut decodes, mut newline) = (shell.state.dialect != Dialect::Bash, true);
    let (is_guessed, given) =
        (shell.command.machine.is_dialect_guessed && !is_known(&shell.state.script_name), arguments.len());
    let is_posix = shell.state.dialect == Dialect::Posix;
    while let Some(letters) = arguments.first().and_then(|first| first.strip_prefix('-')) {
        if !letters.chars().all(|c| "neE".contains(c)) || letters.is_empty() && !shell.is_zsh() {
            break;
        }
        if is_posix && (letters != "n" || shell.is_bsd()) {
            shell.taint(DoubtKind::Unsure, "what `echo` does with options depends on which shell `sh` is");
        }
        newline &= !letters.contains('n');
        decodes = letters.chars().rfind(|c| *c != 'n').map_or(decodes, |last| last == 'e');
        arguments = &arguments[1..];
        if letters.is_empty() {
            break;
        }
    }
    let text = arguments.join(" ");
    if is_posix && text.contains('\\') && !shell.is_bsd() {
        shell.taint(DoubtKind::Unsure, "what `echo` does with backslashes depends on which shell `sh` is");
    }
    if is_guessed && given == arguments.len() && escapes::decode(&text, Style::Echo).0 != text.as_bytes() {
        shell
            .taint(DoubtKind::Unsure, "what `echo` does with backslashes depends on the shell, which is not on record");
    }
    print_line(shell, text, decodes, newline)
}

pub(super) fn print(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "r n l")?;
    let text = options.operands.join(if options.has("l") { "\n" } else { " " });
    let is_plain = |escape: &str| escape.starts_with(['n', 't', 'r', 'e']);
    if !shell.is_zsh()
        || text.starts_with('-') && !arguments.contains(&"--".into())
        || !options.has("r") && !text.split('\\').skip(1).all(is_plain)
    {
        return unsupported("this use of `print`");
    }
    print_line(shell, text, !options.has("r"), !options.has("n"))
}

pub(super) fn printf(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "v=")?;
    let Some((format, values)) = options.operands.split_first() else { return Err(shell.fail(2)) };
    let result = if is_known(format) { format_all(format, values, shell.is_zsh()) } else { Err(Stop::Unknown) };
    match options.value("v") {
        Some(name) => shell.set_variable(name, result.map_or(UNKNOWN.into(), |bytes| Text::known(bytes).to_value())),
        None => shell.print(result?),
    }
}

/// Uses the format again and again until the values run out.
pub(super) fn format_all(format: &str, values: &[String], is_zsh: bool) -> Flow<Vec<u8>> {
    let (mut output, mut values) = (Vec::new(), values.iter());
    loop {
        let (left, mut rest) = (values.len(), format);
        while let Some(at) = rest.find(['%', '\\']) {
            output.extend_from_slice(&rest.as_bytes()[..at]);
            rest = match rest.split_at(at + 1) {
                (before, after) if before.ends_with('\\') && is_zsh && after.starts_with(['"', '\'', '?', 'c']) => {
                    return unsupported("this escape in zsh");
                }
                (before, after) if before.ends_with('\\') => escapes::one(after, Style::Format, &mut output),
                (_, after) if after.starts_with('%') => {
                    output.push(b'%');
                    &after[1..]
                }
                (_, after) => {
                    let mut next = || values.next().map_or("", String::as_str);
                    let (conversion, after) = Conversion::parse(after, &mut next)?;
                    if conversion.write(next(), is_zsh, &mut output)? {
                        return Ok(output);
                    }
                    after
                }
            };
            check_output_size(output.len())?;
        }
        output.extend_from_slice(rest.as_bytes());
        if values.len() == 0 || values.len() == left {
            return Ok(output);
        }
    }
}

struct Conversion {
    flags: String,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

fn integer(text: &str, is_zsh: bool) -> Flow<i64> {
    let text = text.trim_start();
    let (sign, digits) =
        text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |digits| (-1, digits));
    let parsed = match digits.as_bytes() {
        [] => Some(0),
        [b'\'' | b'"', ..] => digits.chars().nth(1).map(|c| u32::from(c).into()),
        [b'0', b'x' | b'X', ..] => i64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', ..] if !is_zsh => i64::from_str_radix(digits, 8).ok(),
        _ => digits.parse().ok(),
    };
    parsed.map_or_else(|| unsupported(format!("`{text}` as a number")), |value: i64| Ok(value.wrapping_mul(sign)))
}

fn exponential(value: f64, precision: usize) -> String {
    let text = format!("{value:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

/// C's `%g`.
pub(crate) fn general_float(value: f64, precision: usize) -> String {
    let precision = precision.max(1);
    let scientific = exponential(value, precision - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let trim = |digits: &str| {
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
    };
    match exponent.parse::<isize>().unwrap_or(0) {
        power if power < -4 || power >= precision as isize => format!("{}e{exponent}", trim(mantissa)),
        power => trim(&format!("{value:.*}", (precision as isize - 1 - power) as usize)),
    }
}

impl Conversion {
    fn parse<'a, 'v>(text: &'a str, next: &mut impl FnMut() -> &'v str) -> Flow<(Conversion, &'a str)> {
        let mut amount = |text: &'a str| -> Flow<(i64, &'a str)> {
            if let Some(rest) = text.strip_prefix('*') {
                return Ok((integer(next(), false)?, rest));
            }
            let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
            Ok((integer(&text[..text.len() - rest.len()], true)?, rest))
        };
        let rest = text.trim_start_matches(['-', '+', ' ', '#', '0']);
        let mut flags = text[..text.len() - rest.len()].to_owned();
        let (width, mut rest) = amount(rest)?;
        flags.extend((width < 0).then_some('-'));
        let mut precision = None;
        if let Some(after) = rest.strip_prefix('.') {
            let (digits, after) = amount(after)?;
            (precision, rest) = (usize::try_from(digits).ok(), after);
        }
        let width = usize::try_from(width.unsigned_abs()).unwrap_or(usize::MAX);
        let mut chars = rest.trim_start_matches(['l', 'h']).chars();
        match chars.next() {
            Some(letter) if width <= MAX_WIDTH && precision.unwrap_or(0) <= 4096 => {
                Ok((Conversion { flags, width, precision, letter }, chars.as_str()))
            }
            Some(_) => unsupported(format!("a width of more than {MAX_WIDTH} or a precision of more than 4096")),
            None => unsupported("this format"),
        }
    }

    /// True if `\c` has ended the output.
    fn write(&self, value: &str, is_zsh: bool, output: &mut Vec<u8>) -> Flow<bool> {
        if !is_known(value) {
            let is_plain = self.letter == 's' && self.width == 0 && self.precision.is_none();
            output.extend_from_slice(if is_plain { value.into() } else { UNKNOWN.to_string() }.as_bytes());
            return Ok(false);
        }
        let is_safe = |c: char| c.is_alphanumeric() || "_-./:@%+=".contains(c);
        let (mut body, stopped) = match self.letter {
            's' => (value.into(), false),
            'b' => escapes::decode(value, if is_zsh { Style::Echo } else { Style::Argument }),
            'c' if !value.is_empty() => (value.as_bytes()[..1].into(), false),
            'q' if value.is_empty() => ("''".into(), false),
            'q' if value.chars().all(|c| is_safe(c) && c != '=' || " '\"$&;|<>()*?[]\\".contains(c)) => (
                value
                    .chars()
                    .flat_map(|c| (!is_safe(c)).then_some('\\').into_iter().chain([c]))
                    .collect::<String>()
                    .into(),
                false,
            ),
            _ => (self.number(value, is_zsh)?.into_bytes(), false),
        };
        // zsh counts characters where bash counts bytes.
        let text = str::from_utf8(&body).ok().filter(|_| is_zsh);
        let mut length = text.map_or(body.len(), |text| text.chars().count());
        if let Some(most) = self.precision.filter(|most| "sbq".contains(self.letter) && *most < length) {
            let end = text.and_then(|text| text.char_indices().nth(most)).map_or(most, |(at, _)| at);
            body.truncate(end);
            length = most;
        }
        let padding = vec![b' '; self.width.saturating_sub(length)];
        output.extend(if self.flags.contains('-') { [body, padding] } else { [padding, body] }.concat());
        Ok(stopped)
    }

    fn number(&self, value: &str, is_zsh: bool) -> Flow<String> {
        let is_float = "fFegG".contains(self.letter);
        let (negative, mut prefix, digits) = if is_float {
            let number = if value.is_empty() {
                Some(0.0)
            } else {
                value.trim().parse::<f64>().ok().filter(|number| number.is_finite())
            };
            let Some(number) = number.filter(|_| !self.flags.contains('#')) else { return unsupported("this number") };
            let precision = self.precision.unwrap_or(6);
            let show = |number: f64| match self.letter {
                'e' => exponential(number, precision),
                'g' | 'G' => general_float(number, precision),
                _ => format!("{number:.precision$}"),
            };
            // bash works in long doubles, so a value that lies close to a tie may round the other way there.
            let size = number.abs();
            let is_exact = (size * 1024.0).fract() == 0.0 && size < 1e12;
            if !is_zsh && !is_exact && show(size.next_down()) != show(size.next_up()) {
                return unsupported("rounding this close to a tie");
            }
            (number.is_sign_negative(), String::new(), show(size))
        } else {
            let number = integer(value, is_zsh)?;
            let (prefix, digits) = match self.letter {
                'd' | 'i' => ("", number.unsigned_abs().to_string()),
                'u' => ("", (number as u64).to_string()),
                'x' => ("0x", format!("{number:x}")),
                'X' => ("0X", format!("{number:X}")),
                'o' => ("0", format!("{number:o}")),
                letter => return unsupported(format!("`%{letter}`")),
            };
            let prefix = if self.flags.contains('#') && number != 0 { prefix } else { "" };
            (
                number < 0 && "di".contains(self.letter),
                prefix.into(),
                format!("{digits:0>0$}", self.precision.unwrap_or(0)),
            )
        };
        let signs = ['+', ' ']
            .into_iter()
            .filter(|sign| self.flags.contains(*sign) && (is_float || "di".contains(self.letter)));
        if let Some(sign) = negative.then_some('-').into_iter().chain(signs).next() {
            prefix.insert(0, sign);
        }
        let pads = self.flags.contains('0') && !self.flags.contains('-') && (is_float || self.precision.is_none());
        let zeros = if pads { self.width.saturating_sub(prefix.len() + digits.len()) } else { 0 };
        Ok(prefix + &"0".repeat(zeros) + &digits)
    }
}
