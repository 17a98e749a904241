//! A file's versions, followed back through its renames.

use super::change::{Change, Side};
use super::lines::Lines;
use super::moment::Point;
use crate::replay::{Cause, History, Status, Version};

impl History {
    /// The version before the one with this index: under the old name if it came by a rename that replaced nothing.
    pub fn predecessor<'a>(&'a self, path: &'a str, index: usize) -> Option<(&'a str, usize)> {
        let versions = &self.files.get(path)?.versions;
        let (version, own) = (versions.get(index)?, index.checked_sub(1));
        let was_there = || own.is_some_and(|own| versions[own].text().is_some_and(|text| text.known_len() > 0));
        let renamed = version.renamed.as_deref().filter(|_| !version.is_absent() && !was_there()).and_then(|old| {
            let is_earlier = |earlier: &Version| {
                earlier.step < version.step || earlier.step == version.step && !earlier.is_by_session()
            };
            let versions = &self.files.get(old)?.versions;
            Some((old, versions.iter().rposition(is_earlier).filter(|at| !versions[*at].is_absent())?))
        });
        renamed.or(own.map(|own| (path, own)))
    }

    pub fn side<'a>(&'a self, (path, index): (&'a str, usize)) -> Side<'a> {
        Side { path, version: &self.files[path].versions[index] }
    }

    /// A version and those that led to it, newest first.
    pub fn ancestry<'a>(&'a self, path: &'a str, index: usize) -> impl Iterator<Item = (&'a str, usize)> {
        std::iter::successors(Some((path, index)), |&(path, index)| self.predecessor(path, index))
    }

    /// The versions that led to the one with this index, oldest first, each as a path and an index.
    pub fn lineage<'a>(&'a self, path: &'a str, index: usize) -> Vec<(&'a str, usize)> {
        let most = self.files.values().map(|file| file.versions.len()).sum();
        let mut lineage: Vec<_> = self.ancestry(path, index).take(most).collect();
        lineage.reverse();
        lineage
    }

    /// The last version of a file, under whatever name it has by then.
    pub fn last_descendant<'a>(&'a self, path: &'a str) -> (&'a str, usize) {
        let last = |path: &'a str| (path, self.files[path].versions.len().saturating_sub(1));
        let renamed = |&(path, index): &(&'a str, usize)| {
            self.side((path, index)).version.renamed.as_deref().filter(|_| self.is_moved_away(path, index)).map(last)
        };
        let names = std::iter::successors(Some(last(path)), renamed).take(self.files.len());
        names
            .filter(|&(name, index)| self.lineage(name, index).iter().any(|(earlier, _)| *earlier == path))
            .last()
            .unwrap_or(last(path))
    }

    /// Whether this absence is the old name of a file whose history goes on under a new one.
    pub fn is_moved_away(&self, path: &str, index: usize) -> bool {
        let version = &self.files[path].versions[index];
        let new = version.renamed.as_deref().filter(|_| version.is_absent());
        new.and_then(|new| {
            let at = self.files.get(new)?.versions.iter().rposition(|other| other.step == version.step)?;
            self.predecessor(new, at)
        })
        .is_some_and(|(old, _)| old == path)
    }

    /// What the version with this index changed.
    pub fn change_at<'a>(&'a self, path: &'a str, index: usize) -> Option<Change<'a>> {
        Change::between(self.predecessor(path, index).map(|old| self.side(old)), self.side((path, index)))
    }

    /// Whether a session that was asked for made a version, or ran the command that may have.
    pub fn is_selected(&self, version: &Version) -> bool {
        (version.is_by_session() || version.cause == Cause::Doubted) && self.steps[version.step].origin.is_selected
    }

    /// The net change between two points of each file that the selected sessions changed, and whether others did too.
    pub fn net_changes(&self, from: Point, to: Point, wants: impl Fn(&str) -> bool) -> Vec<(Change<'_>, bool)> {
        let is_later = |(path, index): &(&str, usize)| {
            let file = &self.files[*path];
            *index >= from.versions(file).len() && file.versions[*index].cause != Cause::Found
        };
        let mut ends = Vec::new();
        for (path, file) in &self.files {
            let Some(last) = to.versions(file).len().checked_sub(1) else { continue };
            let mut lineage = self.ancestry(path, last).peekable();
            let later: Vec<Side> = std::iter::from_fn(|| lineage.next_if(is_later)).map(|one| self.side(one)).collect();
            if later.iter().any(|side| self.is_selected(side.version)) {
                ends.push((
                    lineage.next(),
                    (path.as_str(), last),
                    !later.iter().all(|side| self.is_selected(side.version)),
                ));
            }
        }
        // A rename is one only if it leaves the old name free, and the new one was.
        let start_of = |path: &'_ str| {
            let (path, file) = self.files.get_key_value(path)?;
            Some((path.as_str(), from.versions(file).len().max(1) - 1))
        };
        let is_gone = |path: &str| to.versions(&self.files[path]).last().is_some_and(Version::is_absent);
        let was_free = |path: &str| {
            start_of(path).is_none_or(|start| self.side(start).version.text().is_none_or(|text| text.known_len() == 0))
        };
        let mut moved = foldhash::HashSet::default();
        for (start, (path, _), _) in &mut ends {
            if let Some((old, _)) = start.filter(|(old, _)| old != path)
                && !(is_gone(old)
                    && !is_gone(path)
                    && was_free(path)
                    && !self.was_never_there(start.map(|start| self.side(start)))
                    && moved.insert(old))
            {
                *start = start_of(path);
            }
        }
        let is_wanted = |start: &Option<(&str, usize)>, path: &str| {
            (wants(path) || start.is_some_and(|(old, _)| wants(old))) && !moved.contains(path)
        };
        let kept = ends.into_iter().filter(|(start, (path, _), _)| is_wanted(start, path));
        kept.filter_map(|(start, end, is_shared)| {
            let (start, end) = (start.map(|start| self.side(start)), self.side(end));
            let is_temporary = end.version.is_absent() && self.was_never_there(start);
            Some((Change::between(start.filter(|_| !is_temporary), end)?, is_shared))
        })
        .collect()
    }

    /// Whether nothing shows that a file existed at this version, after which a session wrote it from scratch.
    pub fn was_never_there(&self, start: Option<Side>) -> bool {
        start.is_none_or(|Side { path, version }| {
            let is_blank = version.cause == Cause::Found && Lines::of(version).is_blank();
            let is_from_scratch = |next: &Version| !next.is_absent() && next.status() != Status::Lost;
            version.is_absent() || is_blank && self.files[path].versions.get(1).is_some_and(is_from_scratch)
        })
    }
}
