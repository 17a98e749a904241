//! The places that a transcript may touch, found without replaying it. Sessions whose places overlap replay together.

use foldhash::HashMap;
use lazy_regex::bytes_regex;
use respool_sandbox::{Command, Machine, Reach, Recorded, path};

/// Top folders that hold people's files. Elsewhere, text that starts with a slash is mostly a URL path or a pattern.
const USER_FOLDERS: [&str; 12] =
    ["home", "Users", "root", "tmp", "private", "var", "srv", "mnt", "data", "etc", "Volumes", "workspace"];

/// Canonical paths, each standing for all inside it too, and whether the transcript may change anything there.
#[derive(Debug, Default)]
pub struct Footprint(pub HashMap<String, bool>);

/// The scratchpad that `path` lies in, and the id of the session that it belongs to.
pub fn scratchpad_of(path: &str) -> Option<(&str, &str)> {
    let name = super::scan::finder!("/scratchpad");
    let end = name
        .find_iter(path.as_bytes())
        .map(|at| at + name.needle().len())
        .find(|&end| path.len() == end || path[end..].starts_with('/'))?;
    let mut folders = path[..end].rsplit('/').skip(1);
    let (session, _, top) = (folders.next()?, folders.next()?, folders.next()?);
    (top == "claude" || top.starts_with("claude-")).then_some((&path[..end], session))
}

/// Folders that unrelated work shares.
fn is_shared(folder: &str) -> bool {
    folder.strip_prefix('/').is_some_and(|top| top.is_empty() || USER_FOLDERS[..8].contains(&top))
        || path::home_of(folder) == Some(folder)
        || folder == "/var/tmp"
}

impl Footprint {
    pub fn add(&mut self, place: &str, writes: bool) {
        match self.0.get_mut(place) {
            Some(known) => *known |= writes,
            None => drop(self.0.insert(place.into(), writes)),
        }
    }

    /// Adds the folder that a command ran in, and every place outside it that the command names.
    pub fn add_command(&mut self, folder: &str, text: &str) {
        let folder = path::canonical("/", folder);
        if !is_shared(&folder) {
            self.add(&folder, true);
        }
        // A folder that many projects lie in would tie them all together, so there the interpreter finds the files.
        if self.add_named(&folder, text) || is_shared(&folder) {
            let machine = Machine { home: path::home_of(&folder).map(String::from), ..Machine::default() };
            let reach = Reach::of(&Command {
                source: text,
                folder: &folder,
                machine: &machine,
                recorded: &Recorded::default(),
            });
            // Everything there is due to vanish anyway, and nearly every session has some file there.
            let disturbed = reach.disturbed.iter().filter(|place| !place.ends_with("/tmp"));
            let changed = reach.written.iter().chain(disturbed).map(|place| (place, true));
            changed
                .chain(reach.read.iter().map(|place| (place, false)))
                .for_each(|(place, writes)| self.add_place(place, writes));
        }
    }

    fn add_place(&mut self, place: &str, writes: bool) {
        self.add(scratchpad_of(place).map_or(place, |(root, _)| root), writes);
    }

    /// Adds the paths in a command or script that lie outside `folder`. Says whether it also names a folder above.
    pub fn add_named(&mut self, folder: &str, text: &str) -> bool {
        fn top(path: &str) -> &str {
            path.split('/').nth(1).unwrap_or_default()
        }
        let (mut goes_up, is_folder_shared) = (false, is_shared(folder));
        for (start, spelled) in spelled_paths(text) {
            let in_home = ["~", "$HOME", "${HOME}"].iter().find_map(|home| spelled.strip_prefix(home));
            let place = match in_home.map(|rest| (rest, path::home_of(folder))) {
                _ if path::is_within(spelled, folder) && !spelled.contains("..") && !is_folder_shared => continue,
                _ if spelled.starts_with("/dev/") => continue,
                Some((rest, Some(home))) => path::canonical("/", &[home, rest].concat()),
                Some((_, None)) => continue,
                _ => path::canonical(folder, spelled),
            };
            if is_shared(&place) || path::is_within(folder, &place) {
                goes_up |= place != folder;
            } else if (USER_FOLDERS.contains(&top(&place)) || top(&place) == top(folder))
                && (is_folder_shared || !path::is_within(&place, folder))
            {
                self.add_place(&place, !is_only_read(&text[..start], &text[start..]));
            }
        }
        goes_up
    }
}

/// The words that start from the root, the home folder or the folder above, each with its offset.
fn spelled_paths(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_in_path = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_.@+-~".contains(byte) || !byte.is_ascii();
    let bytes = text.as_bytes();
    let starts = memchr::memchr3_iter(b'/', b'~', b'.', bytes)
        .filter(|&at| bytes[at] != b'.' || bytes.get(at + 1) == Some(&b'.'));
    starts.filter_map(move |at| {
        let lead = ["$HOME", "${HOME}"].into_iter().find(|home| text[..at].ends_with(home)).map_or(0, str::len);
        let has_drive = matches!(bytes[..at], [.., b' ' | b'"' | b'\'', b'A'..=b'Z' | b'a'..=b'z', b':']);
        let start = at - if has_drive { 2 } else { lead };
        if start > 0 && !b" \t\r\n\"'=<>(:".contains(&bytes[start - 1]) {
            return None;
        }
        let word = text.get(start..at + bytes[at..].iter().take_while(|byte| is_in_path(byte)).count())?;
        let is_path = match &word[at - start..] {
            "~" | ".." => true,
            rest => {
                rest.starts_with("~/")
                    || rest.starts_with("../")
                    || rest.starts_with('/') && !rest.starts_with("//") && rest != "/"
            }
        };
        is_path.then_some((start, word))
    })
}

/// Whether the path between `before` and `rest` is an operand of a program that only reads.
fn is_only_read(before: &str, rest: &str) -> bool {
    let ends = ['\n', ';', '|', '&', '(', '`'];
    let (start, end) = (before.rsplit(ends).next().unwrap_or(before), rest.split(ends).next().unwrap_or(rest));
    let readers = [
        "cat", "ls", "head", "tail", "grep", "rg", "wc", "find", "stat", "file", "du", "diff", "test", "[", "jq", "sed",
    ];
    start.split_ascii_whitespace().next().is_some_and(|program| readers.contains(&program))
        && !start.trim_end_matches([' ', '"', '\'']).ends_with('>')
        && !rest.contains("xargs")
        && [start, end].iter().all(|part| {
            !bytes_regex!(r"(?-u) -(?:delete|exec|-in-place|[nEr]*i)").is_match(part.as_bytes())
                || start.contains("grep")
        })
}
