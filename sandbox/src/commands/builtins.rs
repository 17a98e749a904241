//! Builtins that move about, leave, or set the shell's options.

use super::Options;
use crate::path;
use crate::record::Exit;
use crate::shell::{Flow, Shell, Stop, unsupported};
use crate::text::{UNKNOWN, is_known};
use crate::vfs::Listing;

pub(super) fn cd(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "L P")?;
    let name = match &shell.listed(&options.operands)[..] {
        [] => shell.scalar("HOME"),
        [name] if name == "-" => shell.scalar("OLDPWD"),
        [name] => name.clone(),
        _ if shell.is_zsh() => return unsupported("`cd old new`"),
        _ => return Err(shell.fail(1)),
    };
    let mut folder = path::join(&shell.state.folder, &name);
    // Every use of a path takes time that grows with the square of its depth.
    if folder.matches('/').count() > 100 {
        return Err(Stop::Limit("it enters a folder more than 100 levels deep"));
    }
    if is_known(&folder) {
        let real = shell.sandbox.vfs.resolve("/", &folder);
        let is_file = shell.sandbox.vfs.file(&real).is_some_and(|file| !file.unconfirmed);
        if is_file || !name.is_empty() && !shell.exists(&name, &real).unwrap_or_else(|| shell.choose()) {
            return Err(shell.fail_in_one_line(1));
        }
        shell.sandbox.vfs.know_folder(&real, Listing::Open);
        folder = if options.has("P") { real } else { folder };
    }
    let old = std::mem::replace(&mut shell.state.folder, folder);
    shell.state.variables.remove("PWD");
    // Where the shell is matters to every later command, so doubts on the name do too.
    shell.state.suspect.merge(&shell.frame.taint);
    shell.set_variable("OLDPWD", old)?;
    if options.operands == ["-"] && !shell.is_zsh() { pwd(shell, &[]) } else { Ok(()) }
}

fn print_stack(shell: &mut Shell) -> Flow {
    if shell.is_zsh() { Ok(()) } else { shell.print(format!("{UNKNOWN}\n")) }
}

pub(super) fn pushd(shell: &mut Shell, arguments: &[String]) -> Flow {
    if arguments.len() != 1 || arguments[0].starts_with(['+', '-']) {
        return unsupported("this use of `pushd`");
    }
    let old = shell.state.folder.clone();
    cd(shell, arguments)?;
    shell.state.folder_stack.push(old);
    print_stack(shell)
}

pub(super) fn popd(shell: &mut Shell, arguments: &[String]) -> Flow {
    if !arguments.is_empty() {
        return unsupported("this use of `popd`");
    }
    let folder = shell.state.folder_stack.pop().ok_or_else(|| shell.fail(1))?;
    let old = std::mem::replace(&mut shell.state.folder, folder);
    shell.set_variable("OLDPWD", old)?;
    print_stack(shell)
}

pub(super) fn pwd(shell: &mut Shell, arguments: &[String]) -> Flow {
    let physical = Options::parse(arguments, "L P")?.has("P");
    let folder = shell.path(".").filter(|_| physical).unwrap_or(shell.state.folder.clone());
    shell.print(folder + "\n")
}

/// `exit`, `return`, `break` and `continue`
pub(super) fn leave(shell: &mut Shell, arguments: &[String]) -> Flow {
    let number = arguments.first().map(|text| text.parse::<i64>().ok());
    let exit = number.map_or(shell.state.last, |code| code.map_or(Exit::Unknown, |code| Exit::Code(code as u8)));
    let levels = number.flatten().map_or(1, |levels| levels.max(1) as usize);
    Err(match shell.frame.name.as_str() {
        "exit" => Stop::Exit(exit),
        "return" => Stop::Return(exit),
        "break" => Stop::Break(levels),
        _ => Stop::Continue(levels),
    })
}

pub(super) fn shift(shell: &mut Shell, arguments: &[String]) -> Flow {
    let count = arguments.first().map_or(Ok(1), |count| count.parse().map_err(|_| Stop::Unknown))?;
    if count > shell.state.arguments.len() {
        return Err(Stop::Failed);
    }
    shell.state.arguments.drain(..count);
    Ok(())
}

fn switch(shell: &mut Shell, name: &str, on: bool) -> Flow {
    let settings = &mut shell.state.settings;
    *match name.to_lowercase().replace('_', "").as_str() {
        "e" | "errexit" if name != "E" => &mut settings.errexit,
        "u" | "nounset" => &mut settings.nounset,
        "f" | "noglob" => &mut settings.noglob,
        "c" | "noclobber" => &mut settings.noclobber,
        "pipefail" => &mut settings.pipefail,
        "nullglob" => &mut settings.nullglob,
        "dotglob" | "globdots" => &mut settings.dotglob,
        "globstar" => &mut settings.globstar,
        "x" | "xtrace" => &mut settings.xtrace,
        "a" | "allexport" => &mut settings.allexport,
        "e" | "h" | "histexpand" | "extglob" | "errtrace" | "m" => return Ok(()),
        _ => return unsupported(format!("the shell option `{name}`")),
    } = on;
    Ok(())
}

/// Applies leading `-e`, `+o name` and so on, and gives the arguments after them, if there are any.
pub(super) fn apply_options<'a>(shell: &mut Shell, mut arguments: &'a [String]) -> Flow<Option<&'a [String]>> {
    while let Some((first, mut rest)) = arguments.split_first() {
        if first == "--" {
            return Ok(Some(rest));
        }
        let Some(letters) = first.strip_prefix(['-', '+']) else { return Ok(Some(arguments)) };
        for letter in letters.chars() {
            let name;
            (name, rest) = match rest.split_first() {
                Some((name, after)) if letter == 'o' => (name.clone(), after),
                _ => (letter.to_string(), rest),
            };
            switch(shell, &name, first.starts_with('-'))?;
        }
        arguments = rest;
    }
    Ok(None)
}

pub(super) fn set(shell: &mut Shell, arguments: &[String]) -> Flow {
    if arguments.is_empty() {
        return shell.print(UNKNOWN.to_string());
    }
    if let Some(rest) = apply_options(shell, arguments)? {
        (shell.state.arguments, shell.state.argument_taint) = (rest.to_vec(), shell.frame.taint.clone());
    }
    Ok(())
}

pub(super) fn shopt(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "s u")?;
    if (shell.frame.name == "shopt") == shell.is_zsh() {
        return Err(shell.fail(127));
    }
    let on = options.has("s") || shell.frame.name == "setopt";
    if !on && !options.has("u") && !shell.is_zsh() {
        return unsupported("asking `shopt`");
    }
    options.operands.iter().try_for_each(|name| switch(shell, name, on))
}

pub(super) fn trap(shell: &mut Shell, arguments: &[String]) -> Flow {
    let Some((action, signals)) = arguments.split_first() else { return Ok(()) };
    if signals.iter().any(|signal| matches!(signal.as_str(), "ERR" | "DEBUG" | "RETURN" | "ZERR")) || !is_known(action)
    {
        return unsupported("this trap");
    }
    if signals.iter().any(|signal| signal == "EXIT" || signal == "0") {
        shell.state.exit_trap = (action != "-").then(|| action.clone());
    }
    Ok(())
}

pub(super) fn eval(shell: &mut Shell, arguments: &[String]) -> Flow {
    let source = arguments.join(" ");
    if !is_known(&source) {
        // Most often this loads a tool's environment, as in `eval "$(direnv export)"`.
        return run_unknown(shell, "its text is unknown");
    }
    shell.frame.exit = shell.evaluate(&source)?;
    Ok(())
}

fn run_unknown(shell: &mut Shell, reason: &str) -> Flow {
    shell.report_skipped(reason, true);
    shell.state.has_unknown_variables = true;
    shell.emit_unknown();
    Ok(())
}

pub(super) fn source(shell: &mut Shell, arguments: &[String]) -> Flow {
    let Some((name, rest)) = arguments.split_first() else { return Err(shell.fail(2)) };
    let text = shell.open(name).ok_or(Stop::Failed)?.text;
    let source = text.to_value();
    if !is_known(&source) {
        return run_unknown(shell, "the file's text is unknown");
    }
    shell.frame.taint.merge(&text.taint);
    let outer = std::mem::replace(&mut shell.state.source_name, name.clone());
    let result = if rest.is_empty() {
        shell.evaluate(&source)
    } else {
        shell.with_arguments(rest, |shell| shell.evaluate(&source))
    };
    shell.state.source_name = outer;
    shell.frame.exit = if let Err(Stop::Return(exit)) = result { exit } else { result? };
    Ok(())
}

/// `let`
pub(super) fn calculate(shell: &mut Shell, arguments: &[String]) -> Flow {
    for expression in arguments {
        let value = shell.calculate(expression)?;
        shell.frame.exit = if is_known(&value) { Exit::of(value != "0") } else { Exit::Unknown };
    }
    Ok(())
}
