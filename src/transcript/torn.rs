//! What a torn call still tells. Without it, the files that the call changed would be vouched for as they were before.

use lazy_regex::bytes_regex;

use super::json::{Lossy, leading};

pub struct TornCall {
    pub id: String,
    pub target: Target,
}

pub enum Target {
    /// The whole words at the start of a shell command.
    Command(String),
    /// The file of a Write or an Edit.
    File(String),
}

impl TornCall {
    pub fn find(record: &[u8]) -> Option<TornCall> {
        let call = bytes_regex!(
            r#"(?x-u) "id":\s*"([\w-]+)",\s*"name":\s*"(Bash|Write|Edit|MultiEdit|NotebookEdit)",\s*"input":\s*\{
            (?:[^"]|"(?:[^"\\]|\\.)*")*? "(?:command|file_path|notebook_path)":\s*"((?:[^"\\\r\n]|\\.)*)("?)"#
        );
        let [id, tool, text, quote] = call.captures(record)?.extract().1;
        // Half a word could be the name of another file.
        let last_blank = || bytes_regex!(r"(?-u)^(?:[^\\]|\\.)*(?: |\\n)").find(text).filter(|_| tool == b"Bash");
        let text = if quote.is_empty() { last_blank()?.as_bytes() } else { text };
        let dangling = bytes_regex!(r"(?-u)[&|<>]+ +$").find(text).filter(|_| quote.is_empty());
        let text = &text[..dangling.map_or(text.len(), |operator| operator.start())];
        let text = leading::<Lossy>(&[b"\"", text, b"\""].concat())?.into();
        let target = if tool == b"Bash" { Target::Command(text) } else { Target::File(text) };
        Some(TornCall { id: String::from_utf8_lossy(id).into(), target })
    }
}
