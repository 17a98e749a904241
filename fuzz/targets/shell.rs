//! The shell parser, and the one for arithmetic. An input is a script.
#![no_main]

use respool_grammar::{arithmetic, shell};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let source = String::from_utf8_lossy(input);
    for error in [shell::parse(&source).err(), arithmetic::parse(&source).err()].iter().flatten() {
        respool_fuzz::check_position(&source, error);
    }
});
