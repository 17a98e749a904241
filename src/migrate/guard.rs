//! Tells whether a tool call would put code in the scratchpad, where a restart deletes it.

use respool_sandbox::{Command, Machine, Reach, Recorded, path};
use serde::Deserialize;

use crate::transcript::json::Lossy;
use crate::transcript::scratchpad_of;

const CODE: &str = "py ipynb js mjs cjs jsx ts mts cts tsx vue svelte sh bash zsh fish ps1 rb pl php lua r go rs c h cc cpp hpp cs java kt swift scala sql";

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Input<'a> {
    #[serde(alias = "notebook_path")]
    file_path: Option<Lossy<'a>>,
    command: Option<Lossy<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Call<'a> {
    tool_name: Lossy<'a>,
    tool_input: Input<'a>,
    cwd: Lossy<'a>,
    scratchpad_dir: Option<Lossy<'a>>,
}

/// The code file that the call in a PreToolUse hook's input would write in a scratchpad.
pub fn endangered(input: &str) -> Option<String> {
    let call: Call = serde_json::from_str(input).ok()?;
    let folder = path::canonical("/", &call.cwd);
    let written = match &*call.tool_name {
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => vec![path::canonical(&folder, &call.tool_input.file_path?)],
        "Bash" => {
            let machine = Machine { home: path::home_of(&folder).map(String::from), ..Machine::default() };
            Reach::of(&Command {
                source: &call.tool_input.command?,
                folder: &folder,
                machine: &machine,
                recorded: &Recorded::default(),
            })
            .written
        }
        _ => return None,
    };
    let named = call.scratchpad_dir.filter(|named| named.len() > 1).map(|named| path::canonical("/", &named));
    written.into_iter().find(|file| {
        let ending = path::name(file).rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase());
        (scratchpad_of(file).is_some() || named.as_ref().is_some_and(|named| path::is_within(file, named)))
            && CODE.split(' ').any(|code| ending.as_deref() == Some(code))
    })
}
