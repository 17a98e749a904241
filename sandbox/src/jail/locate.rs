//! Finds a program, and the files that it needs to read in order to run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::script::Program;

const ASK_PYTHON: &str = "import sys, os
assert sys.version_info >= (3, 9)
framework = sys.base_prefix if '.framework' in sys.base_prefix else ''
print(os.path.realpath(sys.executable), framework, *sys.path, sep='\\n')";

pub(super) struct Installed {
    pub path: PathBuf,
    pub readable: Vec<PathBuf>,
}

pub(super) fn locate(program: Program, search_path: &OsStr) -> Result<Installed, String> {
    let (name, question): (&str, &[&str]) = match program {
        Program::Python => ("python3", &["-I", "-S", "-c", ASK_PYTHON]),
        Program::Perl => ("perl", &["-e", "print join qq(\\n), $^X, grep m(^/), @INC"]),
        Program::Node => ("node", &["-p", "process.execPath"]),
        Program::Awk => ("awk", &[]),
        Program::Jq => ("jq", &[]),
    };
    let missing = || {
        format!(
            "{name}{} is not installed: install it and run this again",
            if program == Program::Python { " 3.9 or later" } else { "" }
        )
    };
    let candidates =
        std::env::split_paths(search_path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(name));
    let found = candidates.into_iter().find(|path| path.is_file()).ok_or_else(missing)?;
    let real = found.canonicalize().map_err(|_| missing())?;
    // A version manager's `python3` or `node` is only a launcher, so the program is asked where it really is.
    let is_itself = program == Program::Node
        && real.metadata().is_ok_and(|metadata| metadata.len() > 20 << 20)
        && real.ends_with("node");
    let mut paths = vec![real];
    if !question.is_empty() && !is_itself {
        let answer =
            Command::new(found).args(question).current_dir("/").stdin(Stdio::null()).stderr(Stdio::null()).output();
        let answer = answer.ok().filter(|answer| answer.status.success()).ok_or_else(missing)?;
        paths = String::from_utf8_lossy(&answer.stdout)
            .lines()
            .filter(|line| !line.is_empty())
            .map(PathBuf::from)
            .collect();
    }
    let (path, readable) = paths.split_first().ok_or_else(missing)?;
    Ok(Installed {
        path: path.clone(),
        readable: readable.iter().cloned().chain(shared_libraries(path)).chain(["/usr/share/nodejs".into()]).collect(),
    })
}

/// The libraries beside a program that was installed under a prefix of its own. The rest of that prefix may be private.
fn shared_libraries(program: &Path) -> Vec<PathBuf> {
    let folder =
        program.ancestors().nth(2).filter(|prefix| *prefix != Path::new("/usr")).map(|prefix| prefix.join("lib"));
    let entries = folder.and_then(|folder| std::fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let is_library = |name: &str| name.contains(".so") || name.ends_with(".dylib");
    entries
        .filter(|entry| is_library(&entry.file_name().to_string_lossy()) && !entry.path().is_symlink())
        .map(|entry| entry.path())
        .collect()
}
