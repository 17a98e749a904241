//! `respool log`

use std::io::Write;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::environment::Environment;
use super::one_file::{MomentFlags, OneFile};
use super::pager::Pager;
use super::terminal::{BOLD, DIM, YELLOW, paint, status_style};
use crate::replay::{Cause, Status};
use crate::report::attribution::Attribution;
use crate::report::change::Summary;
use crate::report::escape::line;
use crate::report::paths::never_shown;
use crate::report::{local, short_id};

#[derive(clap::Args)]
pub struct Arguments {
    /// Show each version's diff
    #[arg(long, short)]
    patch: bool,
    #[command(flatten)]
    file: OneFile,
}

#[derive(Serialize)]
struct Row {
    path: String,
    from: Option<String>,
    #[serde(flatten)]
    by: Attribution,
    /// Of the version itself.
    status: Status,
    /// From the version before, unless it is the first.
    difference: Option<Summary>,
    patch: Option<String>,
}

pub fn run(environment: &Environment, arguments: Arguments) -> Result<()> {
    arguments.file.view(environment, &MomentFlags::default(), |found| {
        let (history, zone, mut out) = (found.history, environment.zone(), Pager::start());
        let last = history.last_descendant(found.path);
        let mut rows = Vec::new();
        for (path, index) in history.lineage(last.0, last.1) {
            let version = history.side((path, index)).version;
            let is_first = version.cause == Cause::Found;
            if is_first && (version.is_absent() || version.status() == Status::Lost) {
                continue;
            }
            let change = history.change_at(path, index).filter(|_| !is_first);
            let patch = change.as_ref().filter(|_| arguments.patch).map(|change| change.to_patch("/"));
            let row = Row {
                path: history.spellings.of(path),
                from: change
                    .as_ref()
                    .and_then(|change| change.old)
                    .filter(|old| old.path != path)
                    .map(|old| history.spellings.of(old.path)),
                by: Attribution::of(history, version),
                status: version.status(),
                difference: change.map(|change| change.summary),
                patch: patch
                    .as_ref()
                    .filter(|_| arguments.file.json)
                    .map(|patch| String::from_utf8_lossy(patch).into()),
            };
            rows.push((row, patch));
        }
        ensure!(!rows.is_empty(), never_shown(&history.spellings.of(last.0)));
        if !arguments.file.json {
            writeln!(out, "{}", paint(BOLD, line(&history.spellings.of(last.0))))?;
        }
        for (row, patch) in rows.into_iter().rev() {
            if arguments.file.json {
                out.json(&row)?;
                continue;
            }
            let by = &row.by;
            let what =
                row.difference.map_or(if by.cause == Cause::Found { "seen" } else { "unchanged" }.into(), |summary| {
                    format!("{} {}", summary.change.name(), summary.size())
                });
            let agent = by.subagent.as_ref().map(|agent| format!(", subagent {agent}")).unwrap_or_default();
            let (step, status) = (paint(YELLOW, line(&by.step)), paint(status_style(row.status), row.status.name()));
            let session = paint(DIM, line(&format!("session {}{agent}", short_id(&by.session))));
            writeln!(out, "\n{step}  {}  {what}  {status}  {session}", local(by.time, &zone))?;
            let details = [
                Some(by.describe()),
                row.from.map(|from| format!("from {from}")),
                by.prompt.as_ref().map(|prompt| format!("> {prompt}")),
            ];
            details.iter().flatten().try_for_each(|detail| writeln!(out, "    {}", line(detail)))?;
            patch.iter().try_for_each(|patch| out.patch(patch))?;
        }
        out.finish()
    })
}
