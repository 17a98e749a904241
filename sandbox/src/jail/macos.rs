//! `sandbox-exec`, with a profile that denies everything it does not name.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::launch::{Policy, Stage};

/// dyld needs to read `/` itself. All of `/System` must not be allowed: the user's files are under it too.
const PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec file-read* file-map-executable (literal (param "LAUNCHER")) (literal (param "PROGRAM")))
(allow file-read* (literal "/") (literal "/dev/null") (literal "/dev/urandom"))
(allow file-read* file-map-executable
  (subpath "/usr/lib") (subpath "/System/Library") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/opt/homebrew/Cellar") (subpath "/opt/homebrew/opt") (subpath "/usr/local/Cellar") (subpath "/usr/local/opt"))
(allow file-read-metadata)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name "kern.hostname") (sysctl-name "kern.version"))
"#;

/// Starts the launcher again inside the sandbox.
pub(super) fn relaunch(policy: &Policy, arguments: &[OsString]) -> Result<Infallible, String> {
    let launcher = std::env::current_exe().and_then(std::fs::canonicalize).map_err(|error| error.to_string())?;
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut define = |name: &str, path: &Path| {
        command.arg("-D").arg([OsString::from(format!("{name}=")), path.into()].into_iter().collect::<OsString>());
    };
    define("LAUNCHER", &launcher);
    define("PROGRAM", &policy.program);
    let mut profile = PROFILE.to_owned();
    for (number, path) in policy.readable.iter().filter_map(|path| path.canonicalize().ok()).enumerate() {
        define(&format!("OWN{number}"), &path);
        // A framework build of Python starts itself again from inside its framework.
        let starts = if path.to_string_lossy().contains(".framework") { "process-exec" } else { "" };
        profile += &format!("(allow {starts} file-read* file-map-executable (subpath (param \"OWN{number}\")))\n");
    }
    let inner =
        serde_json::to_string(&Policy { stage: Stage::Prove, ..policy.clone() }).map_err(|error| error.to_string())?;
    command.arg("-p").arg(profile).arg(launcher).args(arguments.first()).arg(inner).args(arguments.iter().skip(2));
    Err(format!("sandbox-exec cannot be started: {}", command.exec()))
}
