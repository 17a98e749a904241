//! The machine that sessions are reopened on: its variables, its programs and its clock.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use crate::claude::Layout;

pub struct Host {
    pub variables: BTreeMap<String, String>,
    pub home: PathBuf,
    pub layout: Layout,
    /// Where respool keeps its own state.
    pub state_folder: PathBuf,
    pub is_macos: bool,
    pub has_terminal: bool,
}

impl Host {
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn data_home(&self) -> PathBuf {
        let given = self.variable("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        given.unwrap_or(self.home.join(".local/share"))
    }

    /// Where claude-session-restore keeps its plans, so that those go on working.
    pub fn plans_folder(&self) -> PathBuf {
        self.data_home().join("ghostty-sessions")
    }

    /// The config folder, if the client has to be told of it.
    pub fn custom_config_folder(&self) -> Option<&Path> {
        let is_custom = self.variable("CLAUDE_CONFIG_DIR").is_some() || self.layout.root != self.home.join(".claude");
        is_custom.then_some(&self.layout.root)
    }

    /// Looks in `PATH`, then in the usual places, since tmux and MCP clients hand on a thin one.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let listed = std::env::split_paths(self.variable("PATH").unwrap_or_default());
        let own = [".local/bin", ".claude/local"].map(|folder| self.home.join(folder));
        let usual = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
        let is_program = |path: &PathBuf| {
            path.metadata().is_ok_and(|found| found.is_file() && crate::private::mode_of(&found) & 0o111 != 0)
        };
        listed
            .chain(own)
            .chain(usual)
            .map(|folder| folder.join(name))
            .filter(|path| path.is_absolute())
            .find(is_program)
    }

    pub fn command(&self, name: &str) -> Result<Command> {
        let mut command = Command::new(self.find_program(name).with_context(|| format!("`{name}` is not in PATH"))?);
        super::resume::MARKERS.iter().for_each(|marker| _ = command.env_remove(marker));
        // Under MCP, stdin and stdout are the protocol.
        command.stdin(Stdio::null()).stdout(Stdio::null());
        Ok(command)
    }
}

/// Runs a program to its end, and gives what it printed.
pub fn output_of(command: &mut Command, limit: Duration) -> Result<String> {
    supervise(command, limit, Overrun::Kill)
}

/// Starts a program that stays, such as a terminal, and watches it just long enough to see it refuse.
pub fn start_detached(command: &mut Command) -> Result<()> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    supervise(command, Duration::from_millis(300), Overrun::Leave).map(drop)
}

enum Overrun {
    Kill,
    Leave,
}

fn supervise(command: &mut Command, limit: Duration, overrun: Overrun) -> Result<String> {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    // Files and not pipes, which whatever the program starts would hold open.
    let (out, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let started = command.stdout(out.try_clone()?).stderr(errors.try_clone()?).spawn();
    let mut child = started.with_context(|| format!("cannot start {name}"))?;
    let text = |mut file: std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    };
    match (wait_for(limit, || child.try_wait().transpose()).transpose()?, overrun) {
        (Some(status), _) => ensure!(status.success(), "{name} failed ({status}): {}", text(errors)?.trim()),
        (None, Overrun::Leave) => {
            std::thread::spawn(move || child.wait());
            return Ok(String::new());
        }
        (None, Overrun::Kill) => {
            child.kill().and_then(|()| child.wait())?;
            bail!("{name} did not answer in {} s", limit.as_secs());
        }
    }
    Ok(text(out)?)
}

/// Asks, less and less often, until there is an answer or the time is up.
pub fn wait_for<T>(limit: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let answer = ask();
        if answer.is_some() || started.elapsed() >= limit {
            return answer;
        }
        std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// In seconds since 1970, as are the two below.
pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub fn boot_time() -> u64 {
    sysinfo::System::boot_time().unwrap_or_default()
}

pub fn modified(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}
