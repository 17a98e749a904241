//! `tar`, `gzip` and `rsync`. An archive's bytes stay unknown, and what went into it is kept in a made-up folder.

use super::Options;
use crate::path;
use crate::record::Exit;
use crate::shell::{Chunk, Flow, MADE_UP_NAME, Pattern, Shell, Stop, unsupported};
use crate::text::{Piece, Text};
use crate::vfs::{Listing, Node};

fn run(shell: &mut Shell, command: &[&str]) -> Flow {
    match shell.call(&command.iter().map(|word| word.to_string()).collect::<Vec<_>>())? {
        Exit::OK => Ok(()),
        _ => Err(Stop::Unknown),
    }
}

/// A new archive: the gap that stands for its bytes, and the folder that stands for its content.
fn new_archive(shell: &mut Shell) -> (Text, String) {
    let (text, archives) = (Text::unknown(), &mut shell.sandbox.archives);
    let folder = format!("/tmp/{MADE_UP_NAME}archive-{}", archives.len());
    archives.extend(text.pieces().iter().map(|gap| (gap.clone(), folder.clone())));
    shell.sandbox.vfs.know_folder(&folder, Listing::Complete);
    (text, folder)
}

/// The folder of the archive that `name` holds.
fn opened(shell: &mut Shell, name: &str) -> Flow<String> {
    let text = shell.open(name).ok_or(Stop::Failed)?.text.resolved();
    shell.frame.taint.merge(&text.taint);
    let is_it = |(gap, _): &&(Piece, String)| text.pieces() == std::slice::from_ref(gap);
    shell.sandbox.archives.iter().rfind(is_it).map(|(_, folder)| folder.clone()).ok_or(Stop::Unknown)
}

fn copy(shell: &mut Shell, from: &str, to: &str) -> Flow {
    run(shell, &["mkdir", "-p", "--", path::parent(to).unwrap_or(".")])?;
    run(shell, &["cp", "-aT", "--", from, to])
}

fn leave_out(shell: &mut Shell, folder: &str, options: &Options) -> Flow {
    for source in options.values("exclude") {
        let pattern = Pattern::new(source.trim_start_matches("./").trim_end_matches('/')).ok_or(Stop::Unknown)?;
        let is_left_out = |(inner, _): &(&str, &Node)| {
            inner
                .match_indices('/')
                .filter(|(at, _)| *at >= folder.len())
                .any(|(at, _)| pattern.matches(&inner[at + 1..]))
        };
        let found: Vec<String> =
            shell.sandbox.vfs.below(folder).filter(is_left_out).map(|(inner, _)| inner.into()).collect();
        found.iter().for_each(|inner| shell.sandbox.vfs.remove(inner, None, &Default::default()));
    }
    Ok(())
}

pub(super) fn tar(shell: &mut Shell, arguments: &[String]) -> Flow {
    let mut arguments = arguments.to_vec();
    arguments.first_mut().filter(|first| !first.starts_with('-')).into_iter().for_each(|first| first.insert(0, '-'));
    let spec = "c|create x|extract z|gzip j J p v f|file= C|directory= exclude=";
    let options = Options::parse(&arguments, spec)?;
    let is_plain = |name: &String| !name.starts_with('/') && !name.contains("..") && crate::text::is_known(name);
    let moves_late = arguments
        .iter()
        .position(|word| word == "-C")
        .is_some_and(|at| options.has("c") && arguments[..at].iter().any(|word| options.operands.contains(word)));
    if options.has("c") == options.has("x")
        || options.values("C").count() > 1
        || moves_late
        || !options.operands.iter().all(is_plain)
    {
        return unsupported("this use of `tar`");
    }
    let (name, base) =
        (options.value("f").unwrap_or("-"), shell.path(options.value("C").unwrap_or(".")).ok_or(Stop::Unknown)?);
    if options.has("v") {
        shell.emit_noise(Text::unknown());
    }
    if options.has("x") {
        let folder = opened(shell, name)
            .and_then(|folder| if options.has("exclude") { Err(Stop::Unknown) } else { Ok(folder) })?;
        let members = if options.operands.is_empty() { vec![".".into()] } else { options.operands.clone() };
        return members
            .iter()
            .try_for_each(|member| copy(shell, &path::join(&folder, member), &path::join(&base, member)));
    }
    let (text, folder) = new_archive(shell);
    options
        .operands
        .iter()
        .try_for_each(|member| copy(shell, &path::join(&base, member), &path::join(&folder, member)))?;
    leave_out(shell, &folder, &options)?;
    let stream =
        if name == "-" { shell.state.streams[1].clone() } else { shell.open_for_writing("tar", name, false)? };
    shell.send(&stream, Chunk::new(text))
}

/// `gzip`, `gunzip` and `zcat`.
pub(super) fn gzip(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "d|decompress c|stdout k|keep f|force n|no-name q 1 9 best")?;
    let (unpacks, prints) =
        (options.has("d") || shell.frame.name != "gzip", options.has("c") || shell.frame.name == "zcat");
    let names = if options.operands.is_empty() { vec!["-".into()] } else { options.operands.clone() };
    shell.for_each_file(&names, |shell, name| {
        let (text, new_name) = if unpacks {
            let content = path::child(&opened(shell, name)?, MADE_UP_NAME);
            (
                shell.sandbox.vfs.file(&content).ok_or(Stop::Unknown)?.text.clone(),
                name.strip_suffix(".gz").map(String::from),
            )
        } else {
            let (content, (text, folder)) = (shell.open(name).ok_or(Stop::Failed)?.text, new_archive(shell));
            shell.write_file(&path::child(&folder, MADE_UP_NAME), content);
            (text, Some(format!("{name}.gz")))
        };
        if prints || name == "-" {
            return shell.emit(text);
        }
        let path = new_name.and_then(|name| shell.path(&name)).ok_or(Stop::Unknown)?;
        if shell.sandbox.vfs.exists(&path) == Some(true) && !options.has("f") {
            return Err(shell.fail(1));
        }
        shell.write_file(&path, text);
        if options.has("k") { Ok(()) } else { run(shell, &["rm", "--", name]) }
    })
}

pub(super) fn rsync(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "a|archive r|recursive v|verbose z h q|quiet c|checksum exclude=")?;
    let [source, destination] = &options.operands[..] else { return unsupported("several sources") };
    let (from, to) = shell.path(source).zip(shell.path(destination)).ok_or(Stop::Unknown)?;
    if !options.has("a") && !options.has("r")
        || !shell.sandbox.vfs.is_folder(&from)
        || options.operands.iter().any(|name| name.contains(':'))
    {
        return unsupported("this use of `rsync`");
    }
    super::files::be_verbose(shell, &options)?;
    let to = if source.ends_with('/') || path::name(source) == "." { to } else { path::child(&to, path::name(&from)) };
    let folder = new_archive(shell).1;
    copy(shell, &from, &folder)?;
    leave_out(shell, &folder, &options)?;
    copy(shell, &folder, &to)
}
