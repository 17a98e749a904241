//! What a command may touch, found by running it with nothing known.

use crate::script::NoScripts;
use crate::{Command, Event, Node, Sandbox, is_made_up};

/// The places that a command names.
#[derive(Debug, Default)]
pub struct Reach {
    /// The files that it writes.
    pub written: Vec<String>,
    /// The files and folders that it deletes or may rewrite.
    pub disturbed: Vec<String>,
    /// The files that it reads.
    pub read: Vec<String>,
}

impl Reach {
    /// Starts no process, and so misses what only a script's run would show.
    pub fn of(command: &Command) -> Reach {
        let mut sandbox = Sandbox::default();
        let done = sandbox.run(command, &NoScripts).done;
        let mut reach = Reach { read: sandbox.vfs.files_within("/"), ..Reach::default() };
        for change in done.changes.into_iter().filter(|change| change.written && !is_made_up(&change.path)) {
            match change.after {
                Node::File(_) => reach.written.push(change.path),
                Node::Folder(_) => {}
                _ => reach.disturbed.push(change.path),
            }
        }
        let is_destructive = done.events.iter().any(|event| matches!(event, Event::Destructive { .. }));
        // Any program may add files to the folder that it runs in, which harms none that are there.
        let stirred = sandbox
            .vfs
            .stirred_places()
            .filter(|place| is_destructive || !crate::path::is_within(command.folder, place));
        reach.disturbed.extend(stirred.map(String::from));
        reach
    }
}
