//! A change as a unified diff that `git apply` accepts. What cannot be part of one becomes a comment.

use respool_sandbox::path;

use super::change::{Change, Kind, Side};
use super::escape;

/// A path as git writes it, in quotes if it has to be.
pub fn quoted(path: &str) -> String {
    let is_plain = |byte: u8| (b' '..0x7f).contains(&byte) && byte != b'"' && byte != b'\\';
    if path.bytes().all(is_plain) {
        return path.into();
    }
    let spelled = |byte: u8| if is_plain(byte) { char::from(byte).into() } else { format!("\\{byte:03o}") };
    format!("\"{}\"", path.bytes().map(spelled).collect::<String>())
}

pub fn git_mode(is_link: bool, is_executable: bool) -> &'static str {
    match () {
        _ if is_link => "120000",
        _ if is_executable => "100755",
        _ => "100644",
    }
}

impl Change<'_> {
    /// Why its diff is not the whole truth, if it is not.
    pub fn caveat(&self) -> Option<&'static str> {
        let summary = &self.summary;
        Some(match summary.change {
            _ if summary.binary => "a binary file, not shown",
            Kind::Doubted => "a command that was not replayed may have changed it",
            _ if !summary.complete => "the record shows only part of the change, or none",
            _ if !summary.status.is_trusted() => "the record does not vouch for all of the file",
            Kind::Written => "shown as new; whether it replaced a file is not on record",
            _ => return None,
        })
    }

    /// With paths from `root`.
    pub fn to_patch(&self, root: &str) -> Vec<u8> {
        let name = |side: Option<Side>| {
            let name = path::relative(side.map_or(self.path(), |side| side.path), root)?;
            Some(name.to_owned())
                .filter(|name| !name.is_empty() && !name.split('/').any(|part| part.eq_ignore_ascii_case(".git")))
        };
        let summary = &self.summary;
        let comment = |name: &str, why: &str| {
            format!(
                "# {}: {} ({}, {}): {why}\n",
                escape::line(name),
                summary.change.name(),
                summary.size(),
                summary.status.name()
            )
        };
        let (Some(old), Some(new)) = (name(self.old), name(self.new)) else {
            let why = if path::is_within(self.path(), root) {
                "git cannot apply it"
            } else {
                "outside the project; --root / shows it"
            };
            return comment(self.path(), why).into();
        };
        let mut text = self.caveat().map(|why| comment(&new, why)).unwrap_or_default();
        let mode = |side: Side| git_mode(side.version.link().is_some(), side.version.executable == Some(true));
        let (from, to, hunks) = (quoted(&format!("a/{old}")), quoted(&format!("b/{new}")), self.hunks());
        let is_whole = summary.complete && !summary.binary;
        let mut header = match (self.old, self.new) {
            (None, Some(side)) if is_whole => format!("new file mode {}\n", mode(side)),
            (Some(side), None) if is_whole => format!("deleted file mode {}\n", mode(side)),
            (Some(a), Some(b)) if a.version.link().is_some() != b.version.link().is_some() => {
                return comment(&new, "a link and a file took each other's place").into();
            }
            (Some(a), Some(b))
                if a.version.executable.is_some() && mode(a) != mode(b) && b.version.executable.is_some() =>
            {
                format!("old mode {}\nnew mode {}\n", mode(a), mode(b))
            }
            _ => String::new(),
        };
        if summary.change == Kind::Moved {
            header += &format!("rename from {}\nrename to {}\n", quoted(&old), quoted(&new));
        }
        if header.is_empty() && (hunks.is_empty() || self.old.is_none() || self.new.is_none()) {
            return text.into();
        }
        text += &format!("diff --git {from} {to}\n{header}");
        if !hunks.is_empty() {
            let label = |side: Option<Side>, name: String| match side {
                None => "/dev/null".into(),
                // The tab tells a name's spaces from a date that might follow it.
                Some(_) if name.contains(' ') => name + "\t",
                Some(_) => name,
            };
            text += &format!("--- {}\n+++ {}\n", label(self.old, from), label(self.new, to));
        }
        let mut bytes = text.into_bytes();
        for hunk in hunks {
            bytes.extend(hunk.header.bytes().chain([b'\n']));
            for (sign, line) in hunk.lines {
                bytes.push(sign as u8);
                bytes.extend_from_slice(line);
                bytes.extend_from_slice(if line.ends_with(b"\n") { b"" } else { b"\n\\ No newline at end of file\n" });
            }
        }
        bytes
    }
}
