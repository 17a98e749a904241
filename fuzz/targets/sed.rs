//! The sed parser. An input is a script, which is read in both flavours.
#![no_main]

use respool_grammar::sed::{self, Flavor};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let source = String::from_utf8_lossy(input);
    for flavor in [Flavor::Gnu, Flavor::Bsd] {
        if let Err(error) = sed::parse(&source, flavor) {
            respool_fuzz::check_position(&source, &error);
        }
    }
});
