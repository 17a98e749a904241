//! A session from its bytes to the history of its files, with scripts off and nothing taken from the disk.
//!
//! The parts of an input are the transcript, a subagent's transcript, and the notes of the first one's remaps.
#![no_main]

use respool::claude::{Catalog, Layout, groups};
use respool::pipeline::{Bases, Pipeline};
use respool::transcript::Depth;
use respool_fuzz::{on_replay_thread, parts};
use respool_sandbox::script::NoScripts;

const FILES: [&str; 3] = ["s.jsonl", "s/subagents/agent-a.jsonl", "s.jsonl.remaps"];

fn replay(input: &[u8]) {
    let root = tempfile::tempdir().unwrap();
    let layout = Layout { root: root.path().into(), projects: root.path().join("projects"), temporary: Vec::new() };
    for (name, bytes) in FILES.iter().zip(parts(input)) {
        let file = layout.projects.join("-home-dev-work").join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, bytes).unwrap();
    }
    let catalog = Catalog::scan(&layout.projects, Depth::Steps, &|_| {}).unwrap();
    let pipeline = Pipeline { layout: &layout, runner: &NoScripts, bases: Bases::None, progress: &|_| {} };
    pipeline.run(&groups(&catalog.sessions, &vec![true; catalog.sessions.len()]), |_, _| {});
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| on_replay_thread(|| replay(input)));
