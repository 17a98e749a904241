//! Text from a transcript stays text, wherever it is written.

use std::borrow::Cow;

/// Control characters, and those that reorder or break the text around them.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

fn escaped(text: &str, is_escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    // Without an early exit, the compiler checks many bytes at once.
    let is_plain = text
        .bytes()
        .fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~') & (byte != b'\\') & (byte != b'"'));
    if is_plain || !text.contains(&is_escaped) {
        return text.into();
    }
    let mut result = String::with_capacity(text.len() + 16);
    text.chars().for_each(|c| if is_escaped(c) { result.extend(c.escape_default()) } else { result.push(c) });
    result.into()
}

/// For one line of a terminal.
pub fn line(text: &str) -> Cow<'_, str> {
    escaped(text, is_active)
}

/// For a terminal, keeping newlines and tabs.
pub fn block(text: &str) -> Cow<'_, str> {
    escaped(text, |c| is_active(c) && c != '\n' && c != '\t')
}

/// For a cell of a TSV file.
pub fn cell(text: &str) -> Cow<'_, str> {
    escaped(text, |c| is_active(c) || c == '\\' || c == '"')
}

/// As a Markdown code span.
pub fn code(text: &str) -> String {
    let text = line(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// As Markdown prose, in which what stands between backticks stays code.
pub fn prose(text: &str) -> String {
    let plain = |text: &str| lazy_regex::regex!(r"[\\`*_\[\]<>&!#|~]").replace_all(&line(text), r"\$0").into_owned();
    match text.split_once('`').and_then(|(before, rest)| Some((before, rest.rsplit_once('`')?))) {
        Some((before, (inside, after))) => plain(before) + &code(inside) + &plain(after),
        None => plain(text),
    }
}

/// As one word of bash, zsh or fish.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    if !text.is_empty()
        && !text.starts_with('=')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@=,+".contains(c))
    {
        return text.into();
    }
    // fish reads a backslash inside single quotes, so that goes outside them too.
    format!(
        "'{}'",
        text.chars().map(|c| if c == '\'' || c == '\\' { format!("'\\{c}'") } else { c.into() }).collect::<String>()
    )
    .into()
}

/// JSON that is safe to print: it escapes the few active characters that JSON itself lets through.
pub fn json(value: &impl serde::Serialize) -> String {
    let text = serde_json::to_string(value).unwrap_or_default();
    if text.is_ascii() && !text.contains('\x7f') {
        return text;
    }
    text.chars().map(|c| if is_active(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
