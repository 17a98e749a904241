//! `sed`: its options and its files. `machine` runs the script.

mod machine;

use bytes::Bytes;
use respool_grammar::regex::Syntax;
use respool_grammar::sed::{self, Action, Address, Flavor, Instruction, Replacement};

use self::machine::{Machine, Settings};
use super::Options;
use super::select::take_lines;
use crate::doubt::DoubtKind;
use crate::record::Exit;
use crate::shell::{Flow, Shell, Span, Stop, unsupported};
use crate::text::{Extent, Text};

const GNU: &str = "n|quiet|silent e|expression= f|file= E|r|regexp-extended i|in-place? s|separate z|null-data u|unbuffered follow-symlinks";
const BSD: &str = "n e= f= E|r i= u l";

/// Whose sed this is. The way `-i` was used, without complaint, counts for more than the platform.
fn flavor(shell: &Shell, arguments: &[String]) -> Flavor {
    let suffix = arguments.iter().position(|word| word == "-i").and_then(|at| arguments.get(at + 1));
    let worked = shell.errors_are_recorded() && shell.complaints().by("sed").next().is_none();
    match suffix {
        _ if shell.frame.name == "gsed" => Flavor::Gnu,
        Some(suffix) if worked && suffix.is_empty() => Flavor::Bsd,
        Some(suffix) if worked && suffix.contains('/') => Flavor::Gnu,
        _ if shell.is_bsd() => Flavor::Bsd,
        _ => Flavor::Gnu,
    }
}

pub(super) fn sed(shell: &mut Shell, arguments: &[String]) -> Flow {
    let flavor = flavor(shell, arguments);
    let options =
        if flavor == Flavor::Gnu { Options::parse(arguments, GNU)? } else { Options::leading(arguments, BSD)? };
    let mut names = options.operands.clone();
    let mut source = String::new();
    for (name, value) in options.all() {
        match name {
            "e" => source.extend([value, "\n"]),
            "f" => source.extend([str::from_utf8(&shell.open_bytes(value)?).map_err(|_| Stop::Unknown)?, "\n"]),
            _ => {}
        }
    }
    if source.is_empty() {
        source = if names.is_empty() { return Err(shell.fail(1)) } else { names.remove(0) };
    }
    if !crate::text::is_known(&source) {
        return if names.iter().all(|name| name.contains(crate::text::UNLISTED)) { Ok(()) } else { Err(Stop::Unknown) };
    }
    let mut program =
        sed::parse(&source, flavor).map_err(|error| Stop::Unsupported(format!("its script has {error}")))?;
    for instruction in &mut program {
        if let Action::Text(_, text) = &mut instruction.action
            && flavor == Flavor::Bsd
            && (!text.ends_with('\n') || text.lines().any(|line| line.starts_with([' ', '\t'])))
        {
            shell.taint(DoubtKind::Unsure, "versions of BSD sed differ in how they indent and end added text");
            text.extend((!text.ends_with('\n')).then_some('\n'));
        }
    }
    let settings = Settings {
        flavor,
        syntax: if options.has("E") { Syntax::Extended } else { Syntax::Basic },
        quiet: options.has("n") || source.starts_with("#n\n"),
        delimiter: if options.has("z") { 0 } else { b'\n' },
    };
    if let (Some(span), false, 0..=1) = (as_span(&program, &settings), options.has("i"), names.len()) {
        return shell.inputs(&names).into_iter().try_for_each(|input| shell.emit_chunk(take_lines(input.chunk, span)));
    }
    let mut machine = Machine::new(&program, settings);
    match options.value("i") {
        Some(_) if names.is_empty() => return Err(shell.fail(1)),
        Some(suffix) if suffix.contains(['*', '/']) => return unsupported("this backup suffix"),
        Some(suffix) => shell.edit_each_file(&names, |shell, name| {
            edit_in_place(shell, &mut machine, name, suffix, options.has("follow-symlinks"))
        })?,
        None => {
            let texts: Vec<Text> = shell.inputs(&names).into_iter().map(|input| input.chunk.text).collect();
            let is_whole = texts.iter().all(|text| text.bytes().is_some());
            if !is_whole && !shell.state.streams[1].is_wanted() && !machine.writes_files() {
                return shell.emit(Text::unknown());
            }
            for group in texts.chunks(if options.has("s") { 1 } else { texts.len().max(1) }) {
                let output = transform(shell, &mut machine, group)?;
                shell.emit(output)?;
            }
        }
    }
    shell.frame.exit = match (machine.exit_code(), shell.frame.exit) {
        (Some(code @ 1..), _) => Exit::Code(code),
        (_, Exit::Code(1..)) => Exit::Failed,
        (_, exit) => exit,
    };
    machine.write_files(shell)
}

/// The lines that a script prints, if all that it does is print one range.
fn as_span(program: &[Instruction], settings: &Settings) -> Option<Span> {
    let [Instruction { from, to, negated: false, action: Action::Plain('p') }] = program else { return None };
    let line = |number: u64| usize::try_from(number).ok();
    let (first, count) = match (from, to) {
        (None, _) => (1, None),
        (Some(Address::Line(first)), None) => (*first, Some(0)),
        (Some(Address::Line(first)), Some(Address::Line(last))) => (*first, Some(last.saturating_sub(*first))),
        (Some(Address::Line(first)), Some(Address::Following(more))) => (*first, Some(*more)),
        (Some(Address::Line(first)), Some(Address::Last)) => (*first, None),
        _ => return None,
    };
    let span = Span::From {
        skipped: line(first.checked_sub(1)?)?,
        count: count.and_then(|more| line(more.saturating_add(1))),
    };
    (settings.quiet && settings.delimiter == b'\n').then_some(span)
}

fn edit_in_place(shell: &mut Shell, machine: &mut Machine, name: &str, suffix: &str, follows: bool) -> Flow {
    if machine.exit_code().is_some() {
        return Ok(());
    }
    if shell.path(name).is_some_and(|path| shell.sandbox.vfs.is_folder(&path)) {
        shell.fail(4);
        machine.quit(4);
        return Ok(());
    }
    let old = shell.open(name).ok_or(Stop::Failed)?.text;
    let (real, own) = shell.path(name).zip(shell.own_path(name)).ok_or(Stop::Unknown)?;
    let path = if follows { real } else { own };
    shell.check_writable("sed", name, &path)?;
    if !suffix.is_empty() {
        shell.write_file(&format!("{path}{suffix}"), old.clone());
    }
    shell.frame.taint.merge(&old.taint);
    let new = transform(shell, machine, &[old])?;
    shell.write_file(&path, new);
    Ok(())
}

/// Runs the script over texts that may have gaps.
fn transform(shell: &mut Shell, machine: &mut Machine, texts: &[Text]) -> Flow<Text> {
    let inputs: Vec<Bytes> = texts.iter().map(Text::stand_in).collect();
    let output = Bytes::from(machine.run(shell, &inputs)?);
    if texts.iter().all(|text| text.bytes().is_some()) {
        return Ok(Text::known(output));
    }
    let is_counted = texts.iter().all(|text| text.newlines().is_some());
    let is_local = |instruction: &Instruction| {
        let by_line = |address: &Address| {
            matches!(address, Address::Line(1)) || is_counted && matches!(address, Address::Line(_))
        };
        let has_plain_address = match (&instruction.from, &instruction.to) {
            (None | Some(Address::Match(_)), None) => true,
            (from, to) => from.iter().chain(to).all(by_line),
        };
        has_plain_address
            && matches!(
                instruction.action,
                Action::Substitute(_) | Action::Transliterate(_) | Action::Text(..) | Action::Plain('d')
            )
    };
    let keeps_count = |instruction: &Instruction| match &instruction.action {
        Action::Substitute(command) => {
            !command.replacement.iter().any(|part| matches!(part, Replacement::Text(text) if text.contains('\n')))
        }
        _ => matches!(instruction.from, Some(Address::Line(_))),
    };
    let kept_gaps =
        Text::count_stand_ins(&output) == inputs.iter().map(|input| Text::count_stand_ins(input)).sum::<usize>();
    if !kept_gaps || !machine.program().iter().all(is_local) {
        shell.taint(
            DoubtKind::Unsure,
            "sed ran on a file that is known only in part, and the rest could have changed what it did",
        );
    }
    let keeps_counts = machine.program().iter().all(keeps_count);
    Ok(Text::from_stand_in(output).with_new_gaps(|extent| if keeps_counts { extent } else { Extent::Any }))
}
