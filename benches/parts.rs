//! The reader, the parser, the interpreter, sed, the replay and the rewriter, each by itself.
#![allow(missing_docs, clippy::unwrap_used)]

use std::hint::black_box;
use std::path::Path;

use criterion::{Criterion, criterion_group, criterion_main};
use respool::claude::{Catalog, Layout, groups};
use respool::mapping::Mapping;
use respool::pipeline::{Bases, Pipeline};
use respool::transcript::Depth;
use respool::transcript::remaps::Remap;
use respool::transcript::rewrite::Rewriter;
use respool_sandbox::script::NoScripts;
use respool_sandbox::{Command, Machine, Recorded, Sandbox};

const LOOP: &str = "mkdir -p out && for n in $(seq 20); do cat > \"out/$n.txt\" <<EOF\nitem ${n}\nEOF\ndone; cat out/*.txt | sort -u > all";
const SED: &str = "seq 20000 > lines; sed -i -E 's/([0-9])([0-9]+)/\\2-\\1/; /7$/d' lines";

fn interpret(source: &str) -> usize {
    let command = Command { source, folder: "/w", machine: &Machine::default(), recorded: &Recorded::succeeded("") };
    Sandbox::default().run(&command, &NoScripts).done.changes.len()
}

fn parts(criterion: &mut Criterion) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings/24-long-mixed/claude");
    let layout = Layout { projects: root.join("projects"), root, temporary: Vec::new() };
    let catalog = Catalog::scan(&layout.projects, Depth::Steps, &|_| {}).unwrap();
    let (file, groups) =
        (&catalog.sessions[0].transcripts[0].file, groups(&catalog.sessions, &vec![true; catalog.sessions.len()]));
    let pipeline = Pipeline { layout: &layout, runner: &NoScripts, bases: Bases::None, progress: &|_| {} };
    let (bytes, mapping) = (std::fs::read(file).unwrap(), Mapping::new(vec![("/home/dev".into(), "/srv".into())]));
    let rewriter = Rewriter { mapping: &mapping, keeps_messages: false };
    criterion.bench_function("reader", |bencher| bencher.iter(|| respool::transcript::scan(file, Depth::Steps)));
    criterion.bench_function("parser", |bencher| bencher.iter(|| respool_grammar::shell::parse(black_box(LOOP))));
    criterion.bench_function("interpreter", |bencher| bencher.iter(|| interpret(black_box(LOOP))));
    criterion.bench_function("sed", |bencher| bencher.iter(|| interpret(black_box(SED))));
    criterion
        .bench_function("replay", |bencher| bencher.iter(|| pipeline.run(&groups, |_, history| history.files.len())));
    criterion.bench_function("rewrite", |bencher| {
        bencher.iter(|| rewriter.rewrite(&bytes[..], std::io::sink(), &mut Remap::default()))
    });
}

criterion_group!(benches, parts);
criterion_main!(benches);
