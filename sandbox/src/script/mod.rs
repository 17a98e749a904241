//! Python, node, perl, awk and jq: real programs, whose file access is answered from the virtual filesystem.

mod answer;
pub(crate) mod awk;
pub(crate) mod filters;
pub(crate) mod interpreters;
mod targets;

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

/// A program that a [`Runner`] can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Program {
    Python,
    Node,
    Perl,
    Awk,
    Jq,
}

/// One message between a script and the filesystem.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    /// What is asked or answered.
    pub verb: String,
    /// Usually a path.
    pub subject: String,
    /// Usually content.
    pub data: Bytes,
}

impl Message {
    pub(crate) fn new(verb: &str, subject: impl Into<String>, data: impl Into<Bytes>) -> Message {
        Message { verb: verb.into(), subject: subject.into(), data: data.into() }
    }
}

/// Tells one [`crate::Sandbox`] from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SandboxId(usize);

impl Default for SandboxId {
    fn default() -> SandboxId {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        SandboxId(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A script for an interpreter.
#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    /// Python or node.
    pub program: Program,
    /// Whose files it works on.
    pub sandbox: SandboxId,
    /// Its text.
    pub source: Bytes,
    /// The folder that it runs in.
    pub folder: String,
    /// Starting with its own name.
    pub arguments: Vec<String>,
    /// Its name, arguments and environment, as JSON for the shim.
    pub settings: String,
    /// Run it with sets and folders in reverse order, to see whether its result depends on those.
    pub is_variant: bool,
}

/// A program that turns its input into output and touches no file.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// perl, awk or jq.
    pub program: Program,
    /// Its arguments.
    pub arguments: Vec<String>,
    /// Its stdin.
    pub input: Bytes,
}

/// What to do after a script's message.
pub enum Next {
    /// Send this.
    Reply(Message),
    /// Wait for its next message.
    Listen,
    /// It has finished.
    Done,
    /// End it.
    Abandon,
}

/// Starts real programs. An error is the reason that one was not run, for people to read.
pub trait Runner {
    /// Runs a script, passing each of its messages to `answer`.
    fn converse(&self, script: &Script, answer: &mut dyn FnMut(Message) -> Next) -> Result<(), String>;
    /// Runs a filter, and gives its status and output.
    fn filter(&self, filter: &Filter) -> Result<(u8, Bytes), String>;
}

/// A [`Runner`] that starts no process.
pub struct NoScripts;

impl Runner for NoScripts {
    fn converse(&self, _: &Script, _: &mut dyn FnMut(Message) -> Next) -> Result<(), String> {
        Err("scripts are turned off".into())
    }

    fn filter(&self, _: &Filter) -> Result<(u8, Bytes), String> {
        Err("scripts are turned off".into())
    }
}

/// A script's messages, each with the reply that it got.
type Dialogue = Vec<(Message, Option<Message>)>;
type Ending = Result<(), String>;
type Filtered = Result<(u8, Bytes), String>;

/// A runner for one command, which may be replayed many times. A script that gets the same answers runs once.
pub(crate) struct Scripts<'a> {
    runner: &'a dyn Runner,
    /// Run even scripts that write nothing, because their output is needed to make sense of the record.
    pub runs_all: Cell<bool>,
    dialogues: RefCell<Vec<(Script, Dialogue, Ending)>>,
    filtered: RefCell<Vec<(Filter, Filtered)>>,
}

impl<'a> Scripts<'a> {
    pub fn new(runner: &'a dyn Runner) -> Scripts<'a> {
        Scripts { runner, runs_all: Cell::new(false), dialogues: RefCell::default(), filtered: RefCell::default() }
    }

    fn filter(&self, filter: Filter) -> Filtered {
        if let Some((_, result)) = self.filtered.borrow().iter().find(|(known, _)| *known == filter) {
            return result.clone();
        }
        let result = self.runner.filter(&filter);
        self.filtered.borrow_mut().push((filter, result.clone()));
        result
    }
}
