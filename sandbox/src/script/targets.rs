//! What a script's text says of the files that it writes, for when it need not or cannot be run.

use std::sync::LazyLock;

use regex::Regex;

fn compile(pattern: &str) -> Option<Regex> {
    Regex::new(&format!("(?-u){pattern}")).ok().or_else(|| Regex::new(pattern).ok())
}

fn matches(regex: &Option<Regex>, source: &str) -> bool {
    regex.as_ref().is_none_or(|regex| regex.is_match(source))
}

const WRITING: &str = concat!(
    r#"[,(=]\s*["'](?:[wax]|rb?\+)[bt+]*["']\s*[,)]|\.(?:write_text|write_bytes|touch|unlink|rename|symlink_to|save|savefig|to_csv|to_json|extractall)\("#,
    r"|\bshutil\b|\bos\.(?:remove|replace|renames?|rmdir|symlink|system|open)\b|\binplace\b|\bsubprocess\b|\btree\.write\(",
    r"|\b(?:(?:write|append|copy)File|rename|unlink|rm|cp|createWriteStream|exec)(?:Sync)?\(",
);

/// Whether a script may change a file. Most only print, and are never run.
pub(super) fn may_write(source: &str) -> bool {
    static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| compile(WRITING));
    matches(&REGEX, source)
}

/// Whether a script finds its files by searching.
pub(super) fn may_search(source: &str) -> bool {
    static REGEX: LazyLock<Option<Regex>> =
        LazyLock::new(|| compile(r"\b(?:r?glob|iglob|walk|listdir|scandir|iterdir|readdir(?:Sync)?)\("));
    matches(&REGEX, source)
}

/// Whether a script may go through a set, whose order changes from run to run.
pub(super) fn may_use_sets(source: &str) -> bool {
    static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| {
        compile(r#"\b(?:set|frozenset|hash)\(|\{[\w .()\[\]]+ for |(?:=|in) \{["'][\w ./-]*["'], |\.keys\(\) *[&|^-]"#)
    });
    matches(&REGEX, source)
}

/// The local modules that a script may import, as paths from its own folder.
pub(super) fn imports(source: &str) -> Vec<String> {
    static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| {
        compile(r#"(?m)^\s*(?:from ([\w.]+) import \(?(\w+)|import ([\w.]+))|(?:require\(|from )["'](\.[\w./-]+)["']"#)
    });
    let mut names = Vec::new();
    for found in REGEX.iter().flat_map(|regex| regex.captures_iter(source)) {
        let group = |number| found.get(number).map(|group| group.as_str());
        if let Some(module) = group(1).or(group(3)).map(|module| module.trim_start_matches('.').replace('.', "/")) {
            names.extend([
                format!("./{module}.py"),
                format!("./{module}/__init__.py"),
                format!("./{module}/{}.py", group(2).unwrap_or_default()),
            ]);
        }
        names.extend(group(4).into_iter().flat_map(|name| [name.to_owned(), format!("{name}.js")]));
    }
    names
}

/// The files that a script plainly writes, and whether those are all.
pub(super) fn written_files(source: &str) -> (Vec<String>, bool) {
    const TARGET: &str = r#"(["'][\w ./~@+-]+["']|\w+)"#;
    static WRITES: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let calls = [
            format!(r#"\bopen\(\s*{TARGET}\s*,\s*(?:mode\s*=\s*)?["'](?:[wax]|r\+)"#),
            format!(r"(?:Path\({TARGET}\)|\b(\w+))\.write_(?:text|bytes)\("),
            format!(r"\b(?:write|append)File(?:Sync)?\(\s*{TARGET}\s*,"),
        ];
        compile(&calls.join("|"))
    });
    static ALL: LazyLock<Option<Regex>> = LazyLock::new(|| compile(WRITING));
    static ASSIGNMENTS: LazyLock<Option<Regex>> =
        LazyLock::new(|| compile(r#"(?m)\b(\w+) ?= ?(?:(?:pathlib\.)?Path\()?["']([\w ./~@+-]+)["']\)?\s*(?:;|$)"#));
    let assignments: Vec<(&str, [&str; 2])> =
        ASSIGNMENTS.iter().flat_map(|regex| regex.captures_iter(source)).map(|found| found.extract()).collect();
    let (mut files, mut resolved) = (Vec::new(), 0);
    for found in WRITES.iter().flat_map(|regex| regex.captures_iter(source)) {
        let target = found.iter().skip(1).flatten().next().map_or("", |group| group.as_str());
        let before = files.len();
        if target.starts_with(['"', '\'']) {
            files.push(target.trim_matches(['"', '\'']).to_owned());
        }
        files.extend(
            assignments.iter().filter(|(_, [name, _])| *name == target).map(|(_, [_, value])| (*value).to_owned()),
        );
        let is_rebound = [format!("for {target} "), format!("for {target},")].iter().any(|form| source.contains(form));
        resolved += usize::from(files.len() > before && !is_rebound);
    }
    files.sort();
    files.dedup();
    (files, ALL.as_ref().is_some_and(|all| all.find_iter(source).count() == resolved))
}

/// The one file that a script reads and writes back, if it plainly uses no other.
pub(super) fn only_edited_file(source: &str) -> Option<String> {
    static READS: LazyLock<Option<Regex>> =
        LazyLock::new(|| compile(r"\bopen\((\w+)\)|\b(\w+)\.read_text\(|readFileSync\((\w+),"));
    let variable = READS.as_ref()?.captures(source)?.iter().skip(1).flatten().next()?.as_str();
    let writes_it =
        [format!("open({variable},"), format!("{variable}.write_text("), format!("writeFileSync({variable},")];
    let (mut files, are_all) = written_files(source);
    files.pop().filter(|_| are_all && files.is_empty() && writes_it.iter().any(|call| source.contains(call)))
}
