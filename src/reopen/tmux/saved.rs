//! `claude_sessions.tsv`, in tmux-resurrect-claude's format.

use std::path::Path;

use anyhow::Result;

use super::server::Place;
use crate::claude::{Invocation, is_session_id};
use crate::reopen::{Reason, Wanted, resume, stored};

pub type Row = (Place, Wanted);

/// The rows, and a message for each line that is none.
pub fn read(file: &Path) -> Result<(Vec<Row>, Vec<String>)> {
    let bytes = stored::read_bytes(file)?.unwrap_or_default();
    let (mut rows, mut problems) = (Vec::new(), Vec::new());
    for (line, number) in String::from_utf8_lossy(&bytes).lines().zip(1..).filter(|(line, _)| !line.is_empty()) {
        match parse(line) {
            Ok(row) => rows.push(row),
            Err(cause) => problems.push(format!("{}: line {number} {cause}", file.display())),
        }
    }
    Ok((rows, problems))
}

fn parse(line: &str) -> Result<Row, &'static str> {
    let cells: Vec<String> = line.splitn(6, '\t').map(unescape).collect();
    let [session, window, pane, id, folder, arguments @ ..] = &cells[..] else { return Err("has too few fields") };
    let (Ok(window), Ok(pane)) = (window.parse(), pane.parse()) else { return Err("has no window and pane index") };
    if !is_session_id(id) {
        return Err("has no valid session id");
    }
    let flags = Invocation::parse(&resume::split(&arguments.concat())).flags;
    let wanted = Wanted { folder: Some(folder.clone()), flags, ..Wanted::session(id, Reason::WasOpen) };
    Ok((Place { session: session.clone(), window, pane }, wanted))
}

pub fn write(file: &Path, rows: &[Row]) -> Result<()> {
    let line = |(place, wanted): &Row| {
        let [id, folder] = [&wanted.session, &wanted.folder].map(|cell| cell.clone().unwrap_or_default());
        let (window, pane, flags) = (place.window.to_string(), place.pane.to_string(), resume::join(&wanted.flags));
        [&place.session, &window, &pane, &id, &folder, &flags].map(|cell| escape(cell)).join("\t") + "\n"
    };
    stored::write_bytes(file, rows.iter().map(line).collect::<String>().as_bytes())
}

fn escape(cell: &str) -> String {
    cell.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r")
}

/// Any other backslash stays, since the original plugin escapes nothing.
fn unescape(cell: &str) -> String {
    let part = |part: &str| part.replace(r"\t", "\t").replace(r"\n", "\n").replace(r"\r", "\r");
    cell.split(r"\\").map(part).collect::<Vec<_>>().join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn any_flag_survives_a_cell(words in proptest::collection::vec("[a-z \t\n\r'\"\\\\$#;*é]{0,8}", 0..4)) {
            let cell = escape(&resume::join(&words));
            assert!(!cell.contains(['\t', '\n', '\r']));
            assert_eq!(resume::split(&unescape(&cell)), words);
        }
    }
}
