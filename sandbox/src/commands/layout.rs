//! `fold`, `expand` and `column -t`, for text in which every byte is one column.

use bstr::ByteSlice;
use bytes::Bytes;

use super::{Options, unlines};
use crate::shell::{Flow, Shell, check_output_size, unsupported};

const MAX_WIDTH: usize = 10_000;

/// All of the input, unless the width of some of it depends on the locale or is not one column.
fn plain_input(shell: &mut Shell, options: &Options, allows_tabs: bool) -> Flow<Vec<u8>> {
    let bytes =
        shell.inputs(&options.operands).iter().map(|input| input.bytes()).collect::<Flow<Vec<Bytes>>>()?.concat();
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n') || allows_tabs && *byte == b'\t';
    if bytes.iter().all(is_plain) { Ok(bytes) } else { unsupported("text with characters of other widths") }
}

fn width(options: &Options, name: &str, usual: usize) -> Flow<usize> {
    let width = options.number(name)?.unwrap_or(usual);
    if (1..=MAX_WIDTH).contains(&width) { Ok(width) } else { unsupported("this width") }
}

pub(super) fn fold(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "w|width|#= s|spaces b|bytes")?;
    let (width, mut output) = (width(&options, "w", 80)?, Vec::new());
    for mut line in plain_input(shell, &options, false)?.lines_with_terminator() {
        while line.get(width).is_some_and(|next| *next != b'\n') {
            let end = line[..width].rfind_byte(b' ').filter(|_| options.has("s")).map_or(width, |blank| blank + 1);
            output.extend(line[..end].iter().chain(b"\n"));
            line = &line[end..];
        }
        output.extend_from_slice(line);
    }
    shell.print(output)
}

pub(super) fn expand(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "t|tabs|#= i|initial")?;
    let (width, mut output) = (width(&options, "t", 8)?, Vec::new());
    for line in plain_input(shell, &options, true)?.lines_with_terminator() {
        let (start, indent) = (output.len(), line.len() - line.trim_ascii_start().len());
        for (at, &byte) in line.iter().enumerate() {
            check_output_size(output.len())?;
            match byte {
                b'\t' if at < indent || !options.has("i") => {
                    output.resize(output.len() + width - (output.len() - start) % width, b' ')
                }
                _ => output.push(byte),
            }
        }
    }
    shell.print(output)
}

pub(super) fn column(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "t|table s|separator= o|output-separator=")?;
    let bytes = plain_input(shell, &options, true)?;
    let separators = options.value("s").unwrap_or(" \t").as_bytes();
    let lines = bytes.lines().filter(|line| !line.trim_ascii().is_empty());
    let cells = |line| {
        <[u8]>::split(line, |byte| separators.contains(byte)).filter(|cell| options.has("s") || !cell.is_empty())
    };
    let rows: Vec<Vec<&[u8]>> = lines.map(|line| cells(line).collect()).collect();
    let count = rows.first().map_or(0, Vec::len);
    // Versions differ on empty cells and on short rows.
    let is_regular =
        |row: &Vec<&[u8]>| row.len() == count && row.iter().all(|cell| !cell.is_empty() && !cell.contains(&b'\t'));
    let between = options.value("o").unwrap_or("  ");
    let widths: Vec<usize> =
        (0..count).map(|at| rows.iter().filter_map(|row| Some(row.get(at)?.len())).max().unwrap_or(0)).collect();
    if !options.has("t")
        || !rows.iter().all(is_regular)
        || widths.iter().map(|width| width + between.len()).sum::<usize>() > MAX_WIDTH
    {
        return unsupported("this table");
    }
    shell.spend(rows.len())?;
    let padded = |(at, cell): (usize, &&[u8])| {
        format!("{:1$}", cell.as_bstr().to_string(), if at + 1 < count { widths[at] } else { 0 })
    };
    shell.print(unlines(rows.iter().map(|row| row.iter().enumerate().map(padded).collect::<Vec<_>>().join(between))))
}
