//! Histories in, something to read or keep out.

pub mod attribution;
pub mod audit;
pub mod blame;
pub mod change;
pub mod escape;
pub mod export;
pub mod folder;
pub mod in_place;
mod lineage;
pub mod lines;
pub mod markdown;
pub mod moment;
mod patch;
pub mod paths;
pub mod recovery;
pub mod secrets;
mod sensitive;
pub mod snapshot;

/// `1 file`, `2 files`
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A time to the minute, as the user's clock showed it.
pub fn local(time: jiff::Timestamp, zone: &jiff::tz::TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// The start of a session's id, which is enough to name it.
pub fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(8)]
}
