//! `backup` and `restore`.

use std::io::Write;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::home::Home;
use crate::remap::{json_at, rollback_id, tree, worked};
use crate::session::{KILN, Session, assert_has, stderr_of};

pub fn age(file: &std::path::Path, days: u64) {
    std::fs::File::open(file)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(days * 86_400 + 60))
        .unwrap();
}

fn furnished() -> (Home, Session) {
    let session = worked("a", KILN);
    let home = session.home();
    home.write(".claude/.credentials.json", "login-of-ida");
    home.write(".claude/debug/log", "noise");
    home.write(".claude/novel/thing", "new");
    home.write(".claude/skills/glaze/SKILL.md", "dip");
    home.write(".claude/history.jsonl", format!("{}\n", json!({"display": "hi", "timestamp": 2, "project": KILN})));
    home.write(
        ".claude/plugins/known_marketplaces.json",
        json!({"m": {"installLocation": "/home/ida/.claude/plugins/m"}}).to_string(),
    );
    home.write(
        ".claude/settings.json",
        json!({"model": "a", "theme": "dark", "hooks": {"Stop": [{"hooks": [{"command": "/home/ida/ping"}]}]}})
            .to_string(),
    );
    home.write(".claude.json", json!({"primaryApiKey": "login-of-ida", "mcpServers": {"pots": {"command": "pots"}}, "projects": {KILN: {"hasTrustDialogAccepted": true}}}).to_string());
    (home, session)
}

fn place(home: &Home, name: &str) -> String {
    home.join(name).to_str().unwrap().into()
}

#[test]
fn a_backup_holds_the_work_and_no_login_and_never_drops_anything() {
    let (home, mut session) = furnished();
    std::fs::create_dir_all(session.scratchpad(&home))
        .and_then(|()| std::fs::write(session.scratchpad(&home) + "/clip.bin", [0, 1]))
        .unwrap();
    let output = home.succeed(&["backup", "b"]);
    ["Back up 1 session", "novel", "holds your conversations", "respool rollback"]
        .iter()
        .for_each(|part| assert_has(&output, part));
    let first = tree(&home.join("b"));
    assert!(
        first.contains_key("novel/thing")
            && first.contains_key(".claude.json.snapshot")
            && !first.contains_key("debug/log")
    );
    assert!(first.values().all(|(bytes, _)| !String::from_utf8_lossy(bytes).contains("login-of-ida")));
    assert_has(home.succeed(&["backup", "b"]), "Nothing needs to change");
    session.write("more.txt", "more\n");
    session.save(&home);
    assert_has(home.succeed(&["backup", "b"]), "Copy 1 file");
    Session::new("a", KILN).save(&home);
    home.write(".claude.json", "{}");
    std::fs::remove_dir_all(home.join(".claude/skills")).unwrap();
    assert_has(home.succeed(&["backup", "b"]), "has shrunk");
    assert_eq!(std::fs::read(home.join(&session.file().replace(".claude", "b"))).unwrap(), session.bytes());
    assert!(
        home.join("b/skills/glaze/SKILL.md").exists()
            && json_at(&home, "b/.claude.json.snapshot")["projects"][KILN].is_object()
    );
    assert_has(home.succeed(&["backup", "b", "--verify"]), "intact");
    [".claude", "tmp"].iter().for_each(|name| std::fs::remove_dir_all(home.join(name)).unwrap());
    let recovered = home.recover(&["--claude-dir", "b", "--session", "a"]);
    recovered.assert_file("more.txt", "replayed-unverified", "more\n");
    recovered.assert_file("clip.bin", "copied", "\0\u{1}");
    home.write("b/novel/thing", "rot");
    assert_has(stderr_of(&home, &["backup", "b", "--verify"], 1), "novel/thing");
}

#[test]
fn a_backup_goes_only_where_it_harms_nothing() {
    let (home, _) = furnished();
    home.write("papers/thesis", "mine");
    ["papers", ".", ".claude"]
        .iter()
        .for_each(|folder| assert_has(stderr_of(&home, &["backup", folder], 1), "neither empty nor a backup"));
    assert_has(home.succeed(&["backup", ".claude/b"]), "inside the config folder");
    assert_has(home.succeed(&["backup", ".claude/b"]), "Nothing needs to change");
}

#[test]
fn a_restore_to_another_home_remaps_merges_and_can_be_undone() {
    for name in ["b", "b.zip"] {
        let ((old, session), new) = (furnished(), Home::new());
        age(&old.join(&session.file()), 90);
        old.succeed(&["backup", name]);
        new.write(".claude/.credentials.json", "login-of-bo");
        new.write("dotfiles/settings.json", r#"{"model": "b", "cleanupPeriodDays": 5000000}"#);
        std::os::unix::fs::symlink(new.join("dotfiles/settings.json"), new.join(".claude/settings.json")).unwrap();
        new.write(".claude/history.jsonl", "{\"timestamp\":1}\n{\"timestamp\":3}\n");
        new.write(".claude.json", r#"{"primaryApiKey": "login-of-bo"}"#);
        let (before, source, kiln) = (tree(new.path()), place(&old, name), place(&new, "kiln"));
        assert_has(stderr_of(&new, &["restore", &source], 1), "--yes");
        let output = new.succeed(&["restore", &source, "--yes"]);
        ["This installs hooks Stop", "This installs mcpServers pots", "Sessions here now: 1"]
            .iter()
            .for_each(|part| assert_has(&output, part));
        let settings = json!({"model": "b", "theme": "dark", "cleanupPeriodDays": 5000000, "hooks": {"Stop": [{"hooks": [{"command": place(&new, "ping")}]}]}});
        assert_eq!(json_at(&new, "dotfiles/settings.json"), settings);
        let config = json!({"primaryApiKey": "login-of-bo", "mcpServers": {"pots": {"command": "pots"}}, "projects": {&kiln: {"hasTrustDialogAccepted": true}}});
        assert_eq!(json_at(&new, ".claude.json"), config);
        assert_eq!(
            json_at(&new, ".claude/plugins/known_marketplaces.json")["m"]["installLocation"],
            place(&new, ".claude/plugins/m")
        );
        assert_has(std::fs::read_to_string(new.join(".claude/history.jsonl")).unwrap().lines().nth(1).unwrap(), &kiln);
        assert_eq!(new.succeed(&["show", &format!("{kiln}/note.txt")]), "/home/ida/kiln/note.txt\n");
        assert_has(new.succeed(&["restore", &source, "--yes"]), "Nothing needs to change");
        new.succeed(&["rollback", rollback_id(&output)]);
        assert_eq!(tree(new.path()), before);
    }
}

#[test]
fn a_transcript_is_replaced_only_by_one_that_continues_it() {
    let mut session = worked("a", "/srv/kiln");
    let (here, there) = (session.home(), Home::new());
    let restore = |session: &Session| {
        session.save(&there);
        here.succeed(&["restore", &place(&there, ".claude"), "--yes"])
    };
    session.write("b.txt", "b\n");
    restore(&session);
    restore(&worked("a", "/srv/kiln"));
    assert_eq!(std::fs::read(here.join(&session.file())).unwrap(), session.bytes());
    assert_eq!(json_at(&here, ".claude/settings.json"), json!({"cleanupPeriodDays": 999999}));
    let mut fork = worked("a", "/srv/kiln");
    fork.raw(r#"{"type":"user","uuid":"fork","message":{"content":"another way"}}"#);
    assert_has(restore(&fork), "went on differently");
    let kept: Vec<_> = tree(&here.join(".claude/projects")).into_values().map(|(bytes, _)| bytes).collect();
    assert_eq!(kept, [session.bytes(), fork.bytes()]);
}

#[test]
fn a_restore_stops_where_the_sweep_would_take_it_and_can_take_one_project() {
    let ((old, session), new) = (furnished(), Home::new());
    worked("b", "/home/ida/loom").save(&old);
    age(&old.join(&session.file()), 90);
    new.write(".claude/remote-settings.json", r#"{"cleanupPeriodDays": 30}"#);
    let arguments =
        ["restore", &place(&old, ".claude"), "--yes", "--project", "kiln", "--map", "/home/ida/kiln=/srv/k"];
    assert_has(stderr_of(&new, &arguments, 1), "--touch");
    assert!(tree(&new.join(".claude/projects")).is_empty());
    new.succeed(&[&arguments[..], &["--touch"]].concat());
    assert!(
        tree(&new.join(".claude/projects"))
            .iter()
            .all(|(name, (_, time))| name.starts_with("-srv-k/")
                && time.elapsed().unwrap_or_default().as_secs() < 86_400)
    );
    assert_eq!(json_at(&new, ".claude.json"), json!({"projects": {"/srv/k": {"hasTrustDialogAccepted": true}}}));
}

#[test]
fn remap_resume_backup_restore_and_recover_in_a_row() {
    let mut session = Session::new("a", KILN);
    session.bash("pwd > where.txt", "");
    let (old, new) = (session.home(), Home::new());
    old.succeed(&["backup", "b"]);
    old.succeed(&["remap", KILN, "/home/ida/oven"]);
    let mut resumed = Session::starting("z", "/home/ida/oven", "2026-04-01T10:00:00Z");
    resumed.bash("pwd >> /home/ida/oven/where.txt", "");
    let transcript = old.join(&format!(".claude/projects/-home-ida-oven/{}.jsonl", session.id));
    std::fs::File::options().append(true).open(transcript).unwrap().write_all(&resumed.bytes()).unwrap();
    old.succeed(&["backup", "b"]);
    new.succeed(&["restore", &place(&old, "b"), "--yes"]);
    assert_eq!(new.succeed(&["list", "--json"]).lines().count(), 1);
    let recovered = new.recover(&["--session", "a"]);
    assert_eq!(recovered.names(), ["where.txt"]);
    assert_eq!(recovered.files()[0]["path"], place(&new, "oven/where.txt"));
    recovered.assert_file("where.txt", "replayed-unverified", "/home/ida/kiln\n/home/ida/oven\n");
}

#[test]
fn a_backup_takes_linked_content_and_never_loses_a_good_copy() {
    let (home, session) = furnished();
    home.write("dotfiles/throw/SKILL.md", "wedge");
    std::os::unix::fs::symlink(home.join("dotfiles/throw"), home.join(".claude/skills/throw")).unwrap();
    home.succeed(&["backup", "b"]);
    home.write(".claude/settings.json", "{\"mod");
    home.write(".claude/skills/glaze/SKILL.md", "");
    for ending in ["one", "two, longer"] {
        home.write(&session.file(), [&session.bytes()[..300], ending.as_bytes()].concat());
        home.succeed(&["backup", "b"]);
    }
    let kept = tree(&home.join("b"));
    assert_eq!(
        (&kept["skills/throw/SKILL.md"].0[..], &kept["skills/glaze/SKILL.md"].0[..]),
        (&b"wedge"[..], &b"dip"[..])
    );
    assert_eq!(json_at(&home, "b/settings.json")["model"], "a");
    for ending in [&session.bytes()[..], b"one", b"two, longer"] {
        assert!(kept.values().any(|(bytes, _)| bytes.ends_with(ending)));
    }
    home.write(".claude/settings.json", "{}");
    home.write("work/projects/x/a.txt", "");
    assert_has(stderr_of(&home, &["setup", "--backup", "work"], 1), "neither empty nor a backup");
}

#[test]
fn a_restore_on_the_same_machine_moves_nothing_and_drops_no_copy() {
    let (session, mut stub) =
        (worked("a", "/home/shared/kiln"), Session::starting("a", "/home/shared/old", "2026-05-01T10:00:00Z"));
    stub.raw(r#"{"type":"user","uuid":"blank","message":{"content":"hello?"}}"#);
    let home = session.home();
    stub.save(&home);
    let before = tree(&home.join(".claude/projects"));
    home.succeed(&["backup", "b"]);
    std::fs::remove_dir_all(home.join(".claude")).unwrap();
    assert_has(home.succeed(&["restore", "b", "--yes"]), "differs between 2 projects");
    assert_eq!(tree(&home.join(".claude/projects")), before);
}

#[test]
fn a_link_that_a_zip_file_cannot_bring_back_is_named() {
    let ((old, _), new) = (furnished(), Home::new());
    std::os::unix::fs::symlink("/opt/glazes", old.join(".claude/skills/glaze/recipes")).unwrap();
    old.succeed(&["backup", new.join("b.zip").to_str().unwrap()]);
    let output = new.run(&["restore", "b.zip", "--yes"]);
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_has(printed, "skills/glaze/recipes is a link to /opt/glazes");
}
