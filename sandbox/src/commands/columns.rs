//! `cut`, `paste`, `comm` and `rev`.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use bstr::ByteSlice;
use bytes::Bytes;

use super::escapes::{self, Style};
use super::{Options, lines, unlines};
use crate::shell::{Flow, Shell, Stop, check_output_size, unsupported};
use crate::text::count_newlines;

/// `1,3-5,7-`
fn ranges(list: &str) -> Option<Vec<RangeInclusive<usize>>> {
    let bound =
        |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok().filter(|&bound| bound > 0) };
    let range = |item: &str| {
        let (from, to) = item.split_once('-').unwrap_or((item, item));
        Some(bound(from, 1)?..=bound(to, usize::MAX)?).filter(|range| !range.is_empty() && !item.is_empty())
    };
    list.split(',').map(range).collect()
}

pub(super) fn cut(shell: &mut Shell, arguments: &[String]) -> Flow {
    let spec = "d|delimiter= f|fields= c|characters= b|bytes= s|only-delimited complement output-delimiter=";
    let options = Options::parse(arguments, spec)?;
    let list = ["f", "c", "b"].iter().find_map(|name| options.value(name)).and_then(ranges);
    let delimiter = options.value("d").unwrap_or("\t");
    let Some(list) = list.filter(|_| delimiter.len() == 1 && (options.has("f") || !options.has("output-delimiter")))
    else {
        return unsupported("this use of `cut`");
    };
    let is_wanted = |at: usize| list.iter().any(|range| range.contains(&(at + 1))) != options.has("complement");
    let (mut output, mut added) = (Vec::new(), 0usize);
    for line in shell.input_lines(&options.operands)? {
        let (items, joiner): (Vec<&[u8]>, &str) = match options.has("f") {
            true if !line.contains_str(delimiter) => {
                output.extend((!options.has("s")).then(|| line.to_vec()));
                continue;
            }
            true => (line.split_str(delimiter).collect(), options.value("output-delimiter").unwrap_or(delimiter)),
            // GNU `cut -c` counts bytes.
            false if options.has("c") && shell.is_bsd() => {
                (line.char_indices().map(|(start, end, _)| &line[start..end]).collect(), "")
            }
            false => (line.chunks(1).collect(), ""),
        };
        let wanted = items.iter().enumerate().filter(|(at, _)| is_wanted(*at)).map(|(_, item)| item);
        if joiner.len() > 1 {
            added = added.saturating_add(wanted.clone().count().saturating_mul(joiner.len()));
            check_output_size(added)?;
        }
        output.push(bstr::join(joiner, wanted));
    }
    shell.print(unlines(output))
}

pub(super) fn paste(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "d|delimiters= s|serial")?;
    let (delimiters, _) = escapes::decode(options.value("d").unwrap_or("\t"), Style::Format);
    if !delimiters.is_ascii() {
        return unsupported("a delimiter outside ASCII");
    }
    let inputs = shell.inputs(&options.operands);
    let contents = inputs.iter().map(|input| input.bytes()).collect::<Flow<Vec<Bytes>>>()?;
    let mut readers: Vec<_> = contents.iter().map(|bytes| lines(bytes)).collect();
    let join = |cells: Vec<&[u8]>| {
        let (mut row, mut delimiters) = (Vec::new(), delimiters.iter().cycle());
        for (at, cell) in cells.iter().enumerate() {
            row.extend((at > 0).then(|| delimiters.next()).flatten().filter(|&&delimiter| delimiter != 0));
            row.extend_from_slice(cell);
        }
        row
    };
    if options.has("s") {
        return shell.print(unlines(readers.into_iter().map(|reader| join(reader.collect()))));
    }
    let longest = contents.iter().map(|bytes| count_newlines(bytes)).max().unwrap_or(0);
    check_output_size(longest.saturating_mul(inputs.iter().filter(|input| input.name != "-").count()))?;
    // Every `-` takes its turn at the one stdin.
    let stdin = inputs.iter().position(|input| input.name == "-");
    let rows = std::iter::from_fn(|| {
        let next = |(at, input): (usize, &crate::shell::Input)| {
            readers[stdin.filter(|_| input.name == "-").unwrap_or(at)].next()
        };
        let cells: Vec<Option<&[u8]>> = inputs.iter().enumerate().map(next).collect();
        cells.iter().any(Option::is_some).then(|| join(cells.into_iter().map(Option::unwrap_or_default).collect()))
    });
    let output = unlines(rows);
    shell.print(output)
}

pub(super) fn comm(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "1 2 3")?;
    let [left, right] = &options.operands[..] else { return Err(Stop::Unknown) };
    let (left, right) = (shell.open_bytes(left)?, shell.open_bytes(right)?);
    if !lines(&left).is_sorted() || !lines(&right).is_sorted() {
        return unsupported("`comm` on lines that are not in byte order");
    }
    let (mut left, mut right) = (lines(&left).peekable(), lines(&right).peekable());
    let shown = ["1", "2", "3"].map(|column| !options.has(column));
    let mut output = Vec::new();
    loop {
        let order = match (left.peek(), right.peek()) {
            (None, None) => return shell.print(unlines(output)),
            (Some(a), Some(b)) => a.cmp(b),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        };
        let (column, line) = match order {
            Ordering::Less => (0, left.next()),
            Ordering::Greater => (1, right.next()),
            Ordering::Equal => (2, left.next().and(right.next())),
        };
        let indent = "\t".repeat(shown[..column].iter().filter(|shown| **shown).count());
        output.extend(line.filter(|_| shown[column]).map(|line| [indent.as_bytes(), line].concat()));
    }
}

pub(super) fn rev(shell: &mut Shell, arguments: &[String]) -> Flow {
    for input in shell.inputs(&Options::parse(arguments, "")?.operands) {
        let text = String::from_utf8(input.bytes()?.into()).map_err(|_| Stop::Unknown)?;
        shell.print(
            text.split('\n').map(|line| line.chars().rev().collect::<String>()).collect::<Vec<_>>().join("\n"),
        )?;
    }
    Ok(())
}
