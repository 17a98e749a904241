//! Backslash escapes, which each shell and command reads a little differently.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// `echo -e` and zsh's `echo`: an octal escape starts with 0, and `\c` ends the output.
    Echo,
    /// `printf %b`: the same, but the 0 is optional.
    Argument,
    /// printf's format, and `tr`.
    Format,
    /// `$'…'`
    Quote,
}

/// The bytes that `text` stands for, and whether `\c` cut it short.
pub(crate) fn decode(mut text: &str, style: Style) -> (Vec<u8>, bool) {
    let mut bytes = Vec::new();
    while let Some((before, after)) = text.split_once('\\') {
        bytes.extend_from_slice(before.as_bytes());
        if after.starts_with('c') && matches!(style, Style::Echo | Style::Argument) {
            return (bytes, true);
        }
        text = one(after, style, &mut bytes);
    }
    bytes.extend_from_slice(text.as_bytes());
    (bytes, false)
}

/// Decodes the escape whose backslash stood before `text`, and gives what follows it.
pub(crate) fn one<'a>(text: &'a str, style: Style, bytes: &mut Vec<u8>) -> &'a str {
    let number = |digits: &'a str, radix: u32, most: usize| {
        let (digits, rest) = digits.split_at(digits.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        u32::from_str_radix(digits, radix).ok().map(|value| (value, rest))
    };
    let mut chars = text.chars();
    let (letter, rest) = (chars.next(), chars.as_str());
    let is_output = matches!(style, Style::Echo | Style::Argument);
    let decoded = match letter {
        Some('a') => Some((7, rest)),
        Some('b') => Some((8, rest)),
        Some('t') => Some((9, rest)),
        Some('n') => Some((10, rest)),
        Some('v') => Some((11, rest)),
        Some('f') => Some((12, rest)),
        Some('r') => Some((13, rest)),
        Some('e' | 'E') => Some((27, rest)),
        Some('\\') => Some((92, rest)),
        Some(quote @ ('\'' | '"' | '?')) if !is_output => Some((quote.into(), rest)),
        Some('c') if style == Style::Quote => chars.next().map(|c| (u32::from(c) & 31, chars.as_str())),
        Some('0') if is_output => number(rest, 8, 3).or(Some((0, rest))),
        Some('0'..='7') if style != Style::Echo => number(text, 8, 3),
        Some('x') => number(rest, 16, 2),
        Some(letter @ ('u' | 'U'))
            if let Some((value, rest)) = number(rest, 16, if letter == 'u' { 4 } else { 8 })
                && let Some(c) = char::from_u32(value) =>
        {
            bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            return rest;
        }
        _ => None,
    };
    let (byte, rest) = decoded.unwrap_or((92, text));
    bytes.push(byte as u8);
    rest
}
