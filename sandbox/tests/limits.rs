//! Short commands that would take gigabytes or minutes end at a limit, and say so.
#![allow(clippy::unwrap_used)]

use respool_sandbox::script::NoScripts;
use respool_sandbox::{Command, Dialect, Event, Listing, Machine, Recorded, STACK_BYTES, Sandbox, Text};

/// `$x` and the file `big` hold a million times `a`.
#[track_caller]
fn check(dialect: Dialect, reason: &str, commands: &[&str]) {
    for command in commands {
        let run = || {
            let mut sandbox = Sandbox::default();
            sandbox.vfs.know_folder("/w", Listing::Complete);
            sandbox.vfs.write("/w/big", Text::known("a".repeat(1_000_000) + "\n"));
            sandbox.vfs.write("/w/lines", Text::known("\n".repeat(1_000_000)));
            sandbox.commit();
            let (source, machine) =
                (&format!(": > empty; x=$(< big); {command}"), &Machine { dialect, ..Machine::default() });
            sandbox
                .run(&Command { source, folder: "/w", machine, recorded: &Recorded::default() }, &NoScripts)
                .done
                .events
        };
        let events = std::thread::scope(|scope| {
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).unwrap().join().unwrap()
        });
        let is_stated = |event: &Event| matches!(event, Event::Skipped { reason: given, .. } if given.contains(reason));
        assert!(events.iter().any(is_stated), "{command:.80}: {events:?}");
    }
}

#[test]
fn output_is_limited_before_it_is_made() {
    let commands = [
        r#"seq -s "$x" 100000"#,
        r#"cut -d a -f 1- --output-delimiter "$x" big"#,
        r#"nl -s "$x" lines"#,
        &format!("paste lines{}", " empty".repeat(9999)),
        "while :; do cat big; done",
        "sed -e :a -e 'r big' -e ba big",
        "sed -e :a -e 'w copy' -e ba big",
        &format!("sed 's/.*/{}/' big", "&".repeat(9999)),
    ];
    check(Dialect::Bash, "more than 256 MiB", &commands);
}

#[test]
fn words_are_limited_before_they_are_made() {
    let commands = [
        r#"echo "$x"{1..9999}"#,
        &format!("echo {{1..99999}}{}", "a".repeat(4000)),
        &format!("echo {{{}1..99999}}", "0".repeat(4000)),
        &format!("HOME=$x; y={}", ":~/".repeat(9999)),
        r#"list=(a{1..9999}); echo "${list[@]/a/$x}""#,
        r#"xargs -I a echo "$x" < big"#,
    ];
    check(Dialect::Bash, "more than 32 MiB", &commands);
}

#[test]
fn memory_and_copies_count_as_steps() {
    // Each would end within the limit if only its commands were counted.
    let commands = [
        r#"for i in {1..300}; do list[i]="$x"; done"#,
        "for i in {1..4000}; do cp big copy$i; done",
        r#"for i in {1..300}; do list+=("$x"); done"#,
        r#"for i in {1..300}; do eval "v$i="'"$x"'; done"#,
    ];
    check(Dialect::Bash, "more than 200,000", &commands);
    check(Dialect::Zsh, "more than 200,000", &["for i in {1..40}; do exec >&1 >&1; done; echo"]);
}

#[test]
fn loops_whose_turns_are_slow_end() {
    check(Dialect::Bash, "more than 100 levels", &["while :; do mkdir a; cd a; done"]);
    check(Dialect::Bash, "does not come to an end", &["sed ':a;h;g;ba' big"]);
}
