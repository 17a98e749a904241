//! Listing a folder for a bundle.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use filetime::FileTime;
use walkdir::WalkDir;

use super::clean::Cleaner;
use crate::{archive, private};

/// The entries' names and paths for a file or folder that is to be called `name`. A link at `top` itself is followed.
///
/// `is_foreign` is asked about real paths below it.
pub fn walk(
    name: &str,
    top: &Path,
    is_foreign: &dyn Fn(&Path) -> bool,
    cleaner: &Cleaner,
) -> Result<Vec<(String, PathBuf)>> {
    let is_gone = |error: &std::io::Error| error.kind() == std::io::ErrorKind::NotFound;
    let real = match top.canonicalize() {
        Err(error) if is_gone(&error) => return Ok(Vec::new()),
        real => real.with_context(|| format!("cannot read {}", top.display()))?,
    };
    let (mut entries, leave_out) =
        (Vec::new(), |path: &Path, why| cleaner.warn(format!("left out {}: {why}", path.display())));
    let walker = WalkDir::new(&real).sort_by_file_name().into_iter();
    for entry in walker.filter_entry(|entry| entry.depth() == 0 || !is_foreign(entry.path())) {
        let entry = match entry {
            Err(error) if error.io_error().is_some_and(is_gone) => continue,
            entry => entry.with_context(|| format!("cannot read {}", top.display()))?,
        };
        let (path, kind) = (entry.path(), entry.file_type());
        let Some(within) = slashed(path.strip_prefix(&real)?) else {
            leave_out(path, "its name is not UTF-8");
            continue;
        };
        let name = if within.is_empty() { name.into() } else { format!("{name}/{within}") };
        if kind.is_symlink() {
            match portable_link(path, &within, [top, &real], cleaner)? {
                Some(link) => entries.push((name, link)),
                None => leave_out(path, "it is a link that points outside its folder"),
            }
        } else if kind.is_file() || kind.is_dir() {
            entries.push((name, path.into()));
        } else {
            leave_out(path, "it is no file, folder or link");
        }
    }
    Ok(entries)
}

fn slashed(path: &Path) -> Option<String> {
    Some(path.iter().map(|part| part.to_str()).collect::<Option<Vec<_>>>()?.join("/"))
}

/// The link itself, or a relative one for an absolute link into the same folder, whose spellings are `tops`.
fn portable_link(path: &Path, within: &str, tops: [&Path; 2], cleaner: &Cleaner) -> Result<Option<PathBuf>> {
    let target = path.read_link().with_context(|| format!("cannot read {}", path.display()))?;
    if target.to_str().is_some_and(|target| archive::link_stays_inside(within, target)) {
        return Ok(Some(path.into()));
    }
    let inside = tops.iter().find_map(|top| slashed(target.strip_prefix(top).ok()?));
    let relative = inside.map(|inside| format!("./{}{inside}", "../".repeat(within.matches('/').count())));
    let Some(relative) = relative.filter(|relative| archive::link_stays_inside(within, relative)) else {
        return Ok(None);
    };
    let (link, time) = (cleaner.scratch.path(), FileTime::from_last_modification_time(&path.symlink_metadata()?));
    private::create_link(relative.as_ref(), &link)?;
    filetime::set_symlink_file_times(&link, time, time)?;
    Ok(Some(link))
}
