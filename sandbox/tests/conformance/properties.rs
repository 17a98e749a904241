//! Seeded random scripts, checked against the real tools.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::oracle::{Outcome, compare};

/// No script may differ, and most must be supported, or the test would show nothing.
fn check(scripts: impl Strategy<Value = (String, String)>) {
    let cases = std::env::var("PROPTEST_CASES").map_or(250, |cases| cases.parse().unwrap());
    let mut runner =
        TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() });
    let same = std::cell::Cell::new(0);
    let result = runner.run(&scripts, |(script, input)| {
        let outcome = compare("bash", &script, &[("f", &input)]);
        same.set(same.get() + u32::from(outcome == Outcome::Same));
        prop_assert!(!matches!(outcome, Outcome::Different(_)), "{outcome:?}");
        Ok(())
    });
    result.unwrap();
    assert!(same.get() * 4 > cases * 3, "only {} of {cases} were supported", same.get());
}

fn joined(
    part: impl Strategy<Value = impl ToString>,
    most: usize,
    joiner: &'static str,
) -> impl Strategy<Value = String> {
    prop::collection::vec(part, 1..=most)
        .prop_map(move |parts| parts.iter().map(ToString::to_string).collect::<Vec<_>>().join(joiner))
}

fn input() -> impl Strategy<Value = String> {
    "([abc 12]{0,6}\n){0,6}[ab]{0,2}"
}

fn pattern() -> impl Strategy<Value = String> {
    let atom = select(&["a", "b", ".", "[ab]", "[^a]", " ", "(a|ab)", "(b|c)", "[0-9]", "\\w"][..]);
    let item = (atom, select(&["", "", "*", "+", "?", "{2}"][..])).prop_map(|(atom, repeat)| format!("{atom}{repeat}"));
    (select(&["", "", "^"][..]), joined(item, 3, ""), select(&["", "", "$"][..]))
        .prop_map(|(start, items, end)| format!("{start}{items}{end}"))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU sed")]
fn sed_scripts() {
    let address = prop_oneof![
        select(
            &["", "", "", "1", "2", "$", "2,4", "3,1", "2,$", "1~2", "2,+1", "0,/b/", "/a/,/b/", "/b/,2", "$!", "/a/!"]
                [..]
        )
        .prop_map(String::from),
        pattern().prop_map(|pattern| format!("/{pattern}/")),
    ];
    let substitution =
        (pattern(), select(&["", "X", "[&]", "\\n", "\\U&x"][..]), select(&["", "g", "2", "p", "2g"][..]));
    let action = prop_oneof![
        select(
            &["d", "p", "h", "H", "g", "G", "x", "n", "N", "P", "=", "q", "y/ab/ba/", "a new", "i new", "c new"][..]
        )
        .prop_map(String::from),
        substitution.prop_map(|(pattern, with, flags)| format!("s/{pattern}/{with}/{flags}")),
    ];
    let commands = joined((address, action).prop_map(|(address, action)| format!("-e '{address}{action}'")), 3, " ");
    check((
        (select(&["", "-n", "-i"][..]), commands).prop_map(|(flag, commands)| format!("sed -E {flag} {commands} f")),
        input(),
    ));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs the GNU tools")]
fn pipelines() {
    const FILTERS: &[&str] = &[
        "sort",
        "sort -r",
        "sort -n",
        "sort -u",
        "sort -k2",
        "sort -k1,1r -k2n",
        "sort -t' ' -k2,2",
        "uniq",
        "uniq -c",
        "head -2",
        "head -n -1",
        "tail -2",
        "tail -n +2",
        "cut -d' ' -f2",
        "cut -c2-3",
        "tr a-c x",
        "tr -s ' '",
        "tr -d '\\n'",
        "wc",
        "wc -l",
        "tac",
        "nl",
        "cat -n",
        "paste - -",
        "paste -sd,",
        "xargs",
        "xargs -n2",
        "tee g",
        "base64",
        "while read -r a b; do echo \"$b/$a\"; done",
    ];
    let search = (select(&["", "-v", "-o", "-c", "-n", "-w", "-x", "-A1", "-m1"][..]), pattern())
        .prop_map(|(flag, pattern)| format!("grep -E {flag} '{pattern}'"));
    let stage = prop_oneof![3 => select(FILTERS).prop_map(String::from), 1 => search];
    check((
        joined(stage, 3, " | ")
            .prop_filter("two writers race", |stages| stages.matches("tee").count() < 2)
            .prop_map(|stages| format!("cat f | {stages}")),
        input(),
    ));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs bash 5")]
fn words() {
    const PARTS: &[&str] = &[
        "a",
        "$x",
        "\"$x\"",
        "${e}",
        "\"$e\"",
        "''",
        "\\ ",
        "'$x'",
        "${e:-a b}",
        "\"${e:-a b}\"",
        "${x#* }",
        "${x%% *}",
        "${x// /_}",
        "${#x}",
        "${x:1:2}",
        "${l[@]}",
        "\"${l[@]}\"",
        "\"${l[*]}\"",
        "$(cat f)",
        "\"$(cat f)\"",
        "{1,2}",
        "{a..c}",
        "$((3 * 4 - 1))",
        "*",
        "$'\\t'",
        ":",
    ];
    let script = (select(&["", "", "IFS=:;", "IFS=': ';", "IFS=;"][..]), joined(joined(select(PARTS), 3, ""), 3, " "));
    check((
        script.prop_map(|(setting, words)| {
            format!("x=' p q:r '; e=; l=(1 '' 'two words'); {setting} printf '<%s>' {words}")
        }),
        input(),
    ));
}
