//! Lenient JSON values: one odd field must not cost its whole record.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, Visitor};
use serde_json::value::RawValue;

/// A JSON string. A lone surrogate, which JavaScript leaves when it cuts a string, becomes U+FFFD as it does on disk.
#[derive(Debug, Default)]
pub struct Lossy<'a>(pub Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Lossy<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl<'de> Visitor<'de> for Bytes {
            type Value = Cow<'de, str>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                str::from_utf8(bytes).map(Cow::from).map_err(E::custom)
            }

            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                if let Ok(text) = str::from_utf8(bytes) {
                    return Ok(text.to_owned().into());
                }
                // A surrogate is three bytes that are each invalid, and only the first is 0xED.
                let piece = |chunk: std::str::Utf8Chunk| {
                    [chunk.valid(), if chunk.invalid() >= &[0xc0][..] { "\u{fffd}" } else { "" }].concat()
                };
                Ok(bytes.utf8_chunks().map(piece).collect::<String>().into())
            }
        }
        deserializer.deserialize_bytes(Bytes).map(Lossy)
    }
}

impl std::ops::Deref for Lossy<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<Lossy<'_>> for String {
    fn from(text: Lossy) -> String {
        text.0.into_owned()
    }
}

/// A value that has been skipped over, and is decoded only if it is needed.
pub type Raw<'a> = Option<&'a RawValue>;

/// `None` if the value is missing or has another shape.
pub fn decode<'a, T: Deserialize<'a>>(raw: Raw<'a>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

pub fn string(raw: Raw) -> Option<String> {
    decode::<Lossy>(raw).map(String::from)
}

/// What follows the colon after a key that ends at the start of `rest`.
pub fn after_key(rest: &[u8]) -> Option<&[u8]> {
    Some(rest.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start())
}

/// Decodes the value at the start of `bytes`, whatever follows it.
pub fn leading<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    T::deserialize(&mut serde_json::Deserializer::from_slice(bytes)).ok()
}
