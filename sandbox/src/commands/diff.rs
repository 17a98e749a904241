//! `diff` of two files, and the hunks that `git diff` shares with it.

use std::ops::Range;

use bstr::ByteSlice;
use similar::{Algorithm, DiffOp, DiffTag};

use super::Options;
use crate::doubt::DoubtKind;
use crate::record::Exit;
use crate::shell::{Flow, Shell, Stop, unsupported};
use crate::text::Text;

/// Past this many lines on both sides together, a diff is not worked out.
const MAX_LINES: usize = 20_000;

pub(crate) struct Diff<'a> {
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
    steps: Vec<DiffOp>,
}

fn push_lines(patch: &mut Vec<u8>, sign: &str, lines: &[&[u8]]) {
    for line in lines {
        let note = if line.ends_with(b"\n") { "" } else { "\n\\ No newline at end of file\n" };
        patch.extend([sign.as_bytes(), line, note.as_bytes()].concat());
    }
}

impl<'a> Diff<'a> {
    pub fn of(old: &'a [u8], new: &'a [u8]) -> Flow<Diff<'a>> {
        let [old, new] = [old, new].map(|bytes| bytes.lines_with_terminator().collect::<Vec<_>>());
        if old.len() + new.len() > MAX_LINES || old.iter().chain(&new).any(|line| line.contains(&0)) {
            return Err(Stop::Unknown);
        }
        Ok(Diff { steps: similar::capture_diff_slices(Algorithm::Myers, &old, &new), old, new })
    }

    fn changes(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let steps = self.steps.iter().map(DiffOp::as_tag_tuple);
        steps.filter(|(tag, ..)| *tag != DiffTag::Equal).map(|(_, old, new)| (old, new))
    }

    /// Whether every program lines the two up like this: no changed line is on the other side.
    fn is_the_only_one(&self) -> bool {
        let [old, new] = [&self.old, &self.new].map(|lines| lines.iter().collect::<foldhash::HashSet<_>>());
        let is_apart = |(gone, added): (Range<usize>, Range<usize>)| {
            !self.old[gone].iter().any(|line| new.contains(line))
                && !self.new[added].iter().any(|line| old.contains(line))
        };
        self.changes().all(is_apart)
    }

    /// With `has_headings`, each hunk names the line that it lies under, as git's do.
    pub fn unified(&self, has_headings: bool) -> Vec<u8> {
        let mut patch = Vec::new();
        for group in similar::group_diff_ops(self.steps.clone(), 3) {
            let range = |side: fn(&DiffOp) -> Range<usize>| {
                let start = group.first().map_or(0, |first| side(first).start);
                match group.iter().map(|step| side(step).len()).sum() {
                    1 => (start, format!("{}", start + 1)),
                    count => (start, format!("{},{count}", start + usize::from(count > 0))),
                }
            };
            let ((start, from), (_, to)) = (range(DiffOp::old_range), range(DiffOp::new_range));
            let is_heading = |line: &&&[u8]| {
                has_headings && line.first().is_some_and(|first| first.is_ascii_alphabetic() || b"_$".contains(first))
            };
            let heading = self
                .old
                .iter()
                .take(start)
                .rfind(is_heading)
                .map(|line| [b" ", line[..line.len().min(80)].trim_ascii_end()].concat());
            patch.extend([format!("@@ -{from} +{to} @@").as_bytes(), &heading.unwrap_or_default(), b"\n"].concat());
            for (tag, before, after) in group.iter().map(DiffOp::as_tag_tuple) {
                push_lines(&mut patch, if tag == DiffTag::Equal { " " } else { "-" }, &self.old[before]);
                push_lines(&mut patch, "+", if tag == DiffTag::Equal { &[] } else { &self.new[after] });
            }
        }
        patch
    }

    fn normal(&self) -> Vec<u8> {
        let span = |lines: &Range<usize>| {
            if lines.len() > 1 { format!("{},{}", lines.start + 1, lines.end) } else { lines.end.to_string() }
        };
        let mut patch = Vec::new();
        for (old, new) in self.changes() {
            let verb = if old.is_empty() {
                'a'
            } else if new.is_empty() {
                'd'
            } else {
                'c'
            };
            patch.extend(format!("{}{verb}{}\n", span(&old), span(&new)).bytes());
            push_lines(&mut patch, "< ", &self.old[old]);
            patch.extend(if verb == 'c' { "---\n" } else { "" }.bytes());
            push_lines(&mut patch, "> ", &self.new[new]);
        }
        patch
    }
}

pub(super) fn diff(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "u q|brief label|L=")?;
    let [first, second] = &options.operands[..] else { return Err(shell.fail(2)) };
    let is_no_file = |name: &&String| {
        shell.path(name).is_some_and(|path| !path.starts_with("/dev/") && shell.sandbox.vfs.file(&path).is_none())
    };
    if options.operands.iter().filter(|name| *name != "-").any(|name| is_no_file(&name)) {
        return unsupported("comparing what is not known to be a file");
    }
    let (old, new) = (shell.open_bytes(first)?, shell.open_bytes(second)?);
    shell.frame.exit = Exit::of(old == new);
    if old == new {
        return shell.print("");
    } else if options.has("q") {
        return shell.print(format!("Files {first} and {second} differ\n"));
    } else if !shell.state.streams[1].is_wanted() {
        return shell.emit(Text::unknown());
    }
    let diff = Diff::of(&old, &new)?;
    let mut labels =
        options.values("label").chain([&**first, second].into_iter().skip(options.values("label").count()));
    let lacks_times = options.has("u") && options.values("label").count() < 2;
    if lacks_times || !diff.is_the_only_one() {
        // Applying it gives the same either way.
        shell.taint(DoubtKind::Unlisted, "the real diff may have had times in it, or lined the changes up differently");
    }
    let header = format!("--- {}\n+++ {}\n", labels.next().unwrap_or_default(), labels.next().unwrap_or_default());
    shell.print(if options.has("u") { [header.as_bytes(), &diff.unified(false)].concat() } else { diff.normal() })
}
