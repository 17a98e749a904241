//! The rewriter. The first byte chooses the mapping and whether messages are kept, and the rest is a transcript.
#![no_main]

use std::sync::LazyLock;

use respool::mapping::Mapping;
use respool::transcript::remaps::{Remap, Remaps};
use respool::transcript::rewrite::Rewriter;
use serde_json::Value;

/// An old folder and a new one, and the same for a name.
const MOVES: [[&str; 4]; 6] = [
    ["/home/dev", "/srv", "-home-dev", "-srv"],
    ["/home/dev", "/n \"é\"\t", "-home-dev", "-n"],
    ["/home", r"C:\Users", "dev", "ida"],
    [r"C:\dev", "/mnt/c/dev", "C--dev", "-mnt-c-dev"],
    ["/home/dév", "/home/dév/in", "dév", "d"],
    ["/n", r"\\host\n", "u", "v"],
];

fn mapping([old, new, old_name, new_name]: [&str; 4]) -> Mapping {
    Mapping::with_names(vec![(old.into(), new.into())], vec![(old_name.into(), new_name.into())])
}

fn rewritten(rewriter: &Rewriter, transcript: &[u8]) -> (Vec<u8>, Remap) {
    let (mut result, mut remap) = (Vec::new(), Remap::default());
    rewriter.rewrite(transcript, &mut result, &mut remap).unwrap();
    (result, remap)
}

fn lines(transcript: &[u8]) -> impl Iterator<Item = &[u8]> {
    transcript.split_inclusive(|byte| *byte == b'\n')
}

fn stored(remap: Remap) -> Remaps {
    let folder = tempfile::tempdir().unwrap();
    let transcript = folder.path().join("s.jsonl");
    std::fs::write(Remaps::path(&transcript), Remaps::default().with(remap).unwrap()).unwrap();
    Remaps::read(&transcript).unwrap()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static MAPPINGS: LazyLock<[Mapping; 6]> = LazyLock::new(|| MOVES.map(mapping));
    static UNMATCHED: LazyLock<Mapping> =
        LazyLock::new(|| Mapping::new(vec![("/home/\u{10fffd}".into(), "/srv".into())]));
    let [choices, transcript @ ..] = input else { return };
    let keeps_messages = choices & 1 == 1;
    let text = String::from_utf8_lossy(transcript).to_ascii_lowercase();
    if !text.contains('\u{10fffd}') && !text.contains(r"\udbff") {
        assert_eq!(rewritten(&Rewriter { mapping: &UNMATCHED, keeps_messages }, transcript).0, transcript);
    }

    let mapping = &MAPPINGS[usize::from(choices >> 1) % MOVES.len()];
    let (result, remap) = rewritten(&Rewriter { mapping, keeps_messages }, transcript);
    if result == transcript {
        return;
    }
    assert_eq!(lines(&result).count(), lines(transcript).count());
    let (remaps, mut offset) = (stored(remap), 0);
    for (before, after) in lines(transcript).zip(lines(&result)) {
        assert_eq!(remaps.original(offset, after), before, "the notes do not undo the change");
        offset += after.len() as u64;
        if let Ok(before) = serde_json::from_slice::<Value>(before) {
            let after: Value = serde_json::from_slice(after).expect("the line is no longer JSON");
            assert!(!keeps_messages || before["message"] == after["message"], "a message that is kept has changed");
        }
    }
});
