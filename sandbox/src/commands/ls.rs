//! `ls`. Its long form is not predicted, but what it printed is evidence.

use super::{Options, unlines};
use crate::doubt::DoubtKind;
use crate::record::Exit;
use crate::shell::{Chunk, Flow, Shape, Shell, Stop, View, depends_on_locale};
use crate::text::Text;

pub(super) fn ls(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "1 a|all A|almost-all d l h r")?;
    let mut names = if options.operands.is_empty() { vec![".".into()] } else { shell.listed(&options.operands) };
    let has_titles = names.len() > 1;
    let in_order = |shell: &mut Shell, names: &mut Vec<String>| {
        names.sort();
        if depends_on_locale(names) && !shell.has_byte_order() {
            shell.taint(DoubtKind::Unordered, "the order of a listing depends on the locale");
        }
        if options.has("r") {
            names.reverse();
        }
    };
    in_order(shell, &mut names);
    let (mut files, mut folders, mut is_open) = (Vec::new(), Vec::new(), options.has("l"));
    for name in names {
        let path = shell.path(&name).ok_or(Stop::Unknown)?;
        let is_link = shell.own_path(&name).is_some_and(|own| own != path);
        match shell.exists(&name, &path) {
            Some(false) if !is_link => drop(shell.fail_in_one_line(2)),
            None => (is_open, shell.frame.exit) = (true, Exit::Unknown),
            _ if options.has("d") || is_link && (options.has("l") || !shell.sandbox.vfs.is_folder(&path)) => {
                files.push(name)
            }
            _ if shell.sandbox.vfs.is_folder(&path) => folders.push((name, path)),
            _ if shell.sandbox.vfs.exists(&path) == Some(true) => files.push(name),
            // Whether it is a file or a folder is not known.
            _ => is_open = true,
        }
    }
    let hidden = options.has("a") || options.has("A");
    let mut sections = Vec::from_iter((!files.is_empty()).then(|| unlines(files)));
    for (name, path) in &folders {
        let mut inside = shell.list_folder(path, hidden);
        inside.extend(options.has("a").then(|| [".", ".."].map(String::from)).into_iter().flatten());
        in_order(shell, &mut inside);
        sections.push(unlines(has_titles.then(|| format!("{name}:")).into_iter().chain(inside)));
    }
    let only = options.operands.first().map_or(".", String::as_str);
    let folder = shell.path(only).filter(|path| {
        !has_titles && !options.has("d") && shell.frame.exit == Exit::OK && shell.sandbox.vfs.file(path).is_none()
    });
    let view = folder.map(|folder| View::Listing {
        is_pristine: shell.is_pristine_within(&folder),
        folder,
        hidden,
        long: options.has("l"),
    });
    let text = if is_open { Text::unknown() } else { Text::known(bstr::join("\n", sections)) };
    let long = Shape::Each(lazy_regex::bytes_regex!(r"(?-u)^(?:total \d|[-dlcbps][-rwxsStT]{9}[ @+.])"));
    let shape = if options.has("l") { long } else { Shape::Names };
    shell.emit_chunk(Chunk { shape: (!has_titles && !options.has("r")).then_some(shape), ..Chunk::viewing(text, view) })
}
