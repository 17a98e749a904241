//! Runs one script in a real shell and in the interpreter, and compares output, status and files.

use std::path::Path;
use std::process::Stdio;

use bstr::ByteSlice;
use respool_sandbox::script::NoScripts;
use respool_sandbox::{Command, Dialect, Exit, Listing, Machine, Node, Recorded, Sandbox, Text};

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Same,
    Unsupported(String),
    Different(String),
}

pub fn compare(shell: &str, script: &str, files: &[(&str, &str)]) -> Outcome {
    let scratch = tempfile::tempdir().unwrap();
    let home = scratch.path().canonicalize().unwrap();
    let folder = home.join("work");
    std::fs::create_dir(&folder).unwrap();
    let mut sandbox = Sandbox::default();
    sandbox.vfs.know_folder(home.to_str().unwrap(), Listing::Complete);
    sandbox.vfs.know_folder(folder.to_str().unwrap(), Listing::Complete);
    for (name, content) in files {
        std::fs::write(folder.join(name), content).unwrap();
        sandbox.vfs.write(folder.join(name).to_str().unwrap(), Text::known(content.to_string()));
    }
    sandbox.commit();

    let mut real = std::process::Command::new(shell);
    real.args(if shell == "zsh" { &["-f", "-o", "nobareglobqual"][..] } else { &[] });
    real.args(["-c", r#"eval "$0" && true"#, script]).current_dir(&folder).stdin(Stdio::null());
    let real =
        real.env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C.UTF-8").env("HOME", &home).output().unwrap();

    let dialect = if shell == "zsh" { Dialect::Zsh } else { Dialect::Bash };
    let machine = Machine { dialect, home: home.to_str().map(String::from), ..Machine::default() };
    let source = format!("export LC_ALL=C.UTF-8\n{script}");
    let command = Command {
        source: &source,
        folder: folder.to_str().unwrap(),
        machine: &machine,
        recorded: &Recorded::default(),
    };
    let report = sandbox.run(&command, &NoScripts);

    let mut verdicts = vec![text_verdict("output", &report.output, &real.stdout)];
    verdicts.push(match report.exit {
        Exit::Code(code) if Some(i32::from(code)) == real.status.code() => Outcome::Same,
        Exit::Failed if !real.status.success() => Outcome::Same,
        Exit::Unknown => Outcome::Unsupported("status".into()),
        exit => Outcome::Different(format!("status {exit:?}, really {}", real.status)),
    });
    let on_disk =
        walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().path().to_str().unwrap().to_owned());
    let paths: Vec<String> =
        on_disk.chain(sandbox.vfs.below(folder.to_str().unwrap()).map(|(path, _)| path.into())).collect();
    verdicts.extend(paths.iter().map(|path| file_verdict(Path::new(path), sandbox.vfs.node(path))));
    let severity =
        |outcome: &Outcome| matches!(outcome, Outcome::Different(_)) as u8 * 2 + (*outcome != Outcome::Same) as u8;
    verdicts.into_iter().rev().max_by_key(severity).unwrap()
}

fn text_verdict(what: &str, text: &Text, real: &[u8]) -> Outcome {
    match text.sure_bytes() {
        Some(bytes) if bytes == real => Outcome::Same,
        Some(bytes) => Outcome::Different(format!("{what} {:?}, really {:?}", bytes.as_bstr(), real.as_bstr())),
        None => {
            let notes: Vec<&str> =
                text.taint.iter().filter(|doubt| doubt.is_active()).map(|doubt| doubt.note()).collect();
            Outcome::Unsupported(format!("{what} {notes:?}"))
        }
    }
}

pub fn file_verdict(path: &Path, node: &Node) -> Outcome {
    let name = path.file_name().unwrap().to_str().unwrap();
    let is_same = match node {
        Node::Unknown => return Outcome::Unsupported(name.into()),
        Node::File(file) if file.text.sure_bytes().is_none() => return text_verdict(name, &file.text, b""),
        Node::File(file) if path.is_file() && !path.is_symlink() => {
            #[cfg(unix)]
            if file.executable.is_some_and(|bit| {
                bit != (std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o100 != 0)
            }) {
                return Outcome::Different(format!("the run bit of {name}"));
            }
            return text_verdict(name, &file.text, &std::fs::read(path).unwrap());
        }
        Node::File(_) => false,
        Node::Folder(_) => path.is_dir() && !path.is_symlink(),
        Node::Link(target) => path.read_link().is_ok_and(|real| real == Path::new(target)),
        Node::Absent => path.symlink_metadata().is_err(),
    };
    if is_same { Outcome::Same } else { Outcome::Different(format!("{name} is not {:.30}", format!("{node:?}"))) }
}
