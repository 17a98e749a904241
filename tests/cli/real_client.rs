//! Moved and restored sessions, and the guard, in the real Claude Code.

use std::path::{Path, PathBuf};

use crate::home::{Home, stdout_of};
use crate::session::assert_has;

fn tool(name: &str) -> std::process::Command {
    let shared = std::env::var_os("RESPOOL_SHARED")
        .map_or(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared"), PathBuf::from);
    let mut command = std::process::Command::new("/usr/bin/python3");
    command.arg(shared.join("tools").join(name)).stdin(std::process::Stdio::null());
    command
}

/// Runs a script where `home` is /home/dev, and both `claude` and `respool` work.
fn in_jail(home: &Home, script: &str) -> String {
    let bind = format!("{}:/tmp/bin/respool", crate::home::respool());
    stdout_of(tool("with-client").arg(home.path()).args([
        "--bind",
        &bind,
        "--",
        "bash",
        "-ec",
        &format!("PATH=/tmp/bin:$PATH; cd; {script}"),
    ]))
}

/// The picker hides sessions that were started with -p, so these pass for typed ones.
const TWO_TURNS: &str = r#"mkdir kiln; cd kiln; claude -p first-prompt; claude -c -p second-prompt; cd
    sed -i 's/"entrypoint":"sdk-cli"/"entrypoint":"cli"/' .claude/projects/*/*.jsonl
    python3 -c 'import json; c = json.load(open(".claude.json")); c["projects"] = {"/home/dev/kiln": {"hasTrustDialogAccepted": True}}; json.dump(c, open(".claude.json", "w"))'"#;

/// Runs `script`, which ends in the project's folder, and then finds the session in the picker and resumes it.
fn assert_listed_and_resumed(home: &Home, script: &str) -> String {
    let picker = "tmux -S /tmp/picker new -d -x 120 'claude --resume'; for _ in $(seq 80); do sleep .25; tmux -S /tmp/picker capture-pane -p > ~/screen; \
        grep -q second-prompt ~/screen && break; done; tmux -S /tmp/picker kill-server";
    let output = in_jail(home, &format!("{script}; {picker}; claude -c -p third-prompt"));
    let screen = std::fs::read_to_string(home.join("screen")).unwrap();
    assert!(screen.contains("Resume session") && screen.contains("second-prompt"), "{screen}");
    let requests = std::fs::read_to_string(home.join("requests.jsonl")).unwrap();
    let last = requests.lines().rfind(|request| request.contains("third-prompt")).unwrap();
    ["first-prompt", "second-prompt"].iter().for_each(|prompt| assert_has(last, prompt));
    output
}

#[test]
#[ignore = "needs bubblewrap and the real client"]
fn the_client_lists_and_resumes_after_a_remap() {
    let remap = "mv kiln 'my oven'; respool remap kiln 'my oven'; cd 'my oven'";
    assert_listed_and_resumed(&Home::new(), &format!("{TWO_TURNS}; {remap}"));
}

#[test]
#[ignore = "needs bubblewrap and the real client"]
fn the_client_lists_and_resumes_after_a_restore_from_another_home() {
    let (old, new) = (Home::new(), Home::new());
    in_jail(&old, &format!("{TWO_TURNS}; respool remap /home/dev /Users/ida"));
    old.succeed(&["backup", new.join("b.zip").to_str().unwrap()]);
    let output = assert_listed_and_resumed(&new, "respool restore b.zip --yes; mkdir kiln; cd kiln");
    assert_has(output, "Remap /Users/ida to /home/dev");
}

#[test]
#[ignore = "needs bubblewrap and the real client"]
fn the_guard_stops_the_client() {
    let home = Home::new();
    home.write("guard.py", include_str!("guarded_client.py"));
    std::fs::create_dir(home.join("kiln")).unwrap();
    let output = in_jail(&home, "respool setup --guard; cd kiln; python3 ../guard.py");
    assert_has(output, "written: ['notes.md']");
}
