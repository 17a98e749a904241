//! `recover` against recordings whose true files are known.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::home::Recovered;
use crate::recording::{EVERY_SESSION, Recording, as_printed};

/// The files that sessions wrote and that the record determines. One that went in a step which made another may
/// have been changed and renamed, so its last content is not known.
fn wanted(recording: &Recording) -> BTreeSet<&str> {
    let (mut existing, mut wanted) = (BTreeSet::new(), BTreeSet::new());
    for moment in &recording.timeline {
        let creates = moment.changed.iter().any(|(path, hash)| hash.is_some() && !existing.contains(path));
        for (path, hash) in &moment.changed {
            if hash.is_some() {
                existing.insert(path);
                wanted.extend((!moment.after.is_empty()).then_some(path.as_str()));
            } else if existing.remove(path) && creates {
                wanted.remove(path.as_str());
            }
        }
    }
    wanted.retain(|path| recording.is_knowable(path));
    wanted
}

fn assert_nothing_false(recording: &Recording, recovered: &Recovered) {
    let vouched = |entry: &&serde_json::Value| entry["status"] != "partial" && entry["kind"] == "file";
    for entry in recovered.files().iter().filter(vouched) {
        let (path, Some(bytes)) = (entry["path"].as_str().unwrap(), recovered.bytes(entry)) else { continue };
        let states = recording.states(path);
        let is_gone = states.last().is_none_or(Option::is_none);
        assert_eq!(entry["deleted"], is_gone, "{}: {path}", recording.name);
        if !is_gone || wanted(recording).contains(path) {
            let last = states.iter().flatten().last().unwrap();
            assert_eq!(as_printed(&bytes), as_printed(last), "{}: {path}", recording.name);
        }
    }
    for entry in recovered.manifest["discarded"].as_array().unwrap().iter().filter(vouched) {
        let (path, Some(bytes)) = (entry["path"].as_str().unwrap(), recovered.bytes(entry)) else { continue };
        let was_held = recording.states(path).iter().flatten().any(|held| as_printed(held) == as_printed(&bytes));
        assert!(was_held, "{}: {path} never held its discarded version", recording.name);
    }
}

/// The share of the wanted files that came back byte for byte, in percent.
fn exact_share(recordings: Vec<Recording>, flags: &[&str]) -> usize {
    let judge = |recording: &Recording| {
        let home = recording.home();
        let recovered = home.recover(&[&EVERY_SESSION, flags].concat());
        assert_nothing_false(recording, &recovered);
        let is_exact = |path| {
            let given = recovered.entry(path).and_then(|entry| recovered.bytes(entry));
            given == recording.states(path).into_iter().flatten().last()
        };
        wanted(recording).into_iter().map(is_exact).collect::<Vec<bool>>()
    };
    let verdicts: Vec<bool> = recordings.par_iter().flat_map(judge).collect();
    100 * verdicts.iter().filter(|is_exact| **is_exact).count() / verdicts.len()
}

fn numbered() -> Vec<Recording> {
    Recording::all().into_iter().filter(|recording| recording.name.starts_with(char::is_numeric)).collect()
}

#[test]
fn nothing_is_false_without_scripts() {
    let share = exact_share(numbered(), &["--no-scripts"]);
    assert!(share >= 65, "{share}% exact");
}

#[test]
#[ignore = "needs Landlock, node, perl and jq"]
fn nearly_every_file_comes_back() {
    let share = exact_share(numbered(), &[]);
    assert!(share >= 98, "{share}% exact");
}

#[test]
fn a_narrow_selection_gives_what_recovering_everything_gives() {
    Recording::all().par_iter().for_each(|recording| {
        let home = recording.home();
        let everything = home.recover(&[&EVERY_SESSION[..], &["--no-scripts"]].concat());
        let field = |name| everything.files().iter().map(move |entry| entry[name].as_str().unwrap());
        let sessions: BTreeSet<[&str; 2]> = field("session").map(|id| ["--session", id]).collect();
        for selection in sessions.into_iter().chain(field("path").map(|path| ["--", path])) {
            let narrow = home.recover(&["--no-scripts", selection[0], selection[1]]);
            assert!(!narrow.files().is_empty(), "{}: {selection:?}", recording.name);
            for entry in narrow.files() {
                let wide = everything.entry(entry["path"].as_str().unwrap()).unwrap();
                for field in ["status", "sha256", "deleted"] {
                    assert_eq!(entry[field], wide[field], "{}: {selection:?}: {}", recording.name, entry["path"]);
                }
            }
        }
    });
}
