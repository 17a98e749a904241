//! Histories in, something to read or keep out.

pub mod escape;
pub mod folder;
pub mod in_place;
pub mod markdown;
pub mod moment;
pub mod paths;
pub mod recovery;
pub mod snapshot;

/// `1 file`, `2 files`
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The start of a session's id, which is enough to name it.
pub fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(8)]
}
