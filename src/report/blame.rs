//! For each line of a version, the version that brought it.

use super::change::Side;
use super::lines::{Lines, is_unknown};
use crate::replay::History;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub side: Side<'a>,
    /// Its predecessor shows that the line was new. Otherwise it may have been there already.
    pub is_sure: bool,
}

/// The lines of the version with this index, and the source of each.
pub fn blame<'a>(history: &'a History, path: &'a str, index: usize) -> (Lines, Vec<Source<'a>>) {
    let sides: Vec<Side> = history.lineage(path, index).into_iter().map(|one| history.side(one)).collect();
    // Numbers keep the list small, since each edit moves all that follows it.
    let (mut lines, mut owners) = (Lines::default(), Vec::<(u32, bool)>::new());
    for (number, side) in (0..).zip(&sides) {
        let next = Lines::of(side.version);
        let (is_trusted, is_rewritten) =
            (side.version.status().is_trusted(), lines.is_blank() && !is_unknown(&next.bytes));
        for one in lines.replacements(&next).into_iter().rev() {
            let was_hidden = is_unknown(&lines.bytes[one.old_bytes]);
            let is_sure = !was_hidden || is_rewritten && is_trusted;
            owners.splice(one.old, one.new.map(|_| (number, is_sure)));
        }
        lines = next;
    }
    (lines, owners.into_iter().map(|(number, is_sure)| Source { side: sides[number as usize], is_sure }).collect())
}
