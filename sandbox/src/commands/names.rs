//! Commands that work on the spelling of paths.

use super::{Options, unlines};
use crate::path;
use crate::shell::{Flow, Shell, Stop};
use crate::text::{UNKNOWN, UNLISTED, is_known};
use crate::vfs::Node;

/// Prints one result for each name. A name for unlisted files stays one, so that a loop over them harms no known file.
fn print_each(shell: &mut Shell, names: &[String], change: impl Fn(&str) -> String) -> Flow {
    if names.is_empty() {
        return Err(shell.fail(1));
    }
    let result = |name: &String| match name {
        _ if is_known(name) => change(name),
        _ => if name.contains(UNKNOWN) { UNKNOWN } else { UNLISTED }.into(),
    };
    shell.print(unlines(names.iter().map(result)))
}

pub(super) fn basename(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "a|multiple s|suffix=")?;
    let (names, suffix) = match (&options.operands[..], options.value("s")) {
        (names, Some(suffix)) => (names, suffix),
        (names, None) if options.has("a") || names.len() < 2 => (names, ""),
        (names @ [_, suffix], None) => (&names[..1], suffix.as_str()),
        _ => return Err(Stop::Unknown),
    };
    print_each(shell, names, |name| match path::name(name) {
        "" if !name.is_empty() => "/".into(),
        last => last.strip_suffix(suffix).filter(|stem| !stem.is_empty()).unwrap_or(last).into(),
    })
}

pub(super) fn dirname(shell: &mut Shell, arguments: &[String]) -> Flow {
    print_each(shell, &Options::leading(arguments, "")?.operands, |name| {
        let folder = name.trim_end_matches('/').rsplit_once('/').map_or("", |(folder, _)| folder.trim_end_matches('/'));
        if !folder.is_empty() {
            folder
        } else if name.starts_with('/') {
            "/"
        } else {
            "."
        }
        .into()
    })
}

/// `realpath` and `readlink`
pub(super) fn realpath(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "f m relative-to=")?;
    let [name] = &options.operands[..] else { return Err(Stop::Unknown) };
    if let Some(base) = options.value("relative-to") {
        let (base, path) = shell.path(base).zip(shell.path(name)).ok_or(Stop::Unknown)?;
        return shell.print(path::route(&base, &path) + "\n");
    }
    if shell.frame.name == "realpath" || options.has("f") {
        // On macOS the real spelling of the temporary folders starts with /private.
        let is_alias =
            |path: &String| shell.is_bsd() && (path::is_within(path, "/tmp") || path::is_within(path, "/var"));
        let path = shell.path(name).ok_or(Stop::Unknown)?;
        return shell.print(format!("{}{path}\n", if is_alias(&path) { "/private" } else { "" }));
    }
    match shell.sandbox.vfs.node(&shell.own_path(name).ok_or(Stop::Unknown)?) {
        Node::Link(target) => shell.print(format!("{target}\n")),
        Node::Absent => Err(Stop::Failed),
        _ => crate::shell::unsupported("`readlink` of a file that the record does not show to be a link"),
    }
}
