//! What the two ends of a transcript say, for when there is no time to read it all.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;

use super::json::{Lossy, leading};
use super::lines::for_each_line;
use super::record::Record;
use super::scan::{finder, value_of};

const FIRST_READ_BYTES: u64 = 8 << 10;
/// How far in the first prompt is looked for.
const HEAD_BYTES: u64 = 16 << 20;
/// A record's type is among its first keys, unless it is a message.
const TYPE_BYTES: usize = 256;
/// The earliest client that has been seen to write a `cost-state` record as it exits.
const SIGNS_OFF_SINCE: [u32; 3] = [2, 1, 358];

/// How the client last left a transcript.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    /// It exited, whether the user or a hangup told it to.
    Clean,
    /// It was killed, or it still runs.
    Cut,
    /// Its version does not say.
    #[default]
    Unknown,
}

#[derive(Debug, Default)]
pub struct Glance {
    /// The folder that it started in, or that `/cd` moved it to.
    pub folder: Option<String>,
    pub first_prompt: String,
    /// Of the last message, not of later bookkeeping.
    pub last_time: Option<Timestamp>,
    pub ending: Ending,
    /// With its rank.
    title: Option<(u8, String)>,
    is_past_last_line: bool,
}

impl Glance {
    /// Reads from the start to the first prompt, and back from the end to the last message.
    pub fn of_ends(path: &Path) -> io::Result<Glance> {
        let (mut glance, mut file) = (Glance::default(), File::open(path)?);
        glance.read_head(&file)?;
        glance.read_tail(&mut file)?;
        Ok(glance)
    }

    /// Also searches the middle, for titles and moves.
    pub fn of_whole(path: &Path) -> io::Result<Glance> {
        let mut glance = Glance::of_ends(path)?;
        for_each_line(File::open(path)?, |line| {
            glance.note_bookkeeping(line.bytes);
            Ok(())
        })?;
        Ok(glance)
    }

    pub fn title(&self) -> String {
        respool_sandbox::shorten(self.title.as_ref().map_or(&self.first_prompt, |(_, title)| title))
    }

    fn read_head(&mut self, file: &File) -> io::Result<()> {
        let (mut reader, mut line) = (BufReader::new(file.take(HEAD_BYTES)), Vec::new());
        while self.first_prompt.is_empty() && reader.read_until(b'\n', &mut line)? > 0 {
            if self.folder.is_none() {
                self.folder = value_of(finder!("\"cwd\""), &line).and_then(leading::<Lossy>).map(String::from);
            }
            let record =
                finder!("\"user\"").find(&line).and_then(|_| Record::parse(&line)).filter(Record::is_from_user);
            let text = record.and_then(|record| record.message).map(|message| message.content.into_text());
            self.first_prompt = text.as_deref().and_then(super::printed::prompt).unwrap_or_default().into();
            line.clear();
        }
        Ok(())
    }

    fn read_tail(&mut self, file: &mut File) -> io::Result<()> {
        let (mut end, mut window) = (file.metadata()?.len(), FIRST_READ_BYTES);
        while end > 0 && window <= super::lines::MAX_LINE_BYTES as u64 {
            let start = end.saturating_sub(window);
            let mut bytes = Vec::with_capacity((end - start) as usize);
            file.seek(SeekFrom::Start(start))?;
            file.take(end - start).read_to_end(&mut bytes)?;
            let mut line_end = bytes.len();
            // The first line of the window may be only the end of one, and is left for the next.
            for at in memchr::memrchr_iter(b'\n', &bytes).chain((start == 0).then_some(0)) {
                if self.is_last_message(&bytes[at..line_end]) {
                    return Ok(());
                }
                (line_end, end) = (at, start + at as u64);
            }
            window *= 4;
        }
        Ok(())
    }

    /// Takes note of one line, going backwards.
    fn is_last_message(&mut self, line: &[u8]) -> bool {
        if !self.is_past_last_line && !line.trim_ascii().is_empty() {
            self.is_past_last_line = true;
            if finder!("\"cost-state\"").find(&line[..line.len().min(TYPE_BYTES)]).is_some() {
                self.ending = Ending::Clean;
            }
        }
        let record = finder!("\"message\"").find(line).and_then(|_| Record::parse(line));
        let Some(record) = record.filter(|record| matches!(&*record.kind, "user" | "assistant")) else { return false };
        self.last_time = record.timestamp.and_then(|time| time.parse().ok());
        let version = record.version.iter().flat_map(|version| version.split('.')).map_while(|part| part.parse().ok());
        if self.ending == Ending::Unknown && version.collect::<Vec<u32>>()[..] >= SIGNS_OFF_SINCE[..] {
            self.ending = Ending::Cut;
        }
        self.last_time.is_some()
    }

    fn note_bookkeeping(&mut self, line: &[u8]) -> Option<()> {
        let start = &line[..line.len().min(TYPE_BYTES)];
        let signs = [finder!("-title\""), finder!("\"summary\""), finder!("\"relocated")];
        let record = signs.iter().any(|sign| sign.find(start).is_some()).then(|| Record::parse(line))??;
        if &*record.kind == "relocated" {
            self.folder = Some(record.relocated_cwd?.into());
            return Some(());
        }
        let (rank, title) = record.title()?;
        self.title = self.title.take().filter(|(held, _)| *held > rank).or(Some((rank, title)));
        Some(())
    }
}
