//! The launcher's side: confine this process, prove it, and become the program.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use nix::sys::resource::{Resource, setrlimit};
use serde::{Deserialize, Serialize};

use crate::script::Message;

const MEMORY_BYTES: u64 = 2 << 30;

/// What a confined program may do.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Policy {
    pub program: PathBuf,
    /// Its own libraries and modules.
    pub readable: Vec<PathBuf>,
    /// A file that must be out of reach.
    pub canary: PathBuf,
    pub processor_seconds: u64,
    pub may_fork: bool,
    pub may_start_threads: bool,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Stage {
    Confine,
    /// `sandbox-exec` has started the launcher again, inside.
    Prove,
    Unconfined,
}

/// The launcher's main function. `arguments` are those from the launcher argument on. It returns only on failure.
pub fn enter(arguments: &[OsString]) -> ExitCode {
    let Err(reason) = become_program(arguments);
    let _ = Message::new("unavailable", reason, "").write_to(&mut std::io::stdout());
    let _ = std::io::stdout().flush();
    ExitCode::FAILURE
}

fn become_program(arguments: &[OsString]) -> Result<std::convert::Infallible, String> {
    let [_, policy, rest @ ..] = arguments else { return Err("the launcher was given no policy".into()) };
    let policy: Policy = serde_json::from_slice(policy.as_encoded_bytes()).map_err(|error| error.to_string())?;
    if policy.stage != Stage::Prove {
        limit(&policy).map_err(|error| format!("limits cannot be set: {error}"))?;
    }
    if policy.stage == Stage::Confine {
        #[cfg(target_os = "linux")]
        super::linux::confine(&policy)?;
        #[cfg(target_os = "macos")]
        super::macos::relaunch(&policy, arguments)?;
    }
    let is_reachable = std::fs::File::open(&policy.canary).is_ok()
        || std::fs::File::options().append(true).open(&policy.canary).is_ok();
    if policy.stage != Stage::Unconfined && is_reachable {
        return Err("the sandbox failed its test on a canary file".into());
    }
    let mut stdout = std::io::stdout();
    Message::new("confined", "", "")
        .write_to(&mut stdout)
        .and_then(|()| stdout.flush())
        .map_err(|error| error.to_string())?;
    Err(format!("{} cannot be started: {}", policy.program.display(), Command::new(&policy.program).args(rest).exec()))
}

fn limit(policy: &Policy) -> nix::Result<()> {
    // A session of its own has no terminal to reach, and can be ended as a whole.
    nix::unistd::setsid()?;
    let lower = |resource, most: u64| {
        setrlimit(resource, most, most).or_else(|error| if error == nix::Error::EPERM { Ok(()) } else { Err(error) })
    };
    lower(Resource::RLIMIT_CPU, policy.processor_seconds)?;
    lower(Resource::RLIMIT_CORE, 0)?;
    lower(Resource::RLIMIT_FSIZE, 0)?;
    lower(Resource::RLIMIT_NOFILE, 64)?;
    // macOS does not enforce limits on memory. V8 reserves far more addresses than it uses.
    if cfg!(target_os = "linux") {
        lower(Resource::RLIMIT_DATA, MEMORY_BYTES)?;
        lower(Resource::RLIMIT_AS, if policy.may_start_threads { MEMORY_BYTES * 16 } else { MEMORY_BYTES })?;
    }
    Ok(())
}
