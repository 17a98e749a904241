//! `respool blame`

use std::io::Write;

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use serde::Serialize;

use super::environment::Environment;
use super::one_file::{MomentFlags, OneFile};
use super::pager::Pager;
use super::terminal::{self, DIM, YELLOW, paint};
use crate::report::attribution::Attribution;
use crate::report::blame::{Source, blame};
use crate::report::lines::{is_uncounted, is_unknown};
use crate::report::snapshot::Snapshot;
use crate::report::{escape, local};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    moment: MomentFlags,
    #[command(flatten)]
    file: OneFile,
}

#[derive(Serialize)]
struct Row<'a> {
    /// Unknown after a gap of unknown length.
    line: Option<usize>,
    text: &'a str,
    #[serde(flatten)]
    by: &'a Attribution,
    /// False if the line may be older, in a part that the record did not show until then.
    sure: bool,
}

pub fn run(environment: &Environment, arguments: Arguments) -> Result<()> {
    arguments.file.view(environment, &arguments.moment, |found| {
        let (history, index, zone) = (found.history, found.version()?, environment.zone());
        let (lines, sources) = blame(history, found.path, index);
        let name = history.spellings.of(found.path);
        ensure!(!lines.is_binary, "{name} is binary, and so has no lines; `respool log` lists its versions");
        let all: Vec<_> = lines.iter().zip(sources).collect();
        let (mut out, mut number) = (Pager::start(), Some(0));
        let is_one_run = |(a, from): &(&[u8], Source), (b, other): &(&[u8], Source)| {
            is_unknown(a) == is_unknown(b)
                && (is_unknown(a)
                    || std::ptr::eq(from.side.version, other.side.version) && from.is_sure == other.is_sure)
        };
        for run in all.chunk_by(is_one_run) {
            let (first, source) = run[0];
            if is_unknown(first) {
                number =
                    number.filter(|_| !run.iter().any(|(line, _)| is_uncounted(line))).map(|number| number + run.len());
                if !arguments.file.json {
                    writeln!(out, "{}", paint(YELLOW, "       [not on record]"))?;
                }
                continue;
            }
            let by = Attribution::of(history, source.side.version);
            if !arguments.file.json {
                let prompt = by.prompt.as_ref().map(|prompt| format!("  > {prompt}")).unwrap_or_default();
                let doubt = if source.is_sure { "" } else { " (or earlier)" };
                let detail = format!("{}{doubt}  {}{prompt}", local(by.time, &zone), by.describe());
                writeln!(out, "{}  {}", paint(YELLOW, escape::line(&by.step)), paint(DIM, escape::line(&detail)))?;
            }
            for (line, _) in run {
                number = number.map(|number| number + 1);
                let text = line.lines().next().unwrap_or_default().to_str_lossy();
                if arguments.file.json {
                    out.json(&Row { line: number, text: &text, by: &by, sure: source.is_sure })?;
                } else {
                    writeln!(
                        out,
                        "{:>6} {}",
                        number.map_or("?".into(), |number| number.to_string()),
                        escape::block(&text)
                    )?;
                }
            }
        }
        out.finish()?;
        terminal::warn(&format!(
            "{name}: {}",
            Snapshot::of(history, found.path, index, found.moment.within(history)).status.name()
        ));
        Ok(())
    })
}
