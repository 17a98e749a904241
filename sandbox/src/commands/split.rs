//! `split` and `join`.

use bstr::ByteSlice;

use super::{Options, unlines};
use crate::shell::{Chunk, Flow, Shell, Stop, unsupported};
use crate::text::Text;

pub(super) fn split(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "l|lines|#= d a|suffix-length= additional-suffix=")?;
    let (source, prefix) = match &options.operands[..] {
        [] => ("-", "x"),
        [source] => (&**source, "x"),
        [source, prefix] => (&**source, &**prefix),
        _ => return Err(shell.fail(1)),
    };
    let (bytes, length) = (shell.open_bytes(source)?, options.number::<u32>("a")?.unwrap_or(2));
    let lines: Vec<&[u8]> = bytes.lines_with_terminator().collect();
    let parts = lines.chunks(options.number("l")?.or(Some(1000)).filter(|count| *count > 0).ok_or(Stop::Unknown)?);
    let letters = if options.has("d") { &b"0123456789"[..] } else { b"abcdefghijklmnopqrstuvwxyz" };
    // Past that many, GNU's names grow longer.
    if !(1..=6).contains(&length) || parts.len() > (letters.len() - 1) * letters.len().pow(length - 1) {
        return unsupported("this many parts");
    }
    for (number, part) in parts.enumerate() {
        shell.spend(1)?;
        let letter = |place: u32| char::from(letters[number / letters.len().pow(place) % letters.len()]);
        let suffix: String = (0..length).rev().map(letter).collect();
        let name = [prefix, &suffix, options.value("additional-suffix").unwrap_or_default()].concat();
        let stream = shell.open_for_writing("split", &name, false)?;
        shell.send(&stream, Chunk::new(Text::known(part.concat())))?;
    }
    Ok(())
}

/// A line's key, and its other fields.
type Row<'a> = (&'a [u8], Vec<&'a [u8]>);

pub(super) fn join(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "t= 1= 2= j= a= v=")?;
    let [first, second] = &options.operands[..] else { return Err(shell.fail(1)) };
    let (texts, separator) = ([shell.open_bytes(first)?, shell.open_bytes(second)?], options.value("t"));
    let mut tables: [Vec<Row>; 2] = Default::default();
    for ((rows, text), side) in tables.iter_mut().zip(&texts).zip(["1", "2"]) {
        let field = options.number::<usize>(side)?.or(options.number("j")?).unwrap_or(1).wrapping_sub(1);
        for line in super::lines(text) {
            let mut fields: Vec<&[u8]> = match separator {
                Some(separator) => line.split_str(separator).collect(),
                None => line.fields_with(|c| c == ' ' || c == '\t').collect(),
            };
            if field >= fields.len() || separator.map_or(line.ends_with(b" "), |separator| separator.len() != 1) {
                return unsupported("these fields");
            }
            rows.push((fields.remove(field), fields));
        }
    }
    let [ours, theirs] = &tables;
    let mut keys: Vec<&[u8]> = ours.iter().chain(theirs).map(|(key, _)| *key).collect();
    keys.sort();
    keys.dedup();
    let is_sorted = tables.iter().all(|rows| rows.is_sorted_by_key(|(key, _)| *key));
    if !is_sorted || crate::shell::depends_on_locale(&keys) && !shell.has_byte_order() {
        return unsupported("joining lines whose order depends on the locale");
    }
    let shows_unpaired = |side: &str| options.values("a").chain(options.values("v")).any(|given| given == side);
    let mut output = Vec::new();
    for key in keys {
        let [ours, theirs] = tables
            .each_ref()
            .map(|rows| &rows[rows.partition_point(|row| row.0 < key)..rows.partition_point(|row| row.0 <= key)]);
        shell.spend(ours.len().max(1) * theirs.len().max(1) / 16)?;
        let mut add = |rows: &[&Row]| {
            let fields = std::iter::once(key).chain(rows.iter().flat_map(|row| row.1.iter().copied()));
            output.push(bstr::join(separator.unwrap_or(" "), fields));
        };
        match (ours, theirs) {
            (rows, []) if shows_unpaired("1") => rows.iter().for_each(|row| add(&[row])),
            ([], rows) if shows_unpaired("2") => rows.iter().for_each(|row| add(&[row])),
            _ if options.has("v") => {}
            _ => ours.iter().for_each(|left| theirs.iter().for_each(|right| add(&[left, right]))),
        }
    }
    shell.print(unlines(output))
}
