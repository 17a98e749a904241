//! The commands that run in-process.

mod archive;
mod builtins;
mod calculate;
mod columns;
mod convert;
pub(crate) mod copy;
mod declare;
pub(crate) mod diff;
pub(crate) mod escapes;
mod files;
mod find;
mod getopts;
mod grep;
mod layout;
mod ls;
mod measure;
mod names;
mod options;
pub(crate) mod patch;
pub(crate) mod printf;
mod read;
mod ripgrep;
mod sed;
mod select;
mod sort;
mod split;
mod test;
mod tr;
mod wrappers;

use bstr::ByteSlice;

pub(crate) use options::Options;

use crate::record::Exit;
use crate::script;
use crate::shell::{Flow, Shell};

/// How the shell treats a command that it cannot carry through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Changes the shell itself, so everything after it is in doubt. It is given unknown arguments too.
    Builtin,
    /// Deals with unknown arguments itself.
    Wrapper,
    /// Only prints.
    Filter,
    /// Only prints, and its status depends on its input.
    Test,
    /// May change files. The table of programs says which.
    Writer,
}

#[derive(Clone, Copy)]
pub(crate) struct Command {
    pub kind: Kind,
    pub run: Run,
}

type Run = fn(&mut Shell, &[String]) -> Flow;

/// A file named by its path.
pub(crate) const EXECUTABLE: Command = Command { kind: Kind::Wrapper, run: wrappers::executable };

/// Whether the shell runs `name` without starting a process.
pub(crate) fn is_builtin(name: &str) -> bool {
    matches!(name, "echo" | "print" | "printf" | "test" | "[")
        || find(name).is_some_and(|found| found.kind == Kind::Builtin)
}

pub(crate) fn find(name: &str) -> Option<Command> {
    use Kind::*;
    let (kind, run): (Kind, Run) = match name {
        ":" | "true" | "sync" | "disown" | "hash" | "umask" | "ulimit" | "unalias" => (Builtin, |_, _| Ok(())),
        "false" => (Builtin, |shell, _| {
            shell.frame.exit = Exit::Code(1);
            Ok(())
        }),
        "sleep" => (Wrapper, |shell, _| {
            shell.trace.has_waited = true;
            Ok(())
        }),
        "wait" => (Builtin, |shell, jobs| {
            shell.frame.exit = if jobs.is_empty() { Exit::OK } else { Exit::Unknown };
            Ok(())
        }),
        "cd" => (Builtin, builtins::cd),
        "pushd" => (Builtin, builtins::pushd),
        "popd" => (Builtin, builtins::popd),
        "pwd" => (Builtin, builtins::pwd),
        "exit" | "return" | "break" | "continue" => (Builtin, builtins::leave),
        "shift" => (Builtin, builtins::shift),
        "set" => (Builtin, builtins::set),
        "shopt" | "setopt" | "unsetopt" => (Builtin, builtins::shopt),
        "trap" => (Builtin, builtins::trap),
        "eval" => (Builtin, builtins::eval),
        "source" | "." => (Builtin, builtins::source),
        "let" => (Builtin, builtins::calculate),
        "getopts" => (Builtin, getopts::getopts),
        "alias" | "emulate" | "enable" | "select" | "coproc" => {
            (Builtin, |shell, _| crate::shell::unsupported(&shell.frame.name))
        }
        "export" | "local" | "declare" | "typeset" | "readonly" => (Builtin, declare::declare),
        "unset" => (Builtin, declare::unset),
        "read" => (Builtin, read::read),
        "mapfile" | "readarray" => (Builtin, read::mapfile),
        "echo" => (Wrapper, printf::echo),
        "print" => (Wrapper, printf::print),
        "printf" => (Wrapper, printf::printf),
        "test" | "[" => (Wrapper, test::test),
        "command" | "builtin" | "exec" | "nohup" | "sudo" | "nice" | "stdbuf" | "noglob" => (Wrapper, wrappers::prefix),
        "env" => (Wrapper, wrappers::env),
        "timeout" | "gtimeout" => (Wrapper, wrappers::timeout),
        "xargs" => (Wrapper, wrappers::xargs),
        "bash" | "sh" | "zsh" => (Wrapper, wrappers::shell),
        "git" => (Wrapper, crate::git::git),
        "tee" => (Wrapper, select::tee),
        "basename" => (Wrapper, names::basename),
        "dirname" => (Wrapper, names::dirname),
        "realpath" | "readlink" => (Filter, names::realpath),
        "cat" => (Filter, select::cat),
        "nl" => (Filter, select::nl),
        "head" => (Filter, select::head),
        "tail" => (Filter, select::tail),
        "tac" => (Filter, select::tac),
        "cut" => (Filter, columns::cut),
        "paste" => (Filter, columns::paste),
        "comm" => (Filter, columns::comm),
        "rev" => (Filter, columns::rev),
        "tr" => (Filter, tr::tr),
        "seq" => (Filter, measure::seq),
        "wc" => (Filter, measure::wc),
        "base64" => (Writer, measure::base64),
        "sha256sum" | "sha1sum" | "shasum" | "md5sum" => (Filter, measure::checksum),
        "bc" => (Filter, calculate::bc),
        "expr" => (Test, calculate::expr),
        "fold" => (Filter, layout::fold),
        "expand" => (Filter, layout::expand),
        "column" => (Filter, layout::column),
        "join" => (Filter, split::join),
        "split" => (Writer, split::split),
        "xxd" => (Writer, convert::xxd),
        "iconv" => (Writer, convert::iconv),
        "diff" => (Test, diff::diff),
        "ls" => (Filter, ls::ls),
        "grep" | "egrep" | "fgrep" => (Test, grep::grep),
        "rg" => (Test, ripgrep::rg),
        "envsubst" => (Filter, convert::envsubst),
        "dos2unix" | "unix2dos" => (Writer, convert::line_endings),
        "sponge" => (Writer, convert::sponge),
        "cmp" => (Test, measure::cmp),
        "sort" => (Writer, sort::sort),
        "uniq" => (Writer, sort::uniq),
        "sed" | "gsed" => (Writer, sed::sed),
        "find" => (Writer, find::find),
        "patch" => (Writer, patch::patch),
        "tar" => (Writer, archive::tar),
        "gzip" | "gunzip" | "zcat" => (Writer, archive::gzip),
        "rsync" => (Writer, archive::rsync),
        "dd" => (Writer, convert::dd),
        "cp" => (Writer, copy::cp),
        "mv" => (Writer, copy::mv),
        "install" => (Writer, copy::install),
        "ln" => (Writer, copy::ln),
        "rm" | "unlink" => (Writer, files::rm),
        "mkdir" => (Writer, files::mkdir),
        "rmdir" => (Writer, files::rmdir),
        "touch" => (Writer, files::touch),
        "truncate" => (Writer, files::truncate),
        "chmod" => (Writer, files::chmod),
        "mktemp" => (Wrapper, files::mktemp),
        "perl" => (Writer, script::filters::perl),
        "awk" | "gawk" | "mawk" => (Writer, script::awk::awk),
        "jq" => (Test, script::filters::jq),
        "node" => (Wrapper, script::interpreters::node),
        _ if name
            .strip_prefix("python")
            .is_some_and(|version| version.chars().all(|c| c == '.' || c.is_ascii_digit())) =>
        {
            (Wrapper, script::interpreters::python)
        }
        _ => return None,
    };
    Some(Command { kind, run })
}

/// Lines without their newlines. A CR stays.
pub(crate) fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.lines_with_terminator().map(|line| line.strip_suffix(b"\n").unwrap_or(line))
}

/// Each line with a newline after it.
pub(crate) fn unlines<T: AsRef<[u8]>>(lines: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for line in lines {
        bytes.extend_from_slice(line.as_ref());
        bytes.push(b'\n');
    }
    bytes
}
