//! The headers around a zip file's data.
//!
//! They are written here since the `zip` crate takes no entry that was compressed in pieces, and without pieces one
//! large file would keep one core busy and the others idle.

use std::io::{self, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// A field with this value says that the real one is in the zip64 record.
const OVERFLOW: u64 = u32::MAX as u64;
const VERSION: u16 = 45;
const MADE_ON_UNIX: u16 = 3 << 8 | VERSION;
const UTF8_NAME: u16 = 1 << 11;
const DEFLATED: u16 = 8;

/// The little-endian bytes of some numbers, one after another.
macro_rules! fields {
    ($($number:expr),* $(,)?) => { [$(&$number.to_le_bytes()[..]),*].concat() };
}

#[derive(Default)]
pub struct Header {
    pub name: String,
    /// With the file type.
    pub mode: u32,
    pub modified: Timestamp,
    /// The size that the file had on opening. It fixes the header's length before the real sizes are known.
    pub expected_size: u64,
    pub offset: u64,
    pub crc: u32,
    pub size: u64,
    pub compressed_size: u64,
}

impl Header {
    /// With room for data that grows a little in compression.
    fn is_large(&self) -> bool {
        self.expected_size >= OVERFLOW - OVERFLOW / 8
    }

    /// The fields that both forms of the header share, and the extra fields that follow the name.
    fn shared(&self, zip64: &[u64]) -> (Vec<u8>, Vec<u8>) {
        let ticks = u64::try_from(self.modified.as_nanosecond() / 100 + super::TICKS_BEFORE_1970).unwrap_or(0);
        let seconds = self.modified.as_second().clamp(0, u32::MAX.into()) as u32;
        // The time goes in twice: in seconds for `unzip`, and precisely.
        let mut extra =
            fields![0x5455u16, 5u16, 1u8, seconds, 0x000au16, 32u16, 0u32, 1u16, 24u16, ticks, ticks, ticks];
        if !zip64.is_empty() {
            extra.extend(fields![1u16, (zip64.len() * 8) as u16]);
            extra.extend(zip64.iter().flat_map(|number| number.to_le_bytes()));
        }
        let short = |size: u64| if zip64.is_empty() { size as u32 } else { u32::MAX };
        let method = if self.compressed_size == 0 { 0 } else { DEFLATED };
        let mut shared = fields![VERSION, UTF8_NAME, method, dos_time(self.modified), self.crc];
        shared.extend(fields![short(self.compressed_size), short(self.size)]);
        shared.extend(fields![self.name.len() as u16, extra.len() as u16]);
        (shared, extra)
    }

    /// The form that stands before the data.
    pub fn local(&self) -> Vec<u8> {
        let sizes = [self.size, self.compressed_size];
        let (shared, extra) = self.shared(if self.is_large() { &sizes } else { &[] });
        [b"PK\x03\x04", &shared[..], self.name.as_bytes(), &extra].concat()
    }

    fn central(&self) -> Vec<u8> {
        let (wide, is_wide) =
            ([self.size, self.compressed_size, self.offset], self.offset >= OVERFLOW || self.is_large());
        let (shared, extra) = self.shared(if is_wide { &wide } else { &[] });
        let rest = fields![0u16, 0u16, 0u16, self.mode << 16, if is_wide { u32::MAX } else { self.offset as u32 }];
        [b"PK\x01\x02", &MADE_ON_UNIX.to_le_bytes()[..], &shared, &rest, self.name.as_bytes(), &extra].concat()
    }
}

fn dos_time(time: Timestamp) -> u32 {
    let time = TimeZone::UTC.to_datetime(time);
    let year = (time.year().clamp(1980, 2107) - 1980) as u32;
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|part| part as u32);
    year << 25 | month << 21 | day << 16 | hour << 11 | minute << 5 | second >> 1
}

/// Ends a zip file whose entries have taken up `start` bytes.
pub fn write_directory(out: &mut impl Write, start: u64, headers: &[Header]) -> io::Result<()> {
    let (count, mut size) = (headers.len() as u64, 0u64);
    for header in headers.iter().map(Header::central) {
        out.write_all(&header)?;
        size += header.len() as u64;
    }
    if count >= u16::MAX.into() || start + size >= OVERFLOW {
        out.write_all(b"PK\x06\x06")?;
        out.write_all(&fields![44u64, MADE_ON_UNIX, VERSION, 0u32, 0u32, count, count, size, start])?;
        out.write_all(b"PK\x06\x07")?;
        out.write_all(&fields![0u32, start + size, 1u32])?;
    }
    let count = count.min(u16::MAX.into()) as u16;
    out.write_all(b"PK\x05\x06")?;
    out.write_all(&fields![0u16, 0u16, count, count, size.min(OVERFLOW) as u32, start.min(OVERFLOW) as u32, 0u16])
}
