//! What a script's text says of the files that it writes, for when it need not or cannot be run.

use bstr::ByteSlice;
use lazy_regex::{BytesRegex, bytes_regex};

fn writing() -> &'static BytesRegex {
    bytes_regex!(
        r#"(?x-u) [,(=]\s*["'](?:[wax]|rb?\+)[bt+]*["']\s*[,)]
        | \.(?:write_text|write_bytes|touch|unlink|rename|symlink_to|save|savefig|to_csv|to_json|extractall)\(
        | \b(?:shutil|inplace|subprocess)\b | \bos\.(?:remove|replace|renames?|rmdir|symlink|system|open)\b | \btree\.write\(
        | \b(?:(?:write|append|copy)File|rename|unlink|rm|cp|createWriteStream|exec)(?:Sync)?\("#
    )
}

/// The first group that took part in a match.
fn first_group<'a>(found: &regex::bytes::Captures<'a>) -> &'a str {
    found.iter().skip(1).flatten().next().and_then(|group| group.as_bytes().to_str().ok()).unwrap_or_default()
}

/// Whether a script may change a file. Most only print, and are never run.
pub(super) fn may_write(source: &str) -> bool {
    writing().is_match(source.as_bytes())
}

/// Whether a script finds its files by searching.
pub(super) fn may_search(source: &str) -> bool {
    ["glob(", "walk(", "listdir(", "scandir(", "iterdir(", "readdir"].iter().any(|call| source.contains(call))
}

/// Whether a script may go through a set, whose order changes from run to run.
pub(super) fn may_use_sets(source: &str) -> bool {
    let sets = bytes_regex!(
        r#"(?-u)(?:^|[^.\w])(?:set|frozenset|hash)\(|\{[\w .()\[\]]+ for |(?:=|in) \{["'][\w ./-]*["'], |\.keys\(\) *[&|^-]"#
    );
    sets.is_match(source.as_bytes())
}

/// The local modules that a script may import, as paths from its own folder.
pub(super) fn imports(source: &str) -> Vec<String> {
    let statements = bytes_regex!(
        r#"(?m-u)^\s*(?:from ([\w.]+) import \(?(\w+)|import ([\w.]+))|(?:require\(|from )["'](\.[\w./-]+)["']"#
    );
    let mut names = Vec::new();
    for found in statements.captures_iter(source.as_bytes()) {
        let name = first_group(&found);
        let module = name.trim_start_matches('.').replace('.', "/");
        match found.get(2).map(|member| member.as_bytes().to_str_lossy()) {
            _ if found.get(4).is_some() => names.extend([name.to_owned(), format!("{name}.js")]),
            member => names.extend(
                [".py".into(), "/__init__.py".into(), format!("/{}.py", member.unwrap_or_default())]
                    .map(|end| format!("./{module}{end}")),
            ),
        }
    }
    names
}

/// The files that a script plainly writes, and whether those are all.
pub(super) fn written_files(source: &str) -> (Vec<String>, bool) {
    let writes = bytes_regex!(
        r#"(?x-u) \bopen\(\s*(["'][\w\ ./~@+-]+["']|\w+)\s*,\s*(?:mode\s*=\s*)?["'](?:[wax]|r\+)
        | (?:Path\((["'][\w\ ./~@+-]+["']|\w+)\)|\b(\w+))\.write_(?:text|bytes)\(
        | \b(?:write|append)File(?:Sync)?\(\s*(["'][\w\ ./~@+-]+["']|\w+)\s*,"#
    );
    let assignments = bytes_regex!(r#"(?m-u)\b(\w+) ?= ?(?:(?:pathlib\.)?Path\()?["']([\w ./~@+-]+)["']\)?\s*(?:;|$)"#);
    let assigned: Vec<_> = assignments.captures_iter(source.as_bytes()).map(|found| found.extract::<2>().1).collect();
    let (mut files, mut resolved) = (Vec::new(), 0);
    for found in writes.captures_iter(source.as_bytes()) {
        let (target, before) = (first_group(&found), files.len());
        files.extend(target.starts_with(['"', '\'']).then(|| target.trim_matches(['"', '\'']).to_owned()));
        files.extend(
            assigned
                .iter()
                .filter(|[name, _]| *name == target.as_bytes())
                .map(|[_, value]| value.to_str_lossy().into_owned()),
        );
        let is_rebound = [format!("for {target} "), format!("for {target},")].iter().any(|form| source.contains(form));
        resolved += usize::from(files.len() > before && !is_rebound);
    }
    files.sort();
    files.dedup();
    (files, writing().find_iter(source.as_bytes()).count() == resolved)
}

/// The one file that a script reads and writes back, if it plainly uses no other.
pub(super) fn only_edited_file(source: &str) -> Option<String> {
    let variable = first_group(
        &bytes_regex!(r"(?-u)\bopen\((\w+)\)|\b(\w+)\.read_text\(|readFileSync\((\w+),").captures(source.as_bytes())?,
    );
    let writes_it =
        [format!("open({variable},"), format!("{variable}.write_text("), format!("writeFileSync({variable},")];
    let (mut files, are_all) = written_files(source);
    files.pop().filter(|_| are_all && files.is_empty() && writes_it.iter().any(|call| source.contains(call)))
}
