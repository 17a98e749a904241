//! The real client, and real terminals.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::home::{Home, stdout_of};
use crate::reopen_desk::{Desk, Running, statuses};
use crate::session::assert_has;

#[test]
#[ignore = "needs tmux, bubblewrap, npm and the shared tools"]
fn real_clients_come_back_after_restore_restart_and_rescue() {
    let (home, root) = (Home::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let shared = std::env::var_os("RESPOOL_SHARED").map_or(root.join("../shared"), PathBuf::from);
    home.write("story.sh", include_str!("reopen_real.sh"));
    home.write("respool.tmux", include_str!("../../respool.tmux"));
    // npm needs the real environment. The jail hands on none of it.
    let mut jail = std::process::Command::new(shared.join("tools/with-client"));
    jail.arg(home.path()).arg("--bind").arg(format!("{}:/home/dev/.local/bin/respool", env!("CARGO_BIN_EXE_respool")));
    assert_has(stdout_of(jail.args(["--", "bash", "story.sh"])), "the story ended well");
}

#[test]
#[ignore = "needs Xvfb, xterm and kitty"]
fn xterm_and_kitty_open_real_windows() {
    let home = Home::new();
    let mut server = home.program("Xvfb");
    let mut server =
        Running(server.args(["-displayfd", "1", "-nolisten", "tcp"]).stdout(Stdio::piped()).spawn().unwrap());
    let display = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    for terminal in ["xterm", "kitty"] {
        let desk = Desk::new();
        let expected = desk.odd_plan();
        let mut launch = desk.respool(&["sessions", "launch", "plan.json", "--terminal", terminal]);
        launch.env("DISPLAY", format!(":{display}")).env("LIBGL_ALWAYS_SOFTWARE", "1").env("SHELL", "/bin/true");
        assert_eq!(statuses(&mut launch), "a1 opened", "{terminal}");
        assert_eq!(desk.await_calls("claude", 1), [expected], "{terminal}");
    }
}
