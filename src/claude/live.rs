//! The one finder of running sessions.
//!
//! The client keeps `sessions/<pid>.json` while it runs. Old versions do not, and no version does while it asks about
//! trust, so the process table is read as well.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde_json::Value;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Invocation, Layout};

/// The process table gives start times in whole seconds, from a boot time that is itself rounded.
const CLOCK_SLACK_SECONDS: u64 = 2;
/// Bounds the walk up the process tree, which can change while it is read.
const MOST_ANCESTORS: usize = 64;

/// A running client.
#[derive(Clone, Debug)]
pub struct Live {
    pub pid: u32,
    /// Unknown for an old client that was started without an id.
    pub session: Option<String>,
    pub folder: Option<String>,
    /// Those of its flags that a resume needs again.
    pub flags: Vec<String>,
    /// Not a `--print` run or a background job.
    pub is_interactive: bool,
    /// Tells it from every other process that has had its pid.
    pub birth: u64,
    /// Its parent first.
    pub ancestors: Vec<u32>,
}

/// What a client wrote of itself. A crash leaves it behind.
#[derive(Clone, Debug)]
pub struct PidFile {
    pub pid: u32,
    pub session: Option<String>,
    pub folder: Option<String>,
    pub is_interactive: bool,
    /// In seconds since 1970.
    pub written: u64,
    start_ticks: Option<u64>,
}

/// The pid files of a config folder, whether or not their clients still run. A torn one says only its pid.
pub fn pid_files(layout: &Layout) -> Vec<PidFile> {
    let read = |file: PathBuf| {
        let pid = file.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
        let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
        let fields: Value = serde_json::from_slice(&std::fs::read(&file).ok()?).unwrap_or_default();
        let text = |key: &str| fields[key].as_str().map(String::from);
        Some(PidFile {
            pid,
            session: text("sessionId"),
            folder: text("cwd"),
            is_interactive: text("kind").is_none_or(|kind| kind == "interactive"),
            written: metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs(),
            start_ticks: text("procStart").and_then(|ticks| ticks.parse().ok()).or(fields["procStart"].as_u64()),
        })
    };
    let entries = layout.root.join("sessions").read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| read(entry.path())).collect()
}

/// The clients that run on this config folder, by pid. Those of any other folder are never reported.
pub fn live_sessions(layout: &Layout) -> Vec<Live> {
    let Ok(root) = layout.root.canonicalize() else { return Vec::new() };
    let Some(mut system) = process_table(ProcessesToUpdate::All) else { return Vec::new() };
    let files = pid_files(layout);
    let file_of = |process: &Process| files.iter().find(|file| file.describes(process));
    // A child has its parent's command line until it starts a program of its own.
    let is_fork = |process: &Process| {
        process.parent().and_then(|pid| system.process(pid)).is_some_and(|parent| parent.cmd() == process.cmd())
    };
    let is_candidate = |process: &&Process| {
        is_running(process) && (file_of(process).is_some() || client_arguments(process).is_some() && !is_fork(process))
    };
    let candidates: Vec<Pid> = system.processes().values().filter(is_candidate).map(Process::pid).collect();
    let details = ProcessRefreshKind::nothing().without_tasks();
    let details = details.with_environ(UpdateKind::Always).with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&candidates), true, details);

    let clients = candidates.iter().filter_map(|pid| system.process(*pid));
    let clients: Vec<&Process> = clients.filter(|process| config_folder(process).as_ref() == Some(&root)).collect();
    let is_wrapper = |outer: &Process| {
        let is_inside = |inner: &&Process| ancestors(&system, inner).any(|pid| pid == outer.pid());
        let ends_alike = |inner: &&Process| {
            client_arguments(inner).zip(client_arguments(outer)).is_some_and(|(inner, outer)| inner.ends_with(&outer))
        };
        file_of(outer).is_none() && clients.iter().any(|inner| is_inside(inner) && ends_alike(inner))
    };
    let describe = |process: &&Process| {
        let (file, invocation) = (file_of(process), Invocation::parse(&client_arguments(process).unwrap_or_default()));
        let own_folder = || process.cwd().map(|folder| folder.to_string_lossy().into_owned());
        (file.is_some() || !invocation.is_subcommand).then(|| Live {
            pid: process.pid().as_u32(),
            session: file.and_then(|file| file.session.clone()).or(invocation.session),
            folder: file.and_then(|file| file.folder.clone()).or_else(own_folder),
            flags: invocation.flags,
            is_interactive: !invocation.is_unattended && file.is_none_or(|file| file.is_interactive),
            birth: birth(process),
            ancestors: ancestors(&system, process).map(Pid::as_u32).collect(),
        })
    };
    let mut found: Vec<Live> = clients.iter().filter(|process| !is_wrapper(process)).filter_map(describe).collect();
    found.sort_by_key(|live| live.pid);
    found
}

/// The [`Live::birth`] of any process, if it runs.
pub fn birth_of(pid: u32) -> Option<u64> {
    let pid = Pid::from_u32(pid);
    process_table(ProcessesToUpdate::Some(&[pid]))?.process(pid).filter(|process| is_running(process)).map(birth)
}

/// The pids above a process, its parent first.
pub fn ancestors_of(pid: u32) -> Vec<u32> {
    let parent = |pid: &Pid| process_table(ProcessesToUpdate::Some(&[*pid]))?.process(*pid)?.parent();
    std::iter::successors(parent(&Pid::from_u32(pid)), parent).take(MOST_ANCESTORS).map(Pid::as_u32).collect()
}

impl PidFile {
    /// Whether this very process wrote it, and not an earlier one with the same pid.
    fn describes(&self, process: &Process) -> bool {
        self.pid == process.pid().as_u32()
            && match self.start_ticks.zip(start_ticks(process)) {
                Some((recorded, actual)) => recorded == actual,
                None => process.start_time() <= self.written.saturating_add(CLOCK_SLACK_SECONDS),
            }
    }
}

fn process_table(which: ProcessesToUpdate) -> Option<System> {
    let mut system = System::new().ok()?;
    let kind = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(which, true, kind);
    Some(system)
}

fn is_running(process: &Process) -> bool {
    !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead)
}

/// Linux's start time in ticks since boot, which setting the clock does not move.
fn start_ticks(process: &Process) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/stat", process.pid())).ok()?;
    status.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()
}

fn birth(process: &Process) -> u64 {
    start_ticks(process).unwrap_or(process.start_time())
}

fn ancestors<'a>(system: &'a System, process: &Process) -> impl Iterator<Item = Pid> + use<'a> {
    std::iter::successors(process.parent(), |pid| system.process(*pid)?.parent()).take(MOST_ANCESTORS)
}

/// What follows the program's name, if the program is the client: native, or a script under its interpreter.
fn client_arguments(process: &Process) -> Option<Vec<String>> {
    let is_client = |word: &OsStr| {
        let path = Path::new(word);
        path.file_name().is_some_and(|name| name == "claude" || name == "claude.exe")
            || path.ends_with("claude-code/cli.js")
            || path.parent().is_some_and(|folder| folder.ends_with("claude/versions"))
    };
    let words = process.cmd();
    let program = words.first()?;
    let name = Path::new(program).file_name()?;
    let at = if ["node", "bun", "sh", "bash"].iter().any(|interpreter| name == *interpreter) {
        1 + words.iter().skip(1).position(|word| word == "-c" || !word.as_encoded_bytes().starts_with(b"-"))?
    } else {
        0
    };
    let arguments = words.iter().skip(at + 1).map(|word| word.to_string_lossy().into_owned());
    is_client(words.get(at)?).then(|| arguments.collect())
}

/// The config folder that a process's own environment names.
fn config_folder(process: &Process) -> Option<PathBuf> {
    let variable = |prefix: &str| {
        let mut values = process.environ().iter().filter_map(|pair| pair.to_str()?.strip_prefix(prefix));
        values.find(|value| !value.is_empty()).map(PathBuf::from)
    };
    let home = || variable("HOME=").or_else(|| variable("USERPROFILE="));
    let folder = variable("CLAUDE_CONFIG_DIR=").or_else(|| Some(home()?.join(".claude")))?;
    if folder.is_absolute() { folder } else { process.cwd()?.join(folder) }.canonicalize().ok()
}
