//! The interpreter against the real shells and GNU tools: the same, or unsupported, never different.
#![allow(clippy::unwrap_used)]

mod git;
mod oracle;
mod properties;

use std::path::Path;

use oracle::{Outcome, compare};

struct Case {
    name: String,
    shells: Vec<String>,
    /// The interpreter is expected to say that it does not know.
    unsupported: bool,
    /// It uses programs that not every system has.
    needs_tools: bool,
    script: String,
}

/// Each case is a `#### name` line, optional `## shells: …`, `## tools` and `## unsupported` lines, and a script.
fn cases() -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/cases").read_dir().unwrap() {
        let path = entry.unwrap().path();
        for line in std::fs::read_to_string(&path).unwrap().split_inclusive('\n') {
            if let Some(name) = line.strip_prefix("#### ") {
                let name = format!("{}: {}", path.file_stem().unwrap().display(), name.trim());
                cases.push(Case {
                    name,
                    shells: vec!["bash".into()],
                    unsupported: false,
                    needs_tools: false,
                    script: String::new(),
                });
            } else if let Some(shells) = line.strip_prefix("## shells:") {
                cases.last_mut().unwrap().shells = shells.split_whitespace().map(String::from).collect();
            } else if line == "## tools\n" {
                cases.last_mut().unwrap().needs_tools = true;
            } else if line == "## unsupported\n" {
                cases.last_mut().unwrap().unsupported = true;
            } else {
                cases.last_mut().unwrap().script += line;
            }
        }
    }
    cases
}

fn check_all(shell: &str, with_tools: bool) {
    let is_taken = |case: &Case| case.needs_tools == with_tools && case.shells.iter().any(|name| name == shell);
    let cases: Vec<Case> = cases().into_iter().filter(is_taken).collect();
    assert!(cases.len() > if with_tools { 5 } else { 20 });
    let failure = |case: &Case| match compare(shell, &case.script, &[]) {
        Outcome::Same => None,
        Outcome::Unsupported(_) if case.unsupported => None,
        outcome => Some(format!("#### {}\n{}{outcome:?}\n", case.name, case.script)),
    };
    let failures: Vec<String> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{} of {} cases:\n{}", failures.len(), cases.len(), failures.join("\n"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs bash 5 and the GNU tools")]
fn bash_cases() {
    check_all("bash", false);
}

#[test]
#[ignore = "needs zsh"]
fn zsh_cases() {
    check_all("zsh", false);
}

#[test]
#[ignore = "needs rg, envsubst, dos2unix, sponge, bc, xxd, column and rsync"]
fn tool_cases() {
    check_all("bash", true);
}
