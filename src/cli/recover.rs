//! `respool recover`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use respool_sandbox::path;

use super::Usage;
use super::environment::{Environment, new_folder, variable};
use super::sessions_flags::{ReplayFlags, Scope, SessionFlags, call_in, named_paths, report_damage, where_it_looked};
use super::terminal::{self, BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};
use crate::claude::Group;
use crate::private;
use crate::replay::{History, NoteKind, Status};
use crate::report::folder::{self, Folder};
use crate::report::in_place::{self, Bounds, Plan, real_path};
use crate::report::markdown::{Manifest, Outcome};
use crate::report::moment::Moment;
use crate::report::recovery::{Entry, Item, OnDisk, Recovery, Request};
use crate::report::{count, escape, paths, short_id};

/// How many files of each kind the summary names.
const SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only these files, folders or globs; an absolute one is looked for in all projects
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// A new or empty folder to write to [default: a new folder in the home folder]
    #[arg(long, value_name = "DIR", conflicts_with = "in_place")]
    out: Option<PathBuf>,
    /// Allow --out in a place that a restart wipes
    #[arg(long)]
    allow_tmp: bool,
    /// Put the files back where they were, after a preview; `respool rollback` undoes that
    #[arg(long)]
    in_place: bool,
    /// With --in-place, replace files that exist without asking about them
    #[arg(long, requires = "in_place")]
    overwrite: bool,
    /// With --in-place, do not ask before going ahead
    #[arg(long, short)]
    yes: bool,
    /// The files as they were at a time, at the end of a date, or just after the tool call with this id
    #[arg(long, value_name = "WHEN", group = "moment")]
    at: Option<String>,
    /// The files as they were just before this tool call
    #[arg(long, value_name = "ID", group = "moment")]
    before: Option<String>,
    /// Only what this tool call destroyed, as it was before
    #[arg(long, value_name = "ID", group = "moment")]
    undo: Option<String>,
    /// Only files in scratchpads
    #[arg(long)]
    scratchpad_only: bool,
    /// Only files that are missing from the disk, or differ there
    #[arg(long)]
    missing: bool,
    /// Also files that the sessions only saw; naming a PATH implies it
    #[arg(long)]
    include_read: bool,
    /// Show what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the manifest in place of the summary
    #[arg(long, conflicts_with = "in_place")]
    json: bool,
    #[command(flatten)]
    sessions: SessionFlags,
    #[command(flatten)]
    replay: ReplayFlags,
}

pub fn run(environment: &Environment, arguments: Arguments) -> Result<()> {
    let paths = named_paths(environment, &arguments.paths)?;
    let root = (!arguments.in_place).then(|| out_folder(environment, &arguments)).transpose()?;
    let catalog = environment.catalog()?;
    let (at, before) = (arguments.at.as_deref(), arguments.before.as_deref().or(arguments.undo.as_deref()));
    let call = call_in(environment, at, before);
    let scope = Scope::new(environment, &catalog, (&arguments.sessions, &arguments.replay), &paths, call)?;
    let request = Request {
        paths,
        moment: scope.moment(at, before)?,
        undo: arguments.undo.clone(),
        scratchpad_only: arguments.scratchpad_only,
        missing_only: arguments.missing,
        includes_read: arguments.include_read,
    };
    let result = match root {
        Some(root) => into_folder(&scope, &request, &root, &arguments),
        None => in_place(&scope, &request, &arguments),
    };
    // Freeing the index of a large corpus takes a noticeable time, and the process is about to end.
    drop(scope);
    std::mem::forget(catalog);
    result
}

fn out_folder(environment: &Environment, arguments: &Arguments) -> Result<PathBuf> {
    let stamp = jiff::Timestamp::now().to_zoned_datetime(environment.zone()).strftime("%Y%m%d-%H%M%S").to_string();
    let names = (1..).map(|number| {
        environment
            .home
            .join(format!("respool-recovery-{stamp}{}", if number > 1 { format!("-{number}") } else { String::new() }))
    });
    let Some(given) = &arguments.out else {
        return names.into_iter().find(|folder| !folder.exists()).context("no name is free");
    };
    let root = new_folder(given, "--out", &environment.home)?;
    let real = real_path(&root);
    let wiped = ["/tmp", "/private/tmp", "/private/var/folders", "/dev/shm", "/run"]
        .map(PathBuf::from)
        .into_iter()
        .chain(variable("TEMP").filter(|_| cfg!(windows)));
    if let Some(place) = wiped
        .into_iter()
        .find(|place| real.starts_with(place) && !real.starts_with("/run/media") && !arguments.allow_tmp)
    {
        bail!(Usage(format!("a restart may wipe {}; give --out another place, or add --allow-tmp", place.display())));
    }
    Ok(root)
}

/// What is kept of one group once its files are written.
#[derive(Default)]
struct Written {
    recovery: Recovery,
    previews: Vec<(String, String)>,
    obstacles: Vec<String>,
    /// Every path of the group, if none was asked for successfully, to suggest from.
    known: Vec<String>,
}

fn gather(scope: &Scope, request: &Request, group: &Group, history: &History) -> Written {
    let recovery = request.recover(group, history, &scope.environment.layout);
    let can_be_mended = |reason: &&String| {
        ["is not installed", "no sandbox", "scripts are turned off"].iter().any(|sign| reason.contains(sign))
    };
    let obstacles = history
        .notes
        .iter()
        .filter(|note| note.kind == NoteKind::Skipped)
        .map(|note| &note.reason)
        .filter(can_be_mended)
        .cloned()
        .collect();
    let known = history
        .files
        .keys()
        .filter(|_| recovery.files.is_empty() && !request.paths.is_empty())
        .map(|file| history.spellings.of(file))
        .collect();
    Written { recovery, previews: Vec::new(), obstacles, known }
}

fn nothing_found(scope: &Scope, request: &Request, written: &[Written]) -> Option<anyhow::Error> {
    let looked = where_it_looked(scope.environment, scope.catalog);
    if written.iter().any(|group| !group.recovery.files.is_empty()) || request.missing_only {
        return None;
    }
    if let Some(id) = &request.undo {
        return Some(anyhow::anyhow!(
            "step {id} destroyed nothing that is on record; `respool recover --before {id}` gives the files as they were before it"
        ));
    }
    let known = || written.iter().flat_map(|group| &group.known).map(String::as_str);
    let is_too_early = !matches!(request.moment, Moment::End)
        && written.iter().all(|group| group.recovery.discarded.is_empty() && group.previews.is_empty())
        && request.paths.first().is_none_or(|named| known().any(|file| named.covers(file)));
    if is_too_early {
        let sessions = scope.groups.iter().flat_map(|group| &group.sessions);
        let start = sessions.filter_map(|(session, _)| session.first_time()).min().unwrap_or_default();
        let start = crate::report::local(start, &scope.environment.zone());
        return Some(anyhow::anyhow!("the record shows no such file at that moment; these sessions began at {start}"));
    }
    Some(anyhow::anyhow!(paths::unknown(request.paths.first()?, known(), &looked)))
}

/// A path that two unrelated groups wrote is given once, as the later left it.
fn merged(items: impl Iterator<Item = Item>) -> Vec<Item> {
    let mut items: Vec<Item> = items.collect();
    items.sort_by(|a, b| (&a.path, b.entry.changed_at).cmp(&(&b.path, a.entry.changed_at)));
    items.dedup_by(|earlier, later| {
        if earlier.path == later.path
            && later.entry.sha256 != earlier.entry.sha256
            && later.entry.status.is_trusted()
            && later.entry.status != Status::Copied
        {
            later.entry.status = Status::Partial;
            later
                .entry
                .notes
                .push(format!("session {}, which was replayed apart, also wrote it", earlier.entry.session));
        }
        earlier.path == later.path
    });
    items
}

fn into_folder(scope: &Scope, request: &Request, root: &Path, arguments: &Arguments) -> Result<()> {
    let existed = root.exists();
    if !arguments.dry_run {
        private::create_folders(root)
            .and_then(|()| private::set_mode(root, private::PROGRAM))
            .with_context(|| format!("cannot create {}", root.display()))?;
    }
    let folder = Folder::new((!arguments.dry_run).then_some(root));
    let log = Mutex::new(folder.create_own("replay-log.tsv")?);
    let append = |text: &str| {
        log.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(text.as_bytes())
            .context("cannot write replay-log.tsv")
    };
    append(folder::LOG_HEADER)?;
    let (written, damage) = scope.replay(|group, history| {
        let mut written = gather(scope, request, group, &history);
        written.recovery.files.iter_mut().try_for_each(|item| folder.put(item, None))?;
        written.recovery.discarded.iter_mut().rev().try_for_each(|item| folder.put(item, Some("_discarded")))?;
        for preview in history.previews.iter().filter(|preview| {
            history.steps[preview.step].origin.is_selected
                && request.undo.is_none()
                && request.wants_path(&preview.path)
        }) {
            let name = path::name(&preview.path);
            let wanted =
                format!("_previews/{}.{}", name.rsplit_once('.').map_or(name, |(stem, _)| stem), preview.extension);
            written.previews.push((
                history.spellings.of(&preview.path),
                folder.add(&wanted, private::FILE, |file| file.write_all(&preview.bytes))?,
            ));
        }
        append(&folder::log(&history))?;
        anyhow::Ok(written)
    })?;
    let damage = scope.catalog.with_unreadable(damage);
    let mut written = written.into_iter().collect::<Result<Vec<_>>>()?;
    if let Some(error) = nothing_found(scope, request, &written) {
        if !arguments.dry_run {
            let _ = std::fs::remove_file(root.join("replay-log.tsv"))
                .and_then(|()| if existed { Ok(()) } else { std::fs::remove_dir(root) });
        }
        report_damage(&damage);
        return Err(error);
    }
    let files = merged(written.iter_mut().flat_map(|group| std::mem::take(&mut group.recovery.files)))
        .into_iter()
        .map(|item| item.entry)
        .collect();
    let mut discarded: Vec<Entry> = written
        .iter_mut()
        .flat_map(|group| std::mem::take(&mut group.recovery.discarded))
        .map(|item| item.entry)
        .collect();
    discarded.sort_by(|a, b| (&a.path, b.changed_at).cmp(&(&b.path, a.changed_at)));
    let mut destructions: Vec<_> =
        written.iter_mut().flat_map(|group| std::mem::take(&mut group.recovery.destructions)).collect();
    destructions.sort_by_key(|destruction| std::cmp::Reverse(destruction.time));
    let mut obstacles: BTreeMap<String, usize> = BTreeMap::new();
    written
        .iter()
        .flat_map(|group| &group.obstacles)
        .for_each(|reason| *obstacles.entry(reason.clone()).or_default() += 1);
    let outcome = Outcome {
        manifest: Manifest { format: 1, files, discarded },
        destructions,
        sessions: scope.groups.iter().flat_map(|group| group.sessions.iter().copied()).collect(),
        damage,
        previews: written.into_iter().flat_map(|group| group.previews).collect(),
        obstacles: obstacles.into_iter().collect(),
        location_flags: scope.environment.location_flags.clone(),
        zone: scope.environment.zone(),
    };
    let write = |name: &str, text: Vec<u8>| {
        folder.create_own(name)?.write_all(&text).with_context(|| format!("cannot write {name}"))
    };
    let (manifest, report) = rayon::join(
        || write("manifest.json", serde_json::to_vec_pretty(&outcome.manifest)?),
        || write("RECOVERY.md", outcome.to_markdown().into()),
    );
    manifest.and(report)?;
    report_damage(&outcome.damage);
    let mut out = terminal::stdout();
    if arguments.json {
        writeln!(out, "{}", escape::json(&outcome.manifest))?
    } else {
        summarise(&mut out, &outcome, root, arguments.dry_run)?
    }
    Ok(out.flush()?)
}

fn summarise(out: &mut impl Write, outcome: &Outcome, root: &Path, is_dry: bool) -> std::io::Result<()> {
    let (whole, deleted, drafts, lost) = (outcome.whole(), outcome.deleted(), outcome.drafts(), outcome.lost());
    let related = outcome.sessions.iter().filter(|(_, is_selected)| !is_selected).count();
    let sessions = count(outcome.sessions.len() - related, "session")
        + &if related > 0 { format!(" and {related} related") } else { String::new() };
    let (verb, place) =
        (if is_dry { "Would recover" } else { "Recovered" }, escape::line(&root.to_string_lossy()).into_owned());
    let total = whole.len() + deleted.len() + drafts.len();
    writeln!(
        out,
        "{} from {sessions} into {}",
        paint(BOLD, format!("{verb} {}", count(total, "file"))),
        paint(CYAN, &place)
    )?;
    let most = if is_dry { usize::MAX } else { SHOWN };
    let mut section = |style, title: &str, entries: &[&Entry], shows_why: bool| {
        if entries.is_empty() {
            return Ok(());
        }
        writeln!(out, "\n{}", paint(style, format!("{title}: {}", entries.len())))?;
        // What is gone from the disk, and then what was worked on last, is most likely what was lost.
        let mut entries = entries.to_vec();
        entries.sort_by_key(|entry| (entry.on_disk == OnDisk::Same, std::cmp::Reverse(entry.changed_at)));
        for entry in entries.iter().take(most) {
            let disk = match entry.on_disk {
                OnDisk::Same => "  (same as on disk)",
                OnDisk::Differs => "  (another version is on disk)",
                OnDisk::Missing => "",
            };
            writeln!(out, "  {}{}", escape::line(entry.out.as_ref().unwrap_or(&entry.path)), paint(DIM, disk))?;
            entry.notes.iter().take(usize::from(shows_why)).try_for_each(|why| {
                writeln!(out, "      {}", paint(DIM, escape::line(why.split(" (step ").next().unwrap_or(why))))
            })?;
        }
        entries
            .len()
            .checked_sub(most)
            .filter(|more| *more > 0)
            .map_or(Ok(()), |more| writeln!(out, "  … and {more} more"))
    };
    section(GREEN, "Whole", &whole, false)?;
    section(GREEN, "Deleted, as they last were", &deleted, false)?;
    section(GREEN, "Versions that were thrown away", &outcome.manifest.discarded.iter().collect::<Vec<_>>(), false)?;
    section(YELLOW, "Drafts to check", &drafts, true)?;
    section(RED, "Lost", &lost, true)?;
    if !outcome.destructions.is_empty() {
        writeln!(out, "\n{}", paint(BOLD, "To put back what a step destroyed, newest first:"))?;
    }
    for destruction in outcome.destructions.iter().take(most) {
        let (files, when) = (count(destruction.files.len(), "file"), outcome.local(destruction.time));
        writeln!(
            out,
            "  {}  {}",
            escape::line(&destruction.command),
            paint(DIM, format!("({files}, {when}, session {})", escape::line(short_id(&destruction.session))))
        )?;
        writeln!(out, "      {}", paint(CYAN, escape::line(&outcome.undo_command(destruction))))?;
    }
    outcome
        .destructions
        .len()
        .checked_sub(most)
        .filter(|more| *more > 0)
        .map_or(Ok(()), |more| writeln!(out, "  … and {more} more"))?;
    outcome.obstacles.iter().try_for_each(|(reason, steps)| {
        writeln!(out, "\n{} skipped: {}", count(*steps, "step"), escape::line(reason))
    })?;
    if is_dry {
        writeln!(out, "\nNothing was written.")
    } else {
        writeln!(out, "\nThe full report is {place}{}RECOVERY.md", std::path::MAIN_SEPARATOR)
    }
}

fn in_place(scope: &Scope, request: &Request, arguments: &Arguments) -> Result<()> {
    let store =
        (!arguments.dry_run).then(|| Environment::open_store(&scope.environment.journal_folder())).transpose()?;
    let (mut written, damage) = scope.replay(|group, history| gather(scope, request, group, &history))?;
    report_damage(&scope.catalog.with_unreadable(damage));
    nothing_found(scope, request, &written).map_or(Ok(()), Err)?;
    let selected = scope.groups.iter().flat_map(|group| &group.sessions).filter(|(_, is_selected)| *is_selected);
    let bounds = Bounds::new(selected.map(|(session, _)| *session), &scope.environment.home);
    let items = merged(written.iter_mut().flat_map(|group| std::mem::take(&mut group.recovery.files)));
    let plans = in_place::plans(&items, request, &bounds);
    let mut out = std::io::stdout();
    for (item, plan) in items.iter().zip(&plans).filter(|(item, _)| item.entry.on_disk != OnDisk::Same) {
        let (label, detail) = match plan {
            Plan::Create => (paint(GREEN, "create "), item.entry.status.name()),
            Plan::Replace => (paint(YELLOW, "replace"), item.entry.status.name()),
            Plan::Leave(why) => (paint(DIM, "leave  "), *why),
        };
        writeln!(out, "{label}  {}  ({detail})", escape::line(&item.entry.path))?;
    }
    let planned =
        |wanted: Plan| items.iter().zip(&plans).filter(move |(_, plan)| **plan == wanted).map(|(item, _)| item);
    let (mut chosen, existing): (Vec<&Item>, usize) = (planned(Plan::Create).collect(), planned(Plan::Replace).count());
    let Some(store) = store.filter(|_| chosen.len() + existing > 0) else {
        return Ok(writeln!(
            out,
            "{}",
            if arguments.dry_run { "Nothing was written." } else { "There is nothing to put back." }
        )?);
    };
    let asks_to_replace = existing > 0 && !arguments.overwrite && !arguments.yes && terminal::is_interactive();
    let question = format!(
        "Put them back{}?",
        if asks_to_replace { format!(", replacing {} on disk", count(existing, "file")) } else { String::new() }
    );
    if !terminal::confirm(&question, arguments.yes)? {
        return Ok(writeln!(out, "Nothing was changed.")?);
    }
    let replaces = arguments.overwrite || asks_to_replace;
    chosen.extend(planned(Plan::Replace).filter(|_| replaces));
    if !chosen.is_empty() {
        let id = in_place::put_back(&store, &chosen)?;
        writeln!(
            out,
            "Put back {}. To undo that: {}",
            count(chosen.len(), "file"),
            paint(CYAN, format!("respool rollback {id}"))
        )?;
    }
    if existing > 0 && !replaces {
        bail!("{} left as on disk; add --overwrite to replace what exists", count(existing, "file"));
    }
    Ok(())
}
