//! A throwaway home folder to run the program in.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub struct Home {
    folder: tempfile::TempDir,
}

impl Home {
    pub fn new() -> Home {
        let home = Home { folder: tempfile::tempdir().unwrap() };
        std::fs::create_dir_all(home.join(".claude/projects")).unwrap();
        home
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// A program that sees nothing of the real home folder or environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.path()).stdin(Stdio::null());
        command.env("HOME", self.path()).env("CLAUDE_CODE_TMPDIR", self.join("tmp")).env("TZ", "UTC");
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&respool());
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// The stdout of a run that has to succeed.
    pub fn succeed(&self, arguments: &[&str]) -> String {
        stdout_of(&mut self.command(arguments))
    }

    /// Runs `recover` into a new folder.
    pub fn recover(&self, arguments: &[&str]) -> Recovered {
        let out = tempfile::tempdir_in(self.path()).unwrap().keep();
        let output = self.run(&[&["recover", "--allow-tmp", "--out", out.to_str().unwrap()], arguments].concat());
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "recover {arguments:?}: {stderr}");
        let manifest = serde_json::from_slice(&std::fs::read(out.join("manifest.json")).unwrap()).unwrap();
        Recovered { out, manifest }
    }
}

pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub struct Recovered {
    pub out: PathBuf,
    pub manifest: Value,
}

impl Recovered {
    pub fn files(&self) -> &[Value] {
        self.manifest["files"].as_array().unwrap()
    }

    pub fn entry(&self, path: &str) -> Option<&Value> {
        self.files().iter().find(|entry| entry["path"] == path)
    }

    /// What was written out for an entry of the manifest.
    pub fn bytes(&self, entry: &Value) -> Option<Vec<u8>> {
        Some(std::fs::read(self.out.join(entry["out"].as_str()?)).unwrap())
    }
}

/// The program under test. `RESPOOL` names a copy, for a user who cannot read the checkout.
pub fn respool() -> String {
    std::env::var("RESPOOL").unwrap_or(env!("CARGO_BIN_EXE_respool").into())
}
