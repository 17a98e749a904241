//! The places that a transcript may touch, found without replaying it. Sessions whose places overlap replay together.

use foldhash::HashMap;
use lazy_regex::bytes_regex;
use respool_sandbox::path;

/// Top folders that hold people's files. Elsewhere, text that starts with a slash is mostly a URL path or a pattern.
const USER_FOLDERS: [&str; 12] =
    ["home", "Users", "root", "tmp", "private", "var", "srv", "mnt", "data", "etc", "Volumes", "workspace"];

/// Canonical paths, each standing for all inside it too, and whether the transcript may change anything there.
#[derive(Debug, Default)]
pub struct Footprint(pub HashMap<String, bool>);

/// The scratchpad that `path` lies in, and the id of the session that it belongs to.
pub fn scratchpad_of(path: &str) -> Option<(&str, &str)> {
    let end = path
        .match_indices("/scratchpad")
        .map(|(at, name)| at + name.len())
        .find(|&end| path.len() == end || path[end..].starts_with('/'))?;
    let mut folders = path[..end].rsplit('/').skip(1);
    let (session, _, top) = (folders.next()?, folders.next()?, folders.next()?);
    (top == "claude" || top.starts_with("claude-")).then_some((&path[..end], session))
}

/// Folders that unrelated work shares.
fn is_shared(folder: &str) -> bool {
    folder.matches('/').count() < 2 && (folder == "/" || USER_FOLDERS[..8].contains(&&folder[1..]))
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
        let paths = bytes_regex!(
            r#"(?-u)(?:^|[\s"'=<>(:])(?:(?:~|\$HOME|\$\{HOME\}|\.\.|[A-Za-z]:)?(?:/[\w.@+\x80-\xff-]+)+|~|\.\.)"#
        );
        let folder = path::canonical("/", folder);
        let mut shared = Vec::new();
        if is_shared(&folder) {
            shared.push(folder.clone())
        } else {
            self.add(&folder, true)
        }
        for found in paths.find_iter(text.as_bytes()) {
            let Some(spelled) = text
                .get(found.range())
                .map(|spelled| spelled.trim_start_matches([' ', '\t', '\n', '\r', '"', '\'', '=', '<', '>', '(', ':']))
            else {
                continue;
            };
            let in_home = ["~", "$HOME", "${HOME}"].iter().find_map(|home| spelled.strip_prefix(home));
            let place = match (in_home, path::home_of(&folder)) {
                (Some(rest), Some(home)) => path::canonical("/", &[home, rest].concat()),
                (Some(_), None) => continue,
                _ => path::canonical(&folder, spelled),
            };
            let top = |path: &'_ str| path.split('/').nth(1).map(str::to_owned).unwrap_or_default();
            let is_bare =
                matches!(spelled, "~" | "..") && !["cd ", "rm ", "-C "].iter().any(|command| text.contains(command));
            if is_bare
                || path::is_within(&place, &folder) && !is_shared(&folder)
                || !USER_FOLDERS.contains(&&*top(&place)) && top(&place) != top(&folder)
            {
                continue;
            }
            if is_shared(&place) {
                shared.push(place)
            } else {
                self.add(scratchpad_of(&place).map_or(&place, |(root, _)| root), true)
            }
        }
        for base in &shared {
            let is_sweeping = |line: &str| {
                line.contains("rm -") && (line.contains('*') || line.ends_with(['~', '.', '/']))
                    || line.contains("-delete")
            };
            if text.split(['\n', ';', '&']).any(|line| is_sweeping(line.trim()))
                && (*base == folder || text.contains('~') || text.contains("HOME"))
            {
                self.add(base, true);
            }
            let words = text
                .split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c))
                .filter_map(|word| word.trim_start_matches("./").split('/').next());
            for word in words
                .filter(|word| word.starts_with(char::is_alphanumeric) || word.starts_with('.') && word.len() > 2)
                .take(200)
            {
                self.add(&path::child(base, word), true);
            }
        }
    }
}
