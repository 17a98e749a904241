//! `ls`. Its long form is not predicted, but what it printed is evidence.

use super::{Options, unlines};
use crate::doubt::DoubtKind;
use crate::path;
use crate::record::Exit;
use crate::shell::{Chunk, Flow, Shape, Shell, Stop, Stream, View, depends_on_locale};
use crate::text::Text;

pub(super) fn ls(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "1 a|all A|almost-all d l h r R")?;
    if options.has("R") && shell.state.streams[1].is_wanted() {
        return Err(Stop::Unknown);
    }
    let mut names = if options.operands.is_empty() { vec![".".into()] } else { shell.listed(&options.operands) };
    let has_titles = names.len() > 1 || options.has("R");
    if has_titles && !options.has("d") && is_shown_by_titles(shell, &options, &names)? {
        return Ok(());
    } else if options.has("R") {
        return Err(Stop::Unknown);
    }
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
    let is_one_list = !has_titles || options.has("l") && folders.is_empty();
    shell.emit_chunk(Chunk { shape: shape_of(&options).filter(|_| is_one_list), ..Chunk::viewing(text, view) })
}

fn shape_of(options: &Options) -> Option<Shape> {
    if options.has("l") { Some(Shape::long_listing()) } else { (!options.has("r")).then_some(Shape::Names) }
}

/// Where the record has a title for each operand, prints each folder as evidence of its own.
fn is_shown_by_titles(shell: &mut Shell, options: &Options, names: &[String]) -> Flow<bool> {
    let is_asked =
        |title: &&str| names.iter().any(|name| name == title || options.has("R") && path::is_within(title, name));
    let lines =
        super::lines(&shell.command.recorded.output).filter_map(|line| str::from_utf8(line.strip_suffix(b":")?).ok());
    let titles: Vec<&str> = lines.filter(is_asked).collect();
    let is_alone =
        shell.command.source.matches("ls ").count() == 1 && matches!(shell.state.streams[1], Stream::Terminal);
    if !is_alone || titles.len() > 100 || !names.iter().all(|name| titles.contains(&name.as_str())) {
        return Ok(false);
    }
    for (number, title) in titles.into_iter().enumerate() {
        let (folder, hidden) = (shell.path(title).ok_or(Stop::Unknown)?, options.has("a") || options.has("A"));
        shell.print(format!("{}{title}:\n", if number > 0 { "\n" } else { "" }))?;
        let view =
            View::Listing { is_pristine: shell.is_pristine_within(&folder), folder, hidden, long: options.has("l") };
        shell.emit_chunk(Chunk { shape: shape_of(options), ..Chunk::viewing(Text::unknown(), Some(view)) })?;
    }
    Ok(true)
}
