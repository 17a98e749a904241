//! The shell hook, in real interactive shells.

use std::io::Write;
use std::process::Stdio;

use crate::home::stdout_of;
use crate::reopen_desk::{Desk, eventually};
use crate::session::assert_has;

/// Types lines at a shell on a terminal, each once its cue has been printed, and prints all that was shown.
const TYPIST: &str = r#"
import json, os, pty, signal, sys, termios
signal.alarm(60)
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
import fcntl, struct
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 40, 200, 0, 0))
def read():
    try:
        shown = os.read(terminal, 4096)
    except OSError:
        return b""
    sys.stdout.buffer.write(shown)
    return shown
for cue, line in json.load(sys.stdin):
    seen = b""
    while cue.encode() not in seen:
        seen += read() or sys.exit("the shell ended before " + cue)
    os.write(terminal, line.encode() + b"\r") if line else os.kill(pid, signal.SIGHUP)
while read():
    pass
"#;

/// An empty line stands for a hangup.
fn typed(desk: &Desk, shell: &str, lines: &[(&str, &str)]) -> String {
    let mut python = desk.program("python3");
    python.args(["-c", TYPIST, shell]).env("TERM", "xterm").current_dir(desk.folder("my $kiln"));
    let mut typist = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    typist.stdin.take().unwrap().write_all(&serde_json::to_vec(lines).unwrap()).unwrap();
    let output = typist.wait_with_output().unwrap();
    let shown = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{shown}");
    shown
}

fn check_hook(shell: &str, rc: &str, content: &str) {
    let desk = Desk::new();
    let id = desk.session("a1", &desk.folder("kiln"), 1, "hello");
    let _client = desk.start(desk.program("claude").args(["--resume", &id]));
    desk.home.write(rc, content);
    let shown = typed(&desk, shell, &[("]0;my $kiln-", "ccstatus"), ("shell ", "")]);
    assert_has(&shown, &desk.folder("my $kiln"));
    let autosave = desk.home.join(".local/share/ghostty-sessions/.autosave.json");
    eventually("the hangup saves", || std::fs::read_to_string(&autosave).is_ok_and(|plan| plan.contains(&id)));
    eventually("the user's own trap runs", || desk.home.join("own trap").exists());

    std::fs::remove_file(&autosave).unwrap();
    let age = if shell == "fish" { "set _gs_saved 0" } else { "_gs_saved=-300" };
    let wait = format!("sh -c 'until [ -e {} ]; do sleep 0.1; done; echo sa\"\"ved'", autosave.display());
    typed(&desk, shell, &[("]0;my $kiln-", age), ("]0;my $kiln-", &wait), ("saved\r", "exit")]);
}

#[test]
fn bash_registers_saves_and_keeps_traps() {
    let load = "eval \"$(respool sessions shell-init bash)\"\n";
    check_hook("bash", ".bashrc", &format!("set -u; trap \"touch ~/'own trap'\" EXIT\n{load}{load}"));
}

#[test]
#[ignore = "needs zsh"]
fn zsh_registers_saves_and_keeps_traps() {
    check_hook("zsh", ".zshrc", "zshexit() { touch ~/'own trap' }\neval \"$(respool sessions shell-init zsh)\"\n");
}

#[test]
#[ignore = "needs fish"]
fn fish_registers_saves_and_keeps_traps() {
    let rc = "function own --on-event fish_exit; touch ~/'own trap'; end\nrespool sessions shell-init fish | source\n";
    check_hook("fish", ".config/fish/config.fish", rc);
}

#[test]
fn the_restore_is_offered_once_a_boot_and_not_on_a_skipped_day() {
    let desk = Desk::new();
    desk.session("a1", &desk.folder("kiln"), 1, "hello");
    stdout_of(&mut desk.respool(&["sessions", "new-plan"]));
    desk.home.write(".bashrc", "eval \"$(respool sessions shell-init bash)\"\n");
    let is_silent = || !typed(&desk, "bash", &[("]0;my", "exit")]).contains("Restore");
    let skip = format!(".local/share/ghostty-sessions/.skip_restore_{}", jiff::Timestamp::now().strftime("%Y%m%d"));
    let skip = desk.home.write(&skip, "");
    assert!(is_silent());
    // A flag from before the boot is stale.
    std::fs::File::options().write(true).open(skip).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_has(typed(&desk, "bash", &[("Restore the windows", "y"), ("]0;my", "exit")]), "claude --resume a1");
    assert!(is_silent());
}
