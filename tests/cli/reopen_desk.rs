//! A home folder with stand-ins for the client and for terminals, which note how they were started.

use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::home::{Home, stdout_of};
use crate::session::Session;

/// Everything that a shell, tmux or a terminal might take for more than text.
pub const ODD: &str = "it's \"$HOME\" #S #[x] *\t\\n é!;";

/// It runs until it is told to exit, or its home folder is deleted.
const CLIENT: &str = r#"#!/bin/bash
printf '%s\0' "$PWD" "${CLAUDECODE-}${CLAUDE_CODE_CHILD_SESSION-}${CLAUDE_CODE_SESSION_ID-}${FROM_RC-}" "$@" >"$HOME/call.$$"
mv "$HOME/call.$$" "$HOME/calls/claude.$$"
[ -z "${HOOK_INPUT-}" ] || sh -c '(echo "$HOOK_INPUT"; while [ -d "$HOME/calls" ]; do sleep 0.1; done) |
    { respool sessions track >"$HOME/hook.out"; echo $? >>"$HOME/hook.out"; }' &
while [ -d "$HOME/calls" ]; do
    sleep 0.1
    read -r -t 0 && read -r line && [[ $line == */exit && ! -e $HOME/deaf ]] && exit
done
"#;

pub struct Desk {
    pub home: Home,
}

impl Desk {
    pub fn new() -> Desk {
        let desk = Desk { home: Home::new() };
        std::fs::create_dir(desk.home.join("calls")).unwrap();
        desk.install("claude", CLIENT);
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_respool"), desk.home.join("bin/respool")).unwrap();
        desk
    }

    pub fn install(&self, name: &str, script: &str) {
        // A file that this process had open could be busy, in a child that another test has just forked.
        let source = self.home.write("bin/.new", script);
        std::fs::set_permissions(&source, PermissionsExt::from_mode(0o755)).unwrap();
        stdout_of(Command::new("cp").arg(source).arg(self.home.join("bin").join(name)));
    }

    /// A program that notes its arguments, and then runs `then`.
    pub fn stand_in(&self, name: &str, then: &str) {
        let note = format!(r#"printf '%s\0' "$@" >"$HOME/call.$$"; mv "$HOME/call.$$" "$HOME/calls/{name}.$$""#);
        self.install(name, &format!("#!/bin/bash\n{note}\n{then}\n"));
    }

    pub fn folder(&self, name: &str) -> String {
        std::fs::create_dir_all(self.home.join(name)).unwrap();
        self.home.join(name).canonicalize().unwrap().to_str().unwrap().into()
    }

    /// Saves a session whose one message is on that day of March, and gives its id.
    pub fn session(&self, name: &str, folder: &str, day: u32, prompt: &str) -> String {
        let mut session = Session::starting(name, folder, &format!("2026-03-{day:02}T10:00:00Z"));
        session.lines.clear();
        session.prompt(prompt);
        session.save(&self.home);
        session.id
    }

    pub fn pid_file(&self, pid: u32, id: &str) -> std::path::PathBuf {
        let fields = json!({"pid": pid, "sessionId": id, "kind": "interactive"});
        self.home.write(&format!(".claude/sessions/{pid}.json"), fields.to_string())
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = self.home.program(program);
        let path = format!("{}:{}", self.home.join("bin").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("LANG", "C.UTF-8").env("SHELL", "/bin/sh");
        command
    }

    pub fn respool(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_respool"));
        command.args(arguments);
        command
    }

    /// Starts the client's stand-in, and waits until it runs.
    pub fn start(&self, command: &mut Command) -> Running {
        let child = Running(command.spawn().unwrap());
        eventually("the client starts", || self.home.join(&format!("calls/claude.{}", child.0.id())).exists());
        child
    }

    /// For the client: its folder, the markers that it saw, and its arguments.
    pub fn calls(&self, name: &str) -> Vec<Vec<String>> {
        let files = self.home.join("calls").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let read = |file| std::fs::read_to_string(file).unwrap().split_terminator('\0').map(String::from).collect();
        let mut calls: Vec<Vec<String>> = files.filter(|file| file.file_stem().unwrap() == name).map(read).collect();
        calls.sort();
        calls
    }

    #[track_caller]
    pub fn await_calls(&self, name: &str, number: usize) -> Vec<Vec<String>> {
        eventually(&format!("{name} has run {number} times"), || self.calls(name).len() >= number);
        self.calls(name)
    }

    pub fn forget_calls(&self) {
        self.home.join("calls").read_dir().unwrap().for_each(|it| std::fs::remove_file(it.unwrap().path()).unwrap());
    }

    /// A plan of one session, with [`ODD`] in its folder, title and flags. Gives the call that the client should get.
    pub fn odd_plan(&self) -> Vec<String> {
        let folder = self.folder(ODD);
        let id = self.session("a1", &folder, 1, "hello");
        let quoted = format!("'{}'", ODD.replace('\'', r"'\''"));
        let command = format!("claude --resume {id} --model 'm[1m]' --append-system-prompt {quoted}");
        let window =
            json!({"type": "claude", "cwd": folder, "cmd": command, "claude_session": id, "label": "-a #S $x;"});
        self.home.write("plan.json", json!({"windows": [window]}).to_string());
        [&*folder, "", "--resume", &id, "--model", "m[1m]", "--append-system-prompt", ODD].map(String::from).into()
    }
}

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn rows(command: &mut Command) -> Vec<Value> {
    stdout_of(command.arg("--json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The first two letters of each row's session, with its status.
pub fn statuses(command: &mut Command) -> String {
    let short =
        |row: &Value| format!("{:.2} {}", row["session"].as_str().unwrap_or("-"), row["status"].as_str().unwrap());
    rows(command).iter().map(short).collect::<Vec<_>>().join(", ")
}

/// The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}
