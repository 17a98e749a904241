//! Small converters of text: `envsubst`, `dos2unix`, `unix2dos`, `sponge`, `xxd`, `iconv` and `dd`.

use bstr::ByteSlice;
use lazy_regex::regex;

use super::Options;
use crate::shell::{Chunk, Flow, Shell, Stop, unsupported};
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

/// Only the plain form, either way.
pub(super) fn xxd(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "r p c=")?;
    let width = options.number("c")?.unwrap_or(30);
    if !options.has("p") || options.operands.len() > 1 || width == 0 {
        return unsupported("this form");
    }
    let bytes = shell.open_bytes(options.operands.first().map_or("-", String::as_str))?;
    if options.has("r") {
        let digits: Vec<u8> = bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        return shell.emit(Text::known(hex::decode(digits).or(Err(Stop::Unknown))?));
    }
    shell.print(super::unlines(bytes.chunks(width).map(hex::encode)))
}

/// Between UTF-8 and Latin-1.
pub(super) fn iconv(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "f|from-code= t|to-code=")?;
    let is_latin =
        |name: &str| match &*options.value(name).unwrap_or_default().to_ascii_lowercase().replace(['-', '_'], "") {
            "latin1" | "iso88591" => Ok(true),
            "utf8" => Ok(false),
            _ => unsupported("this encoding"),
        };
    let (reads_latin, writes_latin) = (is_latin("f")?, is_latin("t")?);
    for input in shell.inputs(&options.operands) {
        let bytes = input.bytes()?;
        let text = if reads_latin {
            bytes.iter().copied().map(char::from).collect()
        } else {
            bytes.to_str().or(Err(Stop::Unknown))?.to_owned()
        };
        let latin = || text.chars().map(u8::try_from).collect::<Result<Vec<u8>, _>>().or(Err(Stop::Unknown));
        shell.emit(Text::known(if writes_latin { latin()? } else { text.into_bytes() }))?;
    }
    Ok(())
}

/// Copies a stretch of one file to another, or to stdout.
pub(super) fn dd(shell: &mut Shell, arguments: &[String]) -> Flow {
    let flags: Vec<String> = arguments.iter().map(|word| format!("--{word}")).collect();
    let options = Options::parse(&flags, "if= of= bs= skip= count= status=")?;
    let (block, name) = (options.number::<usize>("bs")?.unwrap_or(512), options.value("if").ok_or(Stop::Unknown)?);
    let bytes = shell.open_bytes(name)?;
    let start = options.number::<usize>("skip")?.unwrap_or(0).saturating_mul(block).min(bytes.len());
    let length = options.number::<usize>("count")?.map_or(usize::MAX, |count| count.saturating_mul(block));
    let stream = match options.value("of") {
        Some(name) => shell.open_for_writing("dd", name, false)?,
        None => shell.state.streams[1].clone(),
    };
    shell.send(&stream, Chunk::new(Text::known(bytes.slice(start..start + length.min(bytes.len() - start)))))?;
    shell.emit_noise(Text::lines(if options.value("status") == Some("none") { 0 } else { 3 }));
    Ok(())
}
