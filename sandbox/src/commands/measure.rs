//! Counting, hashing and encoding.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bstr::ByteSlice;
use sha2::{Digest, Sha256};

use super::{Options, printf, unlines};
use crate::doubt::DoubtKind;
use crate::record::Exit;
use crate::shell::{Chunk, Flow, Form, Shell, Span, Stop, View, check_output_size, unsupported};
use crate::text::{Text, count_newlines};

const MAX_NUMBERS: f64 = 5e6;

pub(super) fn wc(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "l|lines w|words m|chars c|bytes")?;
    let mut columns: Vec<&str> = ["l", "w", "m", "c"].into_iter().filter(|name| options.has(name)).collect();
    if columns.is_empty() {
        columns = vec!["l", "w", "c"];
    }
    let reads_file = shell.state.streams[0].is_unread_file();
    let names = shell.listed(&options.operands);
    let own_taint = shell.frame.taint.clone();
    let inputs = shell.inputs(&names);
    if inputs.iter().any(|input| input.bytes().is_err())
        && shell.frame.exit == Exit::OK
        && !shell.frame.taint.has(DoubtKind::Unlisted)
    {
        return shell.emit(Text::lines(inputs.len() + usize::from(names.len() > 1)));
    }
    if inputs.iter().any(|input| input.bytes().is_err())
        && !names.is_empty()
        && shell.complaints().by("wc").next().is_none()
    {
        return shell.emit_chunk(Chunk::shaped(crate::shell::Shape::Counts));
    }
    if inputs.len() <= 1 {
        shell.frame.taint.retain(|doubt| doubt.kind() != DoubtKind::Unordered);
    }
    if options.operands.iter().any(|name| shell.path(name).is_some_and(|path| shell.sandbox.vfs.is_folder(&path))) {
        return unsupported("counting a folder");
    }
    let (mut rows, mut total, mut size) = (Vec::new(), vec![0; columns.len()], 0);
    for input in &inputs {
        let bytes = input.bytes()?;
        let count = |column: &&str| match *column {
            "l" => count_newlines(&bytes),
            "w" => bytes.fields_with(|c| c.is_whitespace()).count(),
            "m" => bytes.chars().count(),
            _ => bytes.len(),
        };
        let counts: Vec<usize> = columns.iter().map(count).collect();
        total.iter_mut().zip(&counts).for_each(|(sum, count)| *sum += count);
        size += bytes.len();
        rows.push((counts, if options.operands.is_empty() { "" } else { &input.name }));
    }
    rows.extend((names.len() > 1).then_some((total, "total")));
    let reads_pipe = inputs.iter().any(|input| input.name == "-" && !reads_file || input.name.starts_with("/dev/"));
    let width = match () {
        _ if shell.is_bsd() => 7,
        _ if columns.len() == 1 && names.len() <= 1 => 1,
        _ => size.to_string().len().max(if reads_pipe { 7 } else { 1 }),
    };
    let row = |(counts, name): &(Vec<usize>, &str)| {
        let cells =
            counts.iter().map(|count| format!("{count:width$}")).chain((!name.is_empty()).then(|| name.to_string()));
        format!("{}{}", if shell.is_bsd() { " " } else { "" }, cells.collect::<Vec<_>>().join(" "))
    };
    let rows: Vec<String> = rows.iter().map(|cells| row(cells) + "\n").collect();
    if let ([only], None) = (&rows[..], &shell.frame.unlisted) {
        return shell.print(only.clone());
    }
    // Each line rests on its own file, so a wrong count points at that file alone. The padding rests on all.
    let all = std::mem::replace(&mut shell.frame.taint, own_taint);
    for (index, line) in rows.into_iter().enumerate() {
        let padding = Text::known(" ".repeat(line.len() - line.trim_start().len()));
        shell.emit_chunk(Chunk { is_derived: true, ..Chunk::new(padding.tainted(&all)) })?;
        let taint = inputs.get(index).map_or(&all, |input| &input.chunk.text.taint);
        shell.emit_chunk(Chunk {
            is_derived: index == inputs.len(),
            is_per_file: index < inputs.len(),
            shape: shell.frame.unlisted.as_ref().map(|_| crate::shell::Shape::Counts),
            ..Chunk::new(Text::known(line.trim_start().to_owned()).tainted(taint))
        })?;
    }
    Ok(())
}

pub(super) fn checksum(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "a=")?;
    let hash: fn(&[u8]) -> String = match (shell.frame.name.as_str(), options.value("a")) {
        ("sha256sum", None) | ("shasum", Some("256")) => |bytes| hex::encode(Sha256::digest(bytes)),
        ("sha1sum", None) | ("shasum", None | Some("1")) => |bytes| hex::encode(sha1::Sha1::digest(bytes)),
        ("md5sum", None) => |bytes| hex::encode(md5::Md5::digest(bytes)),
        _ => return unsupported("this algorithm"),
    };
    let names = if options.operands.is_empty() { vec!["-".into()] } else { shell.listed(&options.operands) };
    for name in names {
        let Some(chunk) = shell.open(&name) else { continue };
        let digest = chunk.text.bytes().filter(|_| !name.contains(['\\', '\n'])).map(|bytes| hash(&bytes));
        let text = digest.as_ref().map_or_else(|| Text::lines(1), |digest| Text::known(format!("{digest}  {name}\n")));
        let view = match (chunk.view, digest) {
            (Some(View::Lines(file)), Some(digest)) if file.span == Span::ALL && file.form == Form::Plain => {
                Some(View::Checksum { file, digest })
            }
            _ => None,
        };
        shell.emit_chunk(Chunk { view, ..Chunk::per_file(text.tainted(&chunk.text.taint)) })?;
    }
    Ok(())
}

pub(super) fn base64(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, if shell.is_bsd() { "d|D|decode i=" } else { "d|decode w|wrap=" })?;
    let bytes = shell.open_bytes(options.value("i").or(options.operands.first().map(String::as_str)).unwrap_or("-"))?;
    if options.has("d") {
        let decoded = STANDARD.decode(bytes.replace("\n", "")).or_else(|_| unsupported("input that is not base64"))?;
        return shell.emit(Text::known(decoded));
    }
    let encoded = STANDARD.encode(bytes);
    match options.number("w")?.unwrap_or(if shell.is_bsd() { usize::MAX } else { 76 }) {
        0 => shell.print(encoded),
        width => shell.print(unlines(encoded.as_bytes().chunks(width))),
    }
}

pub(super) fn cmp(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "s|silent|quiet")?;
    let [left, right] = &options.operands[..] else { return Err(Stop::Unknown) };
    let is_same = shell.open_bytes(left)? == shell.open_bytes(right)?;
    shell.frame.exit = Exit::of(is_same);
    if is_same || options.has("s") { Ok(()) } else { shell.emit(Text::unknown()) }
}

pub(super) fn seq(shell: &mut Shell, arguments: &[String]) -> Flow {
    let is_number = |at: &usize| {
        arguments[*at].parse::<f64>().is_ok() && (*at == 0 || !matches!(arguments[at - 1].as_str(), "-s" | "-f"))
    };
    let (flags, operands) = arguments.split_at((0..arguments.len()).find(is_number).unwrap_or(arguments.len()));
    let options = Options::parse(flags, "s|separator= f|format= w|equal-width")?;
    let numbers: Option<Vec<f64>> =
        operands.iter().map(|text| text.parse().ok().filter(|_| !text.contains(char::is_alphabetic))).collect();
    let (first, step, last) = match numbers.as_deref() {
        Some(&[last]) => (1.0, 1.0, last),
        Some(&[first, last]) => (first, 1.0, last),
        Some(&[first, step, last]) if step != 0.0 => (first, step, last),
        _ => return unsupported("this use of `seq`"),
    };
    let count = ((last - first) / step + 1e-9).floor() + 1.0;
    // BSD seq counts down by itself, and ends with the separator.
    if count > MAX_NUMBERS {
        return unsupported("a `seq` of more than 5,000,000 numbers");
    }
    if shell.is_bsd() && (count < 1.0 || options.has("s") || step.fract() != 0.0) || !options.operands.is_empty() {
        return unsupported("this use of `seq`");
    }
    let decimals = |text: &String| text.split_once('.').map_or(0, |(_, digits)| digits.len().min(15));
    let precision = operands[..operands.len() - 1].iter().map(decimals).max().unwrap_or(0);
    let widths = [first, last].map(|number| format!("{number:.precision$}").len()).into_iter();
    let width = widths
        .chain([operands[0].len(), operands[operands.len() - 1].len()])
        .max()
        .filter(|_| options.has("w"))
        .map_or(0, |width| width.min(99));
    let item = |index: usize| {
        let text = format!("{:0width$.precision$}", first + step * index as f64);
        options.value("f").map_or(Ok(text.clone().into_bytes()), |format| printf::format_all(format, &[text], true))
    };
    shell.spend(count as usize >> 6)?;
    let (count, separator, mut output) = (count as usize, options.value("s").unwrap_or("\n"), Vec::new());
    for index in 0..count {
        output.extend(item(index)?);
        output.extend_from_slice(if index + 1 < count { separator } else { "\n" }.as_bytes());
        check_output_size(output.len())?;
    }
    shell.print(output)
}
