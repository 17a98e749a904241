//! The regex parser. An input is read in both syntaxes, and as a bracket in a shell pattern.
#![no_main]

use respool_grammar::regex::{self, Syntax};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let source = String::from_utf8_lossy(input);
    for syntax in [Syntax::Basic, Syntax::Extended] {
        if let Err(error) = regex::parse(&source, syntax) {
            respool_fuzz::check_position(&source, &error);
        }
    }
    if let Some((rest, _)) = regex::glob_class(&source) {
        assert!(source.strip_suffix(rest).is_some_and(|class| class.ends_with(']')));
    }
});
