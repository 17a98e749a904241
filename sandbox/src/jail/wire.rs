//! Messages as they pass to and from a confined program.

use std::io::{self, BufRead, Read, Write};

use crate::script::Message;
use crate::vfs::MAX_FILE_BYTES;

impl Message {
    /// A line with the verb and two lengths, then the subject and the data.
    pub(super) fn write_to(&self, writer: &mut impl Write) -> io::Result<()> {
        let header = format!("{} {} {}\n{}", self.verb, self.subject.len(), self.data.len(), self.subject);
        writer.write_all(&[header.as_bytes(), &self.data].concat())
    }

    /// The sender is not trusted, so every length is bounded.
    pub(super) fn read_from(reader: &mut impl BufRead) -> io::Result<Message> {
        let mut header = String::new();
        reader.by_ref().take(64).read_line(&mut header)?;
        let mut words = header.split_ascii_whitespace();
        let verb = words.next().ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
        let mut field = |most: usize| {
            let length = words.next().and_then(|word| word.parse().ok()).filter(|&length| length <= most);
            let mut bytes = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
            reader.read_exact(&mut bytes).map(|()| bytes)
        };
        Ok(Message {
            verb,
            subject: String::from_utf8_lossy(&field(1 << 16)?).into(),
            data: field(MAX_FILE_BYTES)?.into(),
        })
    }
}
