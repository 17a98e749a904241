//! `patch`, and the part of `git apply` that is the same. Context must match exactly: fuzz is guessing.

use bstr::ByteSlice;

use super::Options;
use crate::doubt::DoubtKind;
use crate::hunk::Hunk;
use crate::path;
use crate::shell::{Flow, Shell, Stop, unsupported};
use crate::text::{Text, count_newlines};

/// The changes to one file. A side that is `/dev/null` has no name.
pub(crate) struct FilePatch {
    old: Option<String>,
    new: Option<String>,
    hunks: Vec<Hunk>,
}

/// When the old content is kept as `.orig`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Backup {
    Never,
    IfMoved,
    Always,
}

fn header(line: &str) -> Option<Hunk> {
    let mut ranges = line.strip_prefix("@@ -")?.split(" @@").next()?.split(" +").map(|range| {
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse().ok()?, count.parse().ok()?))
    });
    let ((old_start, old_lines), (new_start, new_lines)) = (ranges.next()??, ranges.next()??);
    Some(Hunk { old_start, old_lines, new_start, new_lines, lines: Vec::new() })
}

/// Parses a unified diff, dropping `strip` components from each name, or all but the last.
pub(crate) fn parse(bytes: &[u8], strip: Option<usize>, reverse: bool) -> Flow<Vec<FilePatch>> {
    let text = str::from_utf8(bytes).map_err(|_| Stop::Unknown)?;
    let name = |line: &str| {
        let name = line[4..].split('\t').next().filter(|name| *name != "/dev/null")?;
        Some(
            strip
                .map_or(path::name(name), |strip| name.splitn(strip.saturating_add(1), '/').last().unwrap_or(name))
                .to_owned(),
        )
    };
    let mut patches: Vec<FilePatch> = Vec::new();
    let mut lines = text.split_terminator('\n').peekable();
    while let Some(line) = lines.next() {
        if ["rename from ", "copy from ", "GIT binary patch", "*** "].iter().any(|form| line.starts_with(form))
            || line.starts_with("--- \"")
        {
            return unsupported("this form of patch");
        } else if line.starts_with("--- ")
            && let Some(next) = lines.next_if(|next| next.starts_with("+++ "))
        {
            patches.push(FilePatch { old: name(line), new: name(next), hunks: Vec::new() });
        } else if let (Some(mut hunk), Some(patch)) = (header(line), patches.last_mut()) {
            let (mut old, mut new) = (0, 0);
            while let Some(line) =
                lines.next_if(|line| old < hunk.old_lines || new < hunk.new_lines || line.starts_with('\\'))
            {
                old += usize::from(!line.starts_with(['+', '\\']));
                new += usize::from(!line.starts_with(['-', '\\']));
                hunk.lines.push(if line.is_empty() { " " } else { line }.into());
            }
            let is_overrun = lines.peek().is_some_and(|next| next.starts_with(['+', ' ']));
            if !hunk.is_whole() || is_overrun || hunk.lines.iter().any(|line| !line.starts_with([' ', '+', '-', '\\']))
            {
                return unsupported("a hunk whose counts are wrong");
            }
            patch.hunks.push(hunk);
        }
    }
    if patches.is_empty() {
        return unsupported("a patch that is no unified diff");
    }
    if reverse {
        patches.iter_mut().for_each(FilePatch::reverse);
    }
    Ok(patches)
}

impl FilePatch {
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.new.iter().chain(&self.old).cloned()
    }

    /// The file's name afterwards, and the lines that the patch shows of it then.
    pub fn new_sides(&self) -> Option<(&str, Vec<crate::Window>)> {
        Some((self.new.as_ref()?, self.hunks.iter().map(Hunk::after).collect()))
    }

    fn reverse(&mut self) {
        std::mem::swap(&mut self.old, &mut self.new);
        for hunk in &mut self.hunks {
            let flip = |line: &String| match line.split_at_checked(1) {
                Some(("+", rest)) => format!("-{rest}"),
                Some(("-", rest)) => format!("+{rest}"),
                _ => line.clone(),
            };
            let lines = hunk.lines.iter().map(flip).collect();
            *hunk = Hunk {
                old_start: hunk.new_start,
                old_lines: hunk.new_lines,
                new_start: hunk.old_start,
                new_lines: hunk.old_lines,
                lines,
            };
        }
    }

    /// The patched bytes, and whether any hunk was found away from its line.
    fn apply_to(&self, bytes: &[u8]) -> Option<(Vec<u8>, bool)> {
        let lines: Vec<&[u8]> = bytes.lines_with_terminator().collect();
        let (mut output, mut done, mut offset) = (Vec::new(), 0, 0);
        let mut was_moved = false;
        for hunk in &self.hunks {
            let before = hunk.before().lines;
            let wanted: Vec<&[u8]> = before.lines_with_terminator().collect();
            let stated = hunk.old_start.saturating_sub(usize::from(hunk.old_lines > 0));
            let places = (done..=lines.len()).filter(|&at| lines[at..].starts_with(&wanted));
            let at =
                places.min_by_key(|&at| (at.abs_diff(stated.saturating_add_signed(offset)), std::cmp::Reverse(at)))?;
            // Less context on one side pins a hunk to that end of the file.
            let (leading, trailing) = hunk.context();
            if leading < trailing && stated == 0 && at > 0 || trailing < leading && at + wanted.len() < lines.len() {
                return None;
            }
            offset = at as isize - stated as isize;
            was_moved |= offset != 0;
            output.extend(lines[done..at].concat().into_iter().chain(hunk.after().lines));
            done = at + wanted.len();
        }
        output.extend(lines[done..].concat());
        Some((output, was_moved))
    }
}

/// Applies all of the patches or none. `target` overrides their file names.
pub(crate) fn apply(shell: &mut Shell, patches: &[FilePatch], target: Option<&str>, backs_up: Backup) -> Flow {
    let savepoint = shell.sandbox.vfs.savepoint();
    let names = |patch: &FilePatch| target.map(String::from).into_iter().chain(patch.names()).collect::<Vec<_>>();
    let mut taint = shell.frame.taint.clone();
    // Each file's part of a patch stands by itself.
    taint.for_each_name();
    let applied = patches.iter().try_for_each(|patch| {
        shell.frame.taint = taint.clone();
        let paths: Vec<String> = names(patch).iter().filter_map(|name| shell.path(name)).collect();
        let path = paths
            .iter()
            .find(|path| target.is_some() || shell.sandbox.vfs.exists(path) == Some(true))
            .or(paths.first())?;
        apply_one(shell, patch, path, backs_up)
    });
    if applied.is_none() {
        shell.sandbox.vfs.restore(&savepoint);
        shell.report_skipped("its context does not match the replay", false);
        let doubt = shell.doubt(
            DoubtKind::Unsure,
            format!("`{}` may have changed it, but does not apply to the replay", shell.frame.shown),
        );
        patches.iter().flat_map(names).for_each(|name| shell.disturb(&name, &doubt));
        shell.allow_new_files();
        shell.emit_unknown();
    }
    Ok(())
}

fn apply_one(shell: &mut Shell, patch: &FilePatch, path: &str, backs_up: Backup) -> Option<()> {
    let is_new = patch.old.is_none() || shell.sandbox.vfs.exists(path) == Some(false);
    let old = if is_new { Text::default() } else { shell.read_file(path).text };
    shell.frame.taint.merge(&old.taint);
    let new = match old.bytes() {
        Some(bytes) => {
            let (patched, was_moved) = patch.apply_to(&bytes)?;
            if backs_up == Backup::Always || was_moved && backs_up == Backup::IfMoved {
                shell.write_file(&format!("{path}.orig"), old);
            }
            Text::known(patched)
        }
        None => {
            shell.taint(DoubtKind::Unsure, "a patch was applied at its stated lines, which may have been off");
            let has_context = patch.hunks.iter().all(|hunk| count_newlines(&hunk.before().lines) > 0);
            shell.sandbox.vfs.apply_hunks(&old.with_new_gaps(|extent| extent), &patch.hunks).filter(|_| has_context)?
        }
    };
    if patch.new.is_none() {
        shell.sandbox.vfs.remove(path, Some(crate::event::Loss::Deleted), &Default::default());
    } else {
        shell.write_file(path, new);
    }
    Some(())
}

pub(super) fn patch(shell: &mut Shell, arguments: &[String]) -> Flow {
    let spec = "p|strip= i|input= R|reverse s|silent|quiet N|forward f|force t|batch u|unified dry-run no-backup-if-mismatch F|fuzz= b|backup";
    let options = Options::parse(arguments, spec)?;
    let source = options.value("i").or(options.operands.get(1).map(String::as_str)).unwrap_or("-");
    let patches = parse(&shell.open_bytes(source)?, options.number("p")?, options.has("R"))?;
    if options.has("dry-run") {
        shell.emit_unknown();
        return Ok(());
    }
    let target = options.operands.first().map(String::as_str);
    let backs_up = if options.has("b") {
        Backup::Always
    } else if options.has("no-backup-if-mismatch") {
        Backup::Never
    } else {
        Backup::IfMoved
    };
    apply(shell, &patches, target, backs_up)?;
    if options.has("s") { Ok(()) } else { shell.emit(Text::unknown()) }
}
