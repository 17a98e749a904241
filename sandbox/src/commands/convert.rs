//! Small converters of text: `envsubst`, `dos2unix`, `unix2dos` and `sponge`.

use bstr::ByteSlice;
use lazy_regex::regex;

use super::Options;
use crate::shell::{Flow, Shell, Stop, unsupported};
use crate::text::{Text, UNKNOWN};

pub(super) fn envsubst(shell: &mut Shell, arguments: &[String]) -> Flow {
    let references = regex!(r"\$(?:([A-Za-z_][A-Za-z0-9_]*)|\{([A-Za-z_][A-Za-z0-9_]*)\})");
    let wanted = Options::parse(arguments, "")?.operands.pop();
    let is_wanted = |name: &str| {
        wanted.as_ref().is_none_or(|list| references.captures_iter(list).any(|found| found.extract().1 == [name]))
    };
    let template = shell.open_bytes("-")?;
    let replaced = references.replace_all(template.to_str().or(Err(Stop::Unknown))?, |found: &regex::Captures| {
        let (whole, [name]) = found.extract();
        match shell.state.variables.get(name).map(|variable| variable.exported) {
            _ if !is_wanted(name) => whole.to_owned(),
            Some(true) => shell.scalar(name),
            Some(false) => String::new(),
            None if matches!(name, "HOME" | "USER" | "PWD") => shell.scalar(name),
            None => UNKNOWN.into(),
        }
    });
    shell.print(replaced.into_owned())
}

/// `dos2unix` and `unix2dos`.
pub(super) fn line_endings(shell: &mut Shell, arguments: &[String]) -> Flow {
    let (options, adds_returns) = (Options::parse(arguments, "q|quiet k|keepdate")?, shell.frame.name == "unix2dos");
    let convert = |shell: &mut Shell, name: &str| {
        let bytes = shell.open_bytes(name)?;
        if bytes.iter().any(|byte| *byte < b' ' && !b"\t\n\r\x0c".contains(byte)) || bytes.starts_with(b"\xef\xbb\xbf")
        {
            return unsupported("a file that is binary or has a byte-order mark");
        }
        let plain = bytes.replace("\r\n", "\n");
        Ok(Text::known(if adds_returns { plain.replace("\n", "\r\n") } else { plain }))
    };
    if options.operands.is_empty() {
        return convert(shell, "-").and_then(|text| shell.emit(text));
    }
    if !options.has("q") {
        shell.emit_noise(Text::lines(options.operands.len()));
    }
    shell.for_each_file(&options.operands, |shell, name| {
        let (text, path) = (convert(shell, name)?, shell.path(name).ok_or(Stop::Unknown)?);
        shell.write_file(&path, text);
        Ok(())
    })
}

pub(super) fn sponge(shell: &mut Shell, arguments: &[String]) -> Flow {
    let (options, chunk) = (Options::parse(arguments, "a")?, shell.drain(0));
    let Some(name) = options.operands.first() else { return shell.emit_chunk(chunk) };
    shell.open_for_writing("sponge", name, options.has("a")).and_then(|stream| shell.send(&stream, chunk))
}
