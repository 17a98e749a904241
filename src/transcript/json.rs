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
                simdutf8::basic::from_utf8(bytes).map(Cow::from).map_err(E::custom)
            }

            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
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

/// Where a string stands in JSON text.
pub struct Place<'a> {
    /// Without its quotes.
    pub range: std::ops::Range<usize>,
    pub is_key: bool,
    /// The keys that lead to it, outermost first and not decoded.
    pub keys: &'a [&'a [u8]],
}

/// Visits every string and key without decoding any. Says whether the quotes and brackets add up.
pub fn for_each_string(bytes: &[u8], mut visit: impl FnMut(&Place)) -> bool {
    let (mut keys, mut open, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' => open.push(keys.len()),
            b'}' | b']' => match open.pop() {
                Some(depth) => keys.truncate(depth),
                None => return false,
            },
            b'"' => {
                let is_end =
                    |quote: &usize| bytes[at..*quote].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
                let Some(end) = memchr::memchr_iter(b'"', &bytes[at..]).map(|skip| at + skip).find(is_end) else {
                    return false;
                };
                let is_key = after_key(&bytes[end + 1..]).is_some();
                if is_key {
                    keys.truncate(open.last().copied().unwrap_or(0));
                }
                visit(&Place { range: at..end, is_key, keys: &keys });
                keys.extend(is_key.then(|| &bytes[at..end]));
                at = end + 1;
            }
            _ => {}
        }
    }
    open.is_empty()
}

/// A JSON string's text, which knows where each of its bytes was.
pub struct Decoded {
    pub text: String,
    /// After each escape: the offset in the text, and in the JSON.
    shifts: Vec<(usize, usize)>,
}

impl Decoded {
    /// `raw` is what stands between the quotes. One that is not UTF-8 gives no text.
    pub fn of(raw: &[u8]) -> Decoded {
        let raw = str::from_utf8(raw).unwrap_or_default();
        let escapes =
            lazy_regex::bytes_regex!(r"(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\u[0-9a-f]{4}|\\[ -~]");
        let (mut decoded, mut done) = (Decoded { text: String::new(), shifts: Vec::new() }, 0);
        for escape in raw.contains('\\').then(|| escapes.find_iter(raw.as_bytes())).into_iter().flatten() {
            decoded.text += &raw[done..escape.start()];
            decoded.text +=
                leading::<Lossy>(format!("\"{}\"", &raw[escape.range()]).as_bytes()).as_deref().unwrap_or("?");
            done = escape.end();
            decoded.shifts.push((decoded.text.len(), done));
        }
        decoded.text += &raw[done..];
        decoded
    }

    pub fn origin(&self, at: usize) -> usize {
        let earlier = &self.shifts[..self.shifts.partition_point(|(text, _)| *text <= at)];
        earlier.last().map_or(at, |(text, raw)| raw + at - text)
    }
}

/// Text as it stands between a JSON string's quotes.
pub fn escaped(text: &[u8]) -> Vec<u8> {
    let quoted = serde_json::to_vec(&String::from_utf8_lossy(text)).unwrap_or_default();
    quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default().into()
}

/// A JSON file without its byte-order mark, or why it cannot be read.
pub fn text(file: &[u8]) -> Result<&[u8], &'static str> {
    match file {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err("it is UTF-16, and must be UTF-8"),
        [0xef, 0xbb, 0xbf, text @ ..] | text => Ok(text),
    }
}

/// Parses a JSON file that an editor may have saved.
pub fn parse_file<'a, T: Deserialize<'a>>(file: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_slice(text(file).map_err(<serde_json::Error as serde::de::Error>::custom)?)
}
