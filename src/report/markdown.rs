//! RECOVERY.md: first what came back and where it is, then what needs checking and why, then what is lost.

use std::fmt::{self, Write};

use jiff::tz::TimeZone;
use serde::Serialize;

use super::escape::{code, prose, shell_word};
use super::recovery::{Destruction, Entry, OnDisk};
use super::{count, short_id};
use crate::claude::Session;
use crate::replay::Status;
use crate::transcript::Damage;

/// manifest.json
#[derive(Serialize)]
pub struct Manifest {
    pub format: u32,
    pub files: Vec<Entry>,
    pub discarded: Vec<Entry>,
}

pub struct Outcome<'a> {
    pub manifest: Manifest,
    /// Newest first.
    pub destructions: Vec<Destruction>,
    /// Each with whether it was asked for.
    pub sessions: Vec<(&'a Session, bool)>,
    pub damage: Vec<Damage>,
    /// The image's path, and where its copy is.
    pub previews: Vec<(String, String)>,
    /// Why scripts were skipped where the user can mend that, and how many.
    pub obstacles: Vec<(String, usize)>,
    /// The flags that a suggested command needs in order to find the same transcripts.
    pub location_flags: String,
    pub zone: TimeZone,
}

impl Outcome<'_> {
    fn files(&self, keep: impl Fn(&Entry) -> bool) -> Vec<&Entry> {
        self.manifest.files.iter().filter(|entry| keep(entry)).collect()
    }

    pub fn whole(&self) -> Vec<&Entry> {
        self.files(|entry| entry.status.is_trusted() && !entry.deleted)
    }

    pub fn deleted(&self) -> Vec<&Entry> {
        self.files(|entry| entry.status.is_trusted() && entry.deleted)
    }

    pub fn drafts(&self) -> Vec<&Entry> {
        self.files(|entry| entry.status == Status::Partial)
    }

    pub fn lost(&self) -> Vec<&Entry> {
        self.files(|entry| entry.status == Status::Lost)
    }

    pub fn undo_command(&self, destruction: &Destruction) -> String {
        format!("respool recover --undo {} --in-place{}", shell_word(&destruction.id), self.location_flags)
    }

    pub fn local(&self, time: jiff::Timestamp) -> impl fmt::Display {
        super::local(time, &self.zone)
    }

    pub fn to_markdown(&self) -> String {
        let mut text = String::new();
        let _ = self.write(&mut text);
        text
    }

    fn write(&self, out: &mut String) -> fmt::Result {
        let (whole, deleted, drafts, lost) = (self.whole(), self.deleted(), self.drafts(), self.lost());
        writeln!(out, "# Recovery\n")?;
        writeln!(
            out,
            "**{} came back whole.** {} checking, and {} lost.\n",
            count(whole.len() + deleted.len(), "file"),
            count(drafts.len(), "draft") + if drafts.len() == 1 { " needs" } else { " need" },
            count(lost.len(), "file") + if lost.len() == 1 { " is" } else { " are" }
        )?;
        writeln!(
            out,
            "Nothing outside this folder was changed. To put a file back, copy it, or run `respool recover PATH --in-place` with the path that it had."
        )?;
        let explanation = "`copied` is the surviving file itself. `checkpoint-verified` matches a printout made after its last change. \
            `replayed-unverified` was rebuilt from known steps, with nothing on record against it.";
        section(out, "Came back", explanation, &whole)?;
        section(out, "Deleted, as they last were", "", &deleted)?;
        section(
            out,
            "Thrown away",
            "Versions that git, a copy or a rewind replaced.",
            &self.manifest.discarded.iter().collect::<Vec<_>>(),
        )?;
        if !self.destructions.is_empty() {
            writeln!(
                out,
                "\n## Steps that destroyed work\n\nEach command puts back what that step destroyed, after showing what it will do.\n"
            )?;
        }
        for destruction in &self.destructions {
            let (when, files) = (self.local(destruction.time), count(destruction.files.len(), "file"));
            writeln!(
                out,
                "- {} in session {}, {when}, {files}\n  - {}",
                code(&destruction.command),
                code(short_id(&destruction.session)),
                code(&self.undo_command(destruction))
            )?;
        }
        section(
            out,
            "Needs checking",
            "These are drafts, with the status `partial`. A line that starts with `[respool:` marks a part that is not on record.",
            &drafts,
        )?;
        section(out, "Lost", "These were written or deleted, and the record never shows what they held.", &lost)?;
        let mut list = |title: &str, items: Vec<String>| {
            if items.is_empty() { Ok(()) } else { writeln!(out, "\n## {title}\n\n- {}", items.join("\n- ")) }
        };
        list(
            "Steps that could have been replayed",
            self.obstacles
                .iter()
                .map(|(reason, steps)| format!("{}: {}", count(*steps, "step"), prose(reason)))
                .collect(),
        )?;
        list(
            "Images that the model looked at, often scaled down",
            self.previews.iter().map(|(path, copy)| format!("{} is a view of {}", code(copy), code(path))).collect(),
        )?;
        list("Damaged transcripts", self.damage.iter().map(|damage| prose(&damage.to_string())).collect())?;
        for (title, is_wanted) in [("Sessions", true), ("Also replayed, because they touched the same files", false)] {
            let describe = |(session, _): &(&Session, bool)| {
                let when = session.last_time().map(|time| format!(", until {}", self.local(time))).unwrap_or_default();
                format!(
                    "{} in {}{when}: {}",
                    code(&session.id),
                    code(session.folder().unwrap_or("?")),
                    prose(session.title())
                )
            };
            list(
                title,
                self.sessions.iter().filter(|(_, is_selected)| *is_selected == is_wanted).map(describe).collect(),
            )?;
        }
        writeln!(out, "\n`replay-log.tsv` has every decision, and `manifest.json` all of this for programs.")
    }
}

fn section(out: &mut String, title: &str, explanation: &str, entries: &[&Entry]) -> fmt::Result {
    if entries.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "\n## {title} ({})\n\n{explanation}{}",
        entries.len(),
        if explanation.is_empty() { "" } else { "\n" }
    )?;
    for entry in entries {
        let disk = match entry.on_disk {
            OnDisk::Same => ", same as on disk",
            OnDisk::Differs if entry.out.is_some() => ", differs from the file on disk",
            OnDisk::Differs => ", but a file is on disk there",
            OnDisk::Missing => "",
        };
        writeln!(out, "- {}: {}{disk}", code(entry.out.as_ref().unwrap_or(&entry.path)), entry.status.name())?;
        entry.notes.iter().try_for_each(|note| writeln!(out, "  - {}", prose(note)))?;
    }
    Ok(())
}
