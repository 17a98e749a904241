//! Runs the user's real programs where they can read themselves and nothing else, write nowhere, reach no network
//! and start nothing.
//!
//! A [`Jail`] starts each program through a launcher: a program that calls [`enter`], usually the caller's own.
//! The launcher confines itself, proves that on a canary file, and then becomes the program.

#[cfg(unix)]
mod launch;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod locate;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod process;
#[cfg(unix)]
mod screen;
#[cfg(unix)]
mod wire;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

#[cfg(unix)]
pub use self::{launch::enter, process::Jail};

/// How a [`Jail`] starts programs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The program that calls [`enter`].
    pub launcher: PathBuf,
    /// The argument that makes it do so, with the arguments that follow.
    pub launcher_argument: OsString,
    /// Where to look for programs, in the form of `$PATH`.
    pub search_path: OsString,
    /// Where the system has no sandbox, run programs that pass a screening of their text without one.
    pub allows_unconfined: bool,
    /// How long one script may take. It gets two thirds of this as processor time.
    pub time_limit: Duration,
}

/// The time limit that suits real work.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);

/// On this system no program is started.
#[cfg(not(unix))]
pub struct Jail;

#[cfg(not(unix))]
const UNAVAILABLE: &str = "scripts are replayed only on Linux and macOS, where WSL counts as Linux";

#[cfg(not(unix))]
impl Jail {
    /// A jail that refuses everything.
    pub fn new(_: Settings) -> Jail {
        Jail
    }
}

#[cfg(not(unix))]
impl crate::script::Runner for Jail {
    fn converse(
        &self,
        _: &crate::script::Script,
        _: &mut dyn FnMut(crate::script::Message) -> crate::script::Next,
    ) -> Result<(), String> {
        Err(UNAVAILABLE.into())
    }

    fn filter(&self, _: &crate::script::Filter) -> Result<(u8, bytes::Bytes), String> {
        Err(UNAVAILABLE.into())
    }
}

/// On this system there is nothing to enter.
#[cfg(not(unix))]
pub fn enter(_: &[OsString]) -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
