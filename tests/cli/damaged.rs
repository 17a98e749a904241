//! Bad input costs only the damaged record, and is reported with its file and line.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::home::Home;
use crate::recording::EVERY_SESSION;
use crate::session::{KILN, Session, assert_has, stderr_of};

/// The calls are on lines 2, 4 and 6, each with its result after it.
fn three_files() -> Session {
    let mut session = Session::new("a", KILN);
    for name in ["a", "b", "c"] {
        session.write(name, &format!("{name} é\n"));
    }
    session
}

/// Recovers `bytes` in place of the session's transcript, and gives the lines that are reported as damaged.
#[track_caller]
fn assert_all_three(session: &Session, bytes: &[u8]) -> Vec<usize> {
    let home = Home::new();
    home.write(&session.file(), bytes);
    let recovered = home.recover(&EVERY_SESSION);
    for name in ["a", "b", "c"] {
        recovered.assert_file(name, "replayed-unverified", &format!("{name} é\n"));
    }
    let lines = |text: &str| -> Vec<usize> {
        text.split(".jsonl:").skip(1).filter_map(|rest| rest.split(':').next()?.parse().ok()).collect()
    };
    assert_eq!(lines(&stderr_of(&home, &["list"], 0)), lines(&recovered.report()));
    lines(&recovered.report())
}

fn cut_after(line: &mut Vec<u8>, end: &[u8]) {
    line.truncate(memchr::memmem::find(line, end).unwrap() + end.len());
}

fn replace(line: &mut Vec<u8>, old: &str, new: &[u8]) {
    *line = bstr::ByteSlice::replace(&line[..], old, new);
}

#[test]
fn torn_lines_are_reported_and_the_rest_is_read() {
    let mut session = three_files();
    session.prompt("Encore un café");
    session.write("d", "d\n");
    session.prompt("Merci");
    cut_after(&mut session.lines[7], b"caf\xc3");
    cut_after(&mut session.lines[10], b"Mer");
    assert_eq!(assert_all_three(&session, session.bytes().trim_ascii_end()), [8, 11]);
    session.recover(&[]).1.assert_file("d", "replayed-unverified", "d\n");
}

#[test]
fn a_line_torn_just_after_a_brace_is_reported() {
    let mut session = three_files();
    session.write("d", "fn main() {}\n");
    cut_after(&mut session.lines[7], b"{}");
    session.lines.pop();
    assert_eq!(assert_all_three(&session, &session.bytes()), [8]);
}

#[test]
fn a_write_or_edit_whose_call_is_torn_is_taken_from_its_result() {
    let mut session = Session::new("a", KILN);
    session.write("a", "one two\n");
    session.edit("a", "one", "1");
    session.write("b", "new\n");
    cut_after(&mut session.lines[3], b"\"Edit\"");
    session.lines[5].fill(0);
    let (_home, recovered) = session.recover(&[]);
    recovered.assert_file("a", "replayed-unverified", "1 two\n");
    recovered.assert_file("b", "replayed-unverified", "new\n");
}

#[test]
fn a_file_that_a_torn_command_names_is_not_vouched_for() {
    let mut session = Session::new("a", KILN);
    for name in ["named.txt", "other.txt", "seen.txt"] {
        session.write(name, "one\n");
    }
    session.bash("sed -i s/one/two/ named.txt seen.txt && echo done", "done");
    cut_after(&mut session.lines[7], b"&& ec");
    session.read("seen.txt", "two\n");
    let (_home, recovered) = session.recover(&[]);
    recovered.assert_file("named.txt", "partial", "two\n");
    assert_has(&recovered.named("named.txt")["notes"], "torn");
    recovered.assert_file("other.txt", "replayed-unverified", "one\n");
    recovered.assert_file("seen.txt", "checkpoint-verified", "two\n");
}

#[test]
fn wherever_a_call_is_torn_after_naming_its_file_the_old_text_is_not_vouched_for() {
    let session = Session::new("a", KILN);
    let mut agent = session.subagent("a1");
    for name in ["edited", "scripted", "rewritten"] {
        agent.write(name, "one\n");
    }
    agent.edit("edited", "one", "two");
    agent.bash("python3 -c \"open('scripted', 'w').write('two'); print('done')\"", "done");
    agent.bash("cat > rewritten <<'EOF'\nfirst\nsécond\nEOF", "");
    for (line, end) in [(6, &b"new_str"[..]), (8, b"; pri"), (10, b"\\ns\xc3")] {
        cut_after(&mut agent.lines[line], end);
    }
    let home = session.home();
    agent.save(&home);
    let recovered = home.recover(&EVERY_SESSION);
    recovered.assert_file("edited", "partial", "one\n");
    recovered.assert_file("rewritten", "partial", "first\n");
    assert_eq!(recovered.named("scripted")["status"], "partial");
}

#[test]
fn runs_of_nul_cost_nothing_around_them() {
    let mut session = three_files();
    session.lines[3].splice(0..0, [0; 5000]);
    session.lines[4].extend([0; 10]);
    assert_eq!(assert_all_three(&session, &[session.bytes(), vec![0; 4096]].concat()), [4, 5, 8]);
}

#[test]
fn records_that_run_together_are_all_read() {
    let session = three_files();
    assert_eq!(assert_all_three(&session, &session.lines.concat()), [0; 0]);
}

#[test]
fn a_record_that_follows_a_torn_one_on_its_line_is_read() {
    let mut session = three_files();
    let torn = session.lines[0][..90].to_vec();
    session.lines[3].splice(0..0, torn);
    assert_eq!(assert_all_three(&session, &session.bytes()), [4]);
}

#[test]
fn a_bookkeeping_record_run_together_with_a_call_is_read_too() {
    let mut session = three_files();
    session.lines[3].extend(br#"{"type":"custom-title","customTitle":"Glazes"}"#);
    session.lines[4].extend(br#"{"type":"last-prompt","lastPrompt":"Go"}"#);
    assert_eq!(assert_all_three(&session, &session.bytes()), [0; 0]);
    assert_has(session.home().succeed(&["list"]), "Glazes");
}

#[test]
fn a_lone_surrogate_becomes_the_replacement_character() {
    let mut session = Session::new("a", KILN);
    session.write("a", "cut HALF here\n");
    session.edit("a", "here", "HALF");
    session.bash("echo HALF > b; echo HALF", "HALF");
    replace(&mut session.lines[0], "kiln\"}", b"HALF\"}");
    session.lines.iter_mut().for_each(|line| replace(line, "HALF", br"\ud83c"));
    let (home, recovered) = session.recover(&[]);
    recovered.assert_file("a", "replayed-unverified", "cut \u{fffd} \u{fffd}\n");
    recovered.assert_file("b", "replayed-unverified", "\u{fffd}\n");
    assert_has(home.succeed(&["list"]), "Fire the \u{fffd}");
}

#[test]
fn a_bom_crlf_blank_lines_and_unknown_types_are_no_damage() {
    let mut session = three_files();
    session.lines.insert(3, br#"{"type":"hologram","message":7,"cwd":[],"user":{"type":"user"}}"#.into());
    session.lines.insert(3, Vec::new());
    let bytes = [b"\xef\xbb\xbf", &session.lines.join(&b"\r\n"[..])[..]].concat();
    assert_eq!(assert_all_three(&session, &bytes), [0; 0]);
}

#[test]
fn lines_that_are_no_records_are_reported() {
    let mut session = three_files();
    session.raw("not JSON");
    session.raw("[".repeat(100_000));
    assert_eq!(assert_all_three(&session, &session.bytes()), [8, 9]);
}

#[test]
fn a_transcript_that_cannot_be_read_is_named_whatever_is_selected() {
    let home = three_files().home();
    symlink("nowhere", home.join(".claude/projects/-home-ida-kiln/dangling.jsonl")).unwrap();
    home.write(".claude/projects/-home-ida-kiln/zeroed.jsonl", [0; 4096]);
    // Root may read this one, and then finds it damaged.
    let locked = home.write(".claude/projects/-home-ida-kiln/locked.jsonl", "{\"torn");
    std::fs::set_permissions(locked, PermissionsExt::from_mode(0o000)).unwrap();
    let recovered = home.recover(&EVERY_SESSION);
    assert_eq!(recovered.names(), ["a", "b", "c"]);
    for name in ["dangling.jsonl", "zeroed.jsonl", "locked.jsonl"] {
        assert_has(recovered.report(), name);
        assert_has(stderr_of(&home, &["list", "--since", "2000-01-01"], 0), name);
    }
}

#[test]
fn a_very_long_line_is_read() {
    let (mut session, text) = (three_files(), "x".repeat(13 << 20));
    session.write("long", &text);
    let (_home, recovered) = session.recover(&[]);
    assert_eq!(recovered.names(), ["a", "b", "c", "long"]);
    assert!(recovered.text_of(recovered.named("long")) == text);
}

#[test]
fn a_gap_or_a_cycle_among_the_parents_hides_no_edit() {
    let mut session = Session::new("a", KILN);
    session.write("a", "one two\n");
    session.parent = Some("never-written".into());
    session.prompt("Go on");
    session.edit("a", "one", "1");
    session.parent = Some("uuid-a00000000009".into());
    session.prompt("And on");
    session.edit("a", "two", "2");
    session.recover(&[]).1.assert_file("a", "replayed-unverified", "1 2\n");
}

#[test]
fn only_calls_that_took_effect_are_applied() {
    let mut session = Session::new("a", KILN);
    let refusal = "The user doesn't want to proceed with this tool use. The tool use was rejected.";
    let (path, error) = ("/home/ida/kiln/a", "<tool_use_error>File has been modified since read</tool_use_error>");
    session.write("a", "one\n");
    session.fail("Write", json!({"file_path": path, "content": "failed"}), error);
    session.fail("Edit", json!({"file_path": path, "old_string": "one", "new_string": "failed"}), error);
    session.fail("Bash", json!({"command": "echo refused > a"}), refusal);
    session.fail("Bash", json!({"command": "echo ran > b; false"}), "Exit code 1");
    session.call("Write", json!({"file_path": "/home/ida/kiln/last", "content": "unconfirmed\n"}));
    let (_home, recovered) = session.recover(&[]);
    recovered.assert_file("a", "replayed-unverified", "one\n");
    recovered.assert_file("b", "replayed-unverified", "ran\n");
    recovered.assert_file("last", "partial", "unconfirmed\n");
}

#[test]
fn an_ambiguous_prefix_lists_the_candidates_as_plain_text() {
    let mut first = Session::new("ab1", KILN);
    first.raw(json!({"type": "custom-title", "customTitle": "Red \u{1b}[31m glaze"}).to_string());
    let (home, second) = (first.home(), Session::new("ab2", "/home/ida/wheel"));
    second.save(&home);
    let error = stderr_of(&home, &["recover", "--session", "ab"], 1);
    for part in [&first.id, &second.id, "/home/ida/wheel", "glaze"] {
        assert_has(&error, part);
    }
    assert!(!error.contains('\u{1b}'));
}

#[test]
fn a_selection_that_matches_nothing_says_where_it_looked_and_leaves_nothing() {
    let home = three_files().home();
    let selections: [&[&str]; 6] = [
        &[],
        &["--session", "f"],
        &["--since", "2026-04-01"],
        &["--project", "wheel"],
        &["/home/ida/kiln/zzz"],
        &["/srv/elsewhere"],
    ];
    for selection in selections {
        let error = stderr_of(&home, &[&["recover"], selection].concat(), 1);
        assert_has(error, &format!("looked at 1 session in {}", home.join(".claude/projects").display()));
        assert_eq!(home.path().read_dir().unwrap().count(), 1, "{selection:?}");
    }
}

/// The step must be given up with a reason, and cost no other.
#[track_caller]
fn assert_ends_at_a_limit(command: &str) {
    let mut session = Session::new("a", KILN);
    session.bash(command, "");
    session.write("after", "fine\n");
    let (_home, recovered) = session.recover(&[]);
    recovered.assert_file("after", "replayed-unverified", "fine\n");
    for entry in recovered.files().iter().filter(|entry| entry["path"] != "/home/ida/kiln/after") {
        assert!(entry["status"] == "partial" || entry["status"] == "lost", "{command:.80}: {entry:#}");
    }
    let log = std::fs::read_to_string(recovered.out.join("replay-log.tsv")).unwrap();
    let mut reasons =
        log.lines().filter(|row| row.contains("\tnot replayed\t")).filter_map(|row| row.split('\t').nth(6));
    let is_limit =
        |reason: &str| ["limit", "more than", "deep", "not come to an end"].iter().any(|sign| reason.contains(sign));
    assert!(reasons.any(is_limit), "{command:.80}: {log:.3000}");
}

#[test]
fn endless_loops_end() {
    assert_ends_at_a_limit("echo a > out; while true; do :; done; echo b > out");
    assert_ends_at_a_limit("echo a | sed ':a;ba' > out");
}

#[test]
fn deep_nesting_ends() {
    assert_ends_at_a_limit("f() { f; }; f > out");
    assert_ends_at_a_limit(r#"x='eval "$x"'; eval "$x" > out"#);
    assert_ends_at_a_limit(&format!("echo {}x{} > out", "$(echo ".repeat(5000), ")".repeat(5000)));
    assert_ends_at_a_limit(&format!("{}echo x{} > out", "{ ".repeat(5000), "; }".repeat(5000)));
}

#[test]
fn huge_output_ends() {
    assert_ends_at_a_limit("echo {1..9999}{1..9999}{1..9999} > out");
    assert_ends_at_a_limit("x=0123456789; while true; do x=$x$x; done; echo $x > out");
}

#[test]
fn seq_and_printf_state_their_limits() {
    for command in ["seq 1 99999999999 > out", "printf '%9999999999s' x > out"] {
        let mut session = Session::new("a", KILN);
        session.bash(command, "");
        let (_home, recovered) = session.recover(&[]);
        assert_has(std::fs::read_to_string(recovered.out.join("replay-log.tsv")).unwrap(), "more than");
    }
}

#[test]
fn a_command_that_was_wiped_out_makes_drafts_of_the_files_before_it() {
    let mut session = Session::new("a", KILN);
    session.write("before.txt", "old\n");
    session.bash("sed -i s/old/new/ before.txt", "");
    session.write("after.txt", "whole\n");
    let text = String::from_utf8(session.bytes()).unwrap();
    let wiped = |line: &str| if line.contains("sed -i") { "\0".repeat(line.len()) } else { line.into() };
    let home = session.home();
    home.write(&session.file(), text.lines().map(|line| wiped(line) + "\n").collect::<String>());
    let recovered = home.recover(&["--session", "a"]);
    recovered.assert_file("before.txt", "partial", "old\n");
    recovered.assert_file("after.txt", "replayed-unverified", "whole\n");
}

#[test]
fn zeros_in_place_of_a_whole_step_make_drafts_of_the_files_before_it() {
    let mut session = Session::new("a", KILN);
    session.write("a", "old\n");
    session.bash("sed -i s/old/new/ a", "");
    session.write("b", "later\n");
    let wiped = session.lines.drain(2..4).map(|line| line.len() + 1).sum();
    session.lines[2].splice(..0, vec![0; wiped]);
    let (_home, recovered) = session.recover(&[]);
    recovered.assert_file("a", "partial", "old\n");
    recovered.assert_file("b", "replayed-unverified", "later\n");
}

#[test]
fn a_transcript_in_another_form_gets_one_message_that_names_it() {
    let mut session = Session::new("a", KILN);
    session.write("a", "x\n");
    let records: Vec<serde_json::Value> =
        session.lines.iter().map(|line| serde_json::from_slice(line).unwrap()).collect();
    let wide = format!("\u{feff}{}", String::from_utf8(session.bytes()).unwrap());
    for (bytes, cause) in [
        (wide.encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16"),
        (serde_json::to_vec_pretty(&records).unwrap(), "jq -c '.[]'"),
        (records.iter().map(|record| format!("{record:#}\n")).collect::<String>().into_bytes(), "several lines"),
    ] {
        let home = session.home();
        std::fs::write(session.save(&home), bytes).unwrap();
        let errors = stderr_of(&home, &["recover", "--since", "2000-01-01"], 1);
        assert_has(&errors, cause);
        assert_eq!(errors.matches(".jsonl:").count(), 1, "{errors}");
    }
}
