//! Builds transcripts in the client's own format, with its keys in its order.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::home::{Home, Recovered};

/// A project that is not on disk.
pub const KILN: &str = "/home/ida/kiln";

/// Each record is a second later than the one before. A relative path is taken from the session's folder.
pub struct Session {
    pub id: String,
    /// Each without its newline.
    pub lines: Vec<Vec<u8>>,
    /// The record that the next one follows.
    pub parent: Option<String>,
    folder: String,
    agent: Option<String>,
    clock: Timestamp,
}

impl Session {
    /// Its id starts with `name`. It begins with a prompt, at 10:00 UTC on 2 March 2026.
    pub fn new(name: &str, folder: &str) -> Session {
        Session::starting(name, folder, "2026-03-02T10:00:00Z")
    }

    pub fn starting(name: &str, folder: &str, time: &str) -> Session {
        let (id, clock) = (format!("{name:0<8}-0000-4000-8000-000000000000"), time.parse().unwrap());
        let mut session = Session { id, lines: Vec::new(), parent: None, folder: folder.into(), agent: None, clock };
        session.prompt("Fire the kiln");
        session
    }

    /// A subagent that starts now. It is saved on its own.
    pub fn subagent(&self, agent: &str) -> Session {
        let (id, folder) = (self.id.clone(), self.folder.clone());
        Session { id, lines: Vec::new(), parent: None, folder, agent: Some(agent.into()), clock: self.clock }
    }

    pub fn skip_to(&mut self, time: &str) {
        self.clock = time.parse().unwrap();
    }

    pub fn slug(&self) -> String {
        self.folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
    }

    /// Where the client puts its scratchpad when it runs in `home`.
    pub fn scratchpad(&self, home: &Home) -> String {
        format!("{}/tmp/claude-{}/{}/{}/scratchpad", home.path().display(), nix::unistd::getuid(), self.slug(), self.id)
    }

    fn path(&self, name: &str) -> String {
        if name.starts_with(['/', '\\']) || name.contains(":\\") {
            name.into()
        } else {
            format!("{}/{name}", self.folder)
        }
    }

    fn next_name(&self) -> String {
        format!("{}{}{:04}", &self.id[..8], self.agent.as_deref().unwrap_or_default(), self.lines.len() + 1)
    }

    /// `details` is empty, or further fields with a comma after them.
    fn record(&mut self, role: &str, content: &str, details: &str) {
        let (uuid, time) = (format!("uuid-{}", self.next_name()), self.clock);
        let (parent, folder, id) = (json!(self.parent.replace(uuid.clone())), json!(self.folder), &self.id);
        let agent = self.agent.as_ref().map_or("false".into(), |agent| format!(r#"true,"agentId":"{agent}""#));
        let start = format!(r#""parentUuid":{parent},"isSidechain":{agent},"type":"{role}""#);
        let message = format!(r#""message":{{"role":"{role}","content":{content}}}"#);
        let end = format!(r#""userType":"external","cwd":{folder},"sessionId":"{id}","version":"2.1.358""#);
        self.raw(format!(r#"{{{start},{message},"uuid":"{uuid}","timestamp":"{time:.3}",{details}{end}}}"#));
        self.clock += SignedDuration::from_secs(1);
    }

    pub fn raw(&mut self, line: impl Into<Vec<u8>>) {
        self.lines.push(line.into());
    }

    pub fn prompt(&mut self, text: &str) {
        self.record("user", &json!(text).to_string(), "");
    }

    /// A call with no result. Like every step, it gives the call's id.
    pub fn call(&mut self, tool: &str, input: Value) -> String {
        let id = format!("toolu_{}", self.next_name());
        self.record(
            "assistant",
            &format!(r#"[{{"type":"tool_use","id":"{id}","name":"{tool}","input":{input}}}]"#),
            "",
        );
        id
    }

    fn step(&mut self, tool: &str, input: Value, text: &str, details: Value) -> String {
        let (id, text, failed) = (self.call(tool, input), json!(text), details.is_string());
        let content =
            format!(r#"[{{"tool_use_id":"{id}","type":"tool_result","content":{text},"is_error":{failed}}}]"#);
        let details = if self.agent.is_none() { format!(r#""toolUseResult":{details},"#) } else { String::new() };
        self.record("user", &content, &details);
        id
    }

    /// A call that failed or was refused.
    pub fn fail(&mut self, tool: &str, input: Value, error: &str) -> String {
        self.step(tool, input, error, json!(format!("Error: {error}")))
    }

    /// Creates a file.
    pub fn write(&mut self, name: &str, content: &str) -> String {
        let path = self.path(name);
        let details = json!({"type": "create", "filePath": path, "content": content, "structuredPatch": [], "originalFile": null});
        let text = format!("File created successfully at: {path}");
        self.step("Write", json!({"file_path": path, "content": content}), &text, details)
    }

    /// As for a large file, the result does not repeat the original.
    pub fn edit(&mut self, name: &str, old: &str, new: &str) -> String {
        self.edit_of(name, None, old, new)
    }

    pub fn edit_of(&mut self, name: &str, original: Option<&str>, old: &str, new: &str) -> String {
        let path = self.path(name);
        let input = json!({"file_path": path, "old_string": old, "new_string": new, "replace_all": false});
        let details = json!({"filePath": path, "oldString": old, "newString": new, "originalFile": original, "replaceAll": false});
        self.step("Edit", input, &format!("The file {path} has been updated successfully."), details)
    }

    /// Shows a whole file.
    pub fn read(&mut self, name: &str, content: &str) -> String {
        let path = self.path(name);
        let lines: Vec<String> = content.split('\n').zip(1..).map(|(line, at)| format!("{at}\t{line}")).collect();
        let count = lines.len();
        let file =
            json!({"filePath": path, "content": content, "numLines": count, "startLine": 1, "totalLines": count});
        self.step("Read", json!({"file_path": path}), &lines.join("\n"), json!({"type": "text", "file": file}))
    }

    /// A command that exited with 0.
    pub fn bash(&mut self, command: &str, output: &str) -> String {
        let details = json!({"stdout": output, "stderr": "", "interrupted": false, "isImage": false});
        self.step("Bash", json!({"command": command}), output, details)
    }

    /// A silent command of which the client has noted the files that it created.
    pub fn bash_creating(&mut self, command: &str, name: &str) -> String {
        let paths = [self.path(name)];
        let diff = json!({"files": [], "moreFiles": 0, "changedFiles": paths, "createdFiles": paths});
        self.step("Bash", json!({"command": command}), "", json!({"stdout": "", "stderr": "", "bashEditDiff": diff}))
    }

    pub fn bytes(&self) -> Vec<u8> {
        [self.lines.join(&b'\n'), vec![b'\n']].concat()
    }

    /// Where its transcript belongs, from the home folder.
    pub fn file(&self) -> String {
        let agent = self.agent.as_ref().map(|agent| format!("/subagents/agent-{agent}")).unwrap_or_default();
        format!(".claude/projects/{}/{}{agent}.jsonl", self.slug(), self.id)
    }

    pub fn save(&self, home: &Home) -> PathBuf {
        home.write(&self.file(), self.bytes())
    }

    /// A new home folder that holds just this session.
    pub fn home(&self) -> Home {
        let home = Home::new();
        self.save(&home);
        home
    }

    /// Recovers this session from a home folder of its own, which lasts as long as the first value.
    pub fn recover(&self, arguments: &[&str]) -> (Home, Recovered) {
        let home = self.home();
        let recovered = home.recover(&[&["--session", &self.id], arguments].concat());
        (home, recovered)
    }
}

/// Ways to look at what came back. A file is named by the end of its path.
impl Recovered {
    #[track_caller]
    pub fn named(&self, name: &str) -> &Value {
        let is_it =
            |entry: &&Value| {
                entry["path"].as_str().unwrap().rsplit_once(name).is_some_and(|(before, after)| {
                    after.is_empty() && (before.is_empty() || before.ends_with(['/', '\\']))
                })
            };
        self.files().iter().find(is_it).unwrap_or_else(|| panic!("{name} is not in {:#}", self.manifest))
    }

    pub fn text_of(&self, entry: &Value) -> String {
        String::from_utf8(self.bytes(entry).unwrap_or_default()).unwrap()
    }

    #[track_caller]
    pub fn assert_file(&self, name: &str, status: &str, content: &str) {
        let entry = self.named(name);
        assert_eq!((entry["status"].as_str().unwrap(), &*self.text_of(entry)), (status, content), "{entry:#}");
    }

    /// The last part of each file's path, sorted.
    pub fn names(&self) -> Vec<&str> {
        let paths = self.files().iter().map(|entry| entry["path"].as_str().unwrap());
        let mut names: Vec<&str> = paths.filter_map(|path| path.rsplit(['/', '\\']).next()).collect();
        names.sort();
        names
    }

    pub fn discarded_texts(&self) -> Vec<String> {
        self.manifest["discarded"].as_array().unwrap().iter().map(|entry| self.text_of(entry)).collect()
    }

    pub fn report(&self) -> String {
        std::fs::read_to_string(self.out.join("RECOVERY.md")).unwrap()
    }
}

/// The stderr of a run that has to end with this exit code.
#[track_caller]
pub fn stderr_of(home: &Home, arguments: &[&str], code: i32) -> String {
    let output = home.run(arguments);
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(code), "{arguments:?}: {stderr}");
    stderr
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
