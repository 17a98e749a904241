//! The one builder of the command that brings a session back.

use super::{Host, Window};
use crate::report::escape::shell_word;

/// What a client sets for its own children. A client that inherits them may save no transcript.
pub const MARKERS: [&str; 5] =
    ["CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_PID"];

/// A shell stays when the client ends, so that its last words can be read and it can be restarted in place.
const IN_FOLDER_THEN_SHELL: &str = r#"cd -- "$1" && shift && "$@"; exec "${SHELL:-sh}""#;

/// What follows the client's name. The id has been validated by [`Window::prepare`].
pub fn arguments(window: &Window) -> Vec<String> {
    let resume = window.session.iter().flat_map(|id| ["--resume".into(), id.clone()]);
    resume.chain(window.flags.iter().cloned()).collect()
}

/// The markers are cleared by the command itself, since terminal servers keep an environment of their own.
fn clean_environment(host: &Host) -> Vec<String> {
    let unset = MARKERS.iter().flat_map(|marker| ["-u", marker]);
    let config = match host.custom_config_folder() {
        Some(folder) => vec![format!("CLAUDE_CONFIG_DIR={}", folder.display())],
        None => vec!["-u".into(), "CLAUDE_CONFIG_DIR".into()],
    };
    ["env"].into_iter().chain(unset).map(String::from).chain(config).collect()
}

fn client(host: &Host) -> String {
    host.find_program("claude").map_or("claude".into(), |path| path.to_string_lossy().into())
}

/// For a process that is in the session's folder already.
pub fn in_place(host: &Host, window: &Window) -> Vec<String> {
    [clean_environment(host), vec![client(host)], arguments(window)].concat()
}

/// For a terminal that runs a program in a new window.
pub fn as_program(host: &Host, window: &Window) -> Vec<String> {
    let shell = ["sh", "-c", IN_FOLDER_THEN_SHELL, "sh", &window.folder].map(String::from).to_vec();
    let client = window.session.iter().map(|_| client(host)).collect();
    [clean_environment(host), shell, client, arguments(window)].concat()
}

/// For typing into bash, zsh or fish, whose own `PATH` finds the client.
pub fn as_line(host: &Host, window: &Window) -> String {
    let enter = format!("cd {}", shell_word(&window.folder));
    // The old installer put nothing in `PATH`, and made an alias that `env` does not see.
    let aliased = Some(client(host)).filter(|path| path.ends_with("/.claude/local/claude"));
    let words = [clean_environment(host), vec![aliased.unwrap_or("claude".into())], arguments(window)].concat();
    let line = match window.session {
        Some(_) => format!("{enter} && {}", join(&words)),
        None => enter,
    };
    if crate::report::escape::line(&line) == line {
        return line;
    }
    // A line editor acts on a tab or a newline, even between quotes.
    join(&armoured(&if window.session.is_some() { line } else { format!(r#"{line} && exec "${{SHELL:-sh}}""#) }))
}

/// A program that runs a line of `sh`, spelled with no control character and no name of a variable.
pub fn armoured(line: &str) -> Vec<String> {
    let spell = |byte: u8| match byte {
        b'$' | b'\\' | b'\'' | ..b' ' | 0x7f.. => format!("\\0{byte:03o}"),
        _ => char::from(byte).into(),
    };
    ["sh", "-c", r#"eval "$(printf %b "$1")""#, "sh", &line.bytes().map(spell).collect::<String>()]
        .map(String::from)
        .into()
}

pub fn join(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// The reverse of [`join`]. Other tools store arguments with no quoting, so a stray quote is taken as text.
pub fn split(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(String::from).collect())
}

pub fn bypasses_permissions(flags: &[String]) -> bool {
    flags.iter().any(|flag| flag.ends_with("dangerously-skip-permissions") || flag.contains("bypassPermissions"))
}
