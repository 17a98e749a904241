//! What the fuzz targets share. `fuzz/run` makes seeds in the form that each target describes.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The parts of an input, which ASCII's record separator divides.
pub fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|byte| *byte == 0x1e)
}

/// What comes before and after ASCII's unit separator in a part.
pub fn halves(part: &[u8]) -> (&[u8], Option<&[u8]>) {
    let mut halves = part.splitn(2, |byte| *byte == 0x1f);
    (halves.next().unwrap_or_default(), halves.next())
}

/// Runs `body` with the stack that respool gives a replay, and on one thread so that coverage is repeatable.
pub fn on_replay_thread(body: impl FnOnce() + Send) {
    static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
        ThreadPoolBuilder::new().num_threads(1).stack_size(respool_sandbox::STACK_BYTES).build().unwrap()
    });
    POOL.install(body);
}

/// Asserts that an error's offset, line and column are one place in `source`.
pub fn check_position(source: &str, error: &respool_grammar::Error) {
    let lines: Vec<&str> = source[..error.offset].split('\n').collect();
    assert_eq!((error.line, error.column), (lines.len(), lines[lines.len() - 1].chars().count() + 1));
}
