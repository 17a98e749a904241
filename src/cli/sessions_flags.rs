//! The flags that select sessions and steer their replay, which every command that reads transcripts shares.

use anyhow::{Context, Result, anyhow};
use jiff::civil::{Date, DateTime};
use jiff::{Span, Timestamp, ZonedDateTime};
use rayon::prelude::*;
use respool_sandbox::jail::{self, Jail};
use respool_sandbox::path;
use respool_sandbox::script::{NoScripts, Runner};

use super::environment::{Environment, absolute};
use super::{LAUNCHER_ARGUMENT, Usage, terminal};
use crate::claude::{Ambiguous, Catalog, Group, Selection, groups};
use crate::pipeline::{Bases, Pipeline};
use crate::replay::History;
use crate::report::count;
use crate::report::moment::Moment;
use crate::report::paths::Named;
use crate::transcript::{Damage, find_call};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Which sessions")]
pub struct SessionFlags {
    /// A session's id, or a unique start of it; may be repeated
    #[arg(long = "session", value_name = "ID")]
    pub sessions: Vec<String>,
    /// Sessions active from this date or time on, in any project: 2027-01-02, "2027-01-02 14:00", yesterday, 3h
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Sessions active up to this date or time
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// Sessions whose project's path, or folder name under projects/, contains TEXT
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub project: Option<String>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "How to replay")]
pub struct ReplayFlags {
    /// Replay only the selected sessions, and not others that touched the same files
    #[arg(long)]
    pub no_related: bool,
    /// Take content that is not on record from git history or today's disk; the result is a draft unless confirmed
    #[arg(long)]
    pub copy_outside: bool,
    /// Start no process: skip Python, node, perl, awk and jq steps
    #[arg(long, conflicts_with = "allow_unsandboxed")]
    pub no_scripts: bool,
    /// Where the system has no sandbox, run simple Python scripts and filters without one
    #[arg(long)]
    pub allow_unsandboxed: bool,
}

/// Which end of a day a bare date stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    Start,
    End,
}

pub fn parse_time(text: &str, edge: Edge, environment: &Environment) -> Option<Timestamp> {
    let now = || ZonedDateTime::now().with_time_zone(environment.zone());
    let day = match text {
        "today" => Some(now().date()),
        "yesterday" => now().date().yesterday().ok(),
        _ => text.parse::<Date>().ok().filter(|_| !text.contains(':')),
    };
    let on_day = day.map(|day| if edge == Edge::Start { day.at(0, 0, 0, 0) } else { day.at(23, 59, 59, 999_999_999) });
    let today_at = || {
        text.parse::<jiff::civil::Time>().ok().filter(|_| text.contains(':')).map(|time| now().date().to_datetime(time))
    };
    let local = || {
        on_day.or_else(|| text.parse::<DateTime>().ok()).or_else(today_at)?.to_zoned_datetime(environment.zone()).ok()
    };
    let ago = || now().checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    text.parse().ok().or_else(|| local().or_else(ago).map(|time| time.timestamp()))
}

impl SessionFlags {
    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.since.is_none() && self.until.is_none() && self.project.is_none()
    }

    /// Whether each session is selected. With a folder, only those of its project are.
    pub fn select(&self, environment: &Environment, catalog: &Catalog, folder: Option<String>) -> Result<Vec<bool>> {
        let time = |text: &Option<String>, edge| {
            let parse = |text: &String| {
                parse_time(text, edge, environment).ok_or_else(|| {
                    Usage(format!("`{text}` is no time; write it as 2027-01-02, \"2027-01-02 14:00\", yesterday or 3h"))
                })
            };
            text.as_ref().map(parse).transpose()
        };
        let project = self.project.clone().map(|text| {
            if text == "." || text.starts_with("./") { path::join(&environment.folder(), &text) } else { text }
        });
        let mut selection = Selection {
            sessions: self.sessions.clone(),
            since: time(&self.since, Edge::Start)?,
            until: time(&self.until, Edge::End)?,
            project,
            folder,
        };
        loop {
            let error = match selection.apply(&catalog.sessions) {
                Ok(selected) => return Ok(selected),
                Err(error) => error,
            };
            let Some(ambiguous) = error.downcast_ref::<Ambiguous>() else {
                return Err(anyhow!("{error}; {}", where_it_looked(environment, catalog)));
            };
            if !terminal::is_interactive() {
                return Err(error);
            }
            let lines = ambiguous.candidates.iter().map(|(id, description)| format!("{id}  {description}"));
            let chosen = terminal::pick("Which session?", lines)?;
            selection
                .sessions
                .iter_mut()
                .filter(|prefix| **prefix == ambiguous.prefix)
                .for_each(|prefix| prefix.clone_from(&ambiguous.candidates[chosen].0));
        }
    }
}

pub fn where_it_looked(environment: &Environment, catalog: &Catalog) -> String {
    format!("looked at {} in {}", count(catalog.sessions.len(), "session"), environment.layout.projects.display())
}

pub fn named_paths(environment: &Environment, given: &[String]) -> Result<Vec<Named>> {
    let folder = environment.folder();
    let expand = |text: &String| {
        if text.starts_with("~/") {
            absolute(text.as_ref(), &environment.home).map(|path| path.to_string_lossy().into_owned())
        } else {
            Ok(text.clone())
        }
    };
    given
        .iter()
        .map(|text| Named::new(&expand(text)?, &folder).map_err(|error| Usage(format!("{error:#}")).into()))
        .collect()
}

/// The sessions that a command is about, grouped for replay.
pub struct Scope<'a> {
    pub environment: &'a Environment,
    pub catalog: &'a Catalog,
    pub groups: Vec<Group<'a>>,
    flags: ReplayFlags,
}

impl<'a> Scope<'a> {
    /// With no flags it takes the current folder's project, unless a path or a call's id says where to look.
    pub fn new(
        environment: &'a Environment,
        catalog: &'a Catalog,
        flags: (&SessionFlags, &ReplayFlags),
        paths: &[Named],
        call: Option<&str>,
    ) -> Result<Scope<'a>> {
        let (session_flags, replay_flags) = flags;
        let is_placed = paths.iter().any(Named::is_absolute) || call.is_some();
        let folder = (session_flags.is_empty() && !is_placed).then(|| environment.folder());
        let mut selected = session_flags.select(environment, catalog, folder.clone())?;
        if folder.is_some() && !paths.is_empty() && !selected.contains(&true) {
            selected.fill(true);
        }
        for (session, is_selected) in catalog.sessions.iter().zip(&mut selected) {
            *is_selected &= paths.is_empty()
                || !paths.iter().all(Named::is_absolute)
                || session.places().any(|(place, _)| paths.iter().any(|named| named.overlaps(place)));
        }
        let mut groups = groups(&catalog.sessions, &selected);
        if let Some(id) = call.filter(|_| session_flags.is_empty() && paths.is_empty()) {
            let key = crate::transcript::key_of(id);
            let holds_call = |group: &Group| {
                group
                    .sessions
                    .iter()
                    .flat_map(|(session, _)| session.indexes())
                    .flat_map(|index| &index.entries)
                    .any(|entry| entry.key == key)
            };
            if groups.iter().any(holds_call) {
                groups.retain(holds_call);
            }
        }
        if replay_flags.no_related {
            groups.iter_mut().for_each(|group| group.sessions.retain(|(_, is_selected)| *is_selected));
        }
        if groups.is_empty() {
            let what = folder
                .map_or("no session matches".into(), |folder| format!("no session started in {folder} or its project"));
            let damage = catalog.damage.iter().chain(
                catalog
                    .sessions
                    .iter()
                    .filter(|session| session.last_time().is_none())
                    .flat_map(|session| session.indexes())
                    .flat_map(|index| &index.damage),
            );
            damage.take(5).for_each(|damage| terminal::warn(&damage.to_string()));
            return Err(anyhow!("{what}; {}. `respool list` shows them all", where_it_looked(environment, catalog)));
        }
        Ok(Scope { environment, catalog, groups, flags: replay_flags.clone() })
    }

    /// The deepest folder that holds the projects of all selected sessions, canonical.
    pub fn root(&self) -> String {
        let selected = self.groups.iter().flat_map(|group| &group.sessions).filter(|(_, is_selected)| *is_selected);
        let projects = selected.filter_map(|(session, _)| session.folder()).map(|folder| path::canonical("/", folder));
        let common = |root: String, next: String| {
            let mut above = std::iter::once(&*root).chain(path::ancestors(&root));
            above.find(|folder| path::is_within(&next, folder)).unwrap_or("/").to_owned()
        };
        projects.reduce(common).unwrap_or("/".into())
    }

    /// When a tool call began and ended.
    fn call_times(&self, id: &str) -> Option<(Timestamp, Timestamp)> {
        let transcripts: Vec<_> = self
            .groups
            .iter()
            .flat_map(|group| &group.sessions)
            .flat_map(|(session, _)| &session.transcripts)
            .collect();
        transcripts.par_iter().filter_map(|transcript| find_call(&transcript.file, id)).min()
    }

    /// The moment that `--at WHEN` or `--before ID` names.
    pub fn moment(&self, at: Option<&str>, before: Option<&str>) -> Result<Moment> {
        let Some(text) = at.or(before) else { return Ok(Moment::End) };
        if let Some(time) = at.and_then(|text| parse_time(text, Edge::End, self.environment)) {
            return Ok(Moment::Time(time));
        }
        let what = if at.is_some() { "neither a time nor" } else { "not" };
        let (start, end) = self.call_times(text).with_context(|| {
            format!("`{text}` is {what} the id of a tool call in these sessions; `respool log PATH` shows the ids")
        })?;
        Ok(if at.is_some() { Moment::After(text.into(), end) } else { Moment::Before(text.into(), start) })
    }

    /// The moment that `--from WHEN` names.
    pub fn start(&self, text: &str) -> Result<Moment> {
        parse_time(text, Edge::Start, self.environment)
            .map_or_else(|| self.moment(Some(text), None), |time| Ok(Moment::Time(time)))
    }

    /// Replays every group, and gives what `visit` makes of each.
    pub fn replay<T: Send>(&self, visit: impl Fn(&Group, History) -> T + Sync) -> Result<(Vec<T>, Vec<Damage>)> {
        let jail = Jail::new(jail_settings(self.flags.allow_unsandboxed)?);
        let runner: &(dyn Runner + Sync) = if self.flags.no_scripts { &NoScripts } else { &jail };
        let bases = match (self.flags.copy_outside, self.flags.no_scripts) {
            (false, _) => Bases::None,
            (true, true) => Bases::Disk,
            (true, false) => Bases::GitThenDisk,
        };
        let progress = terminal::Progress::new("Replaying", Some(self.groups.iter().map(Group::bytes).sum()));
        let pipeline =
            Pipeline { layout: &self.environment.layout, runner, bases, progress: &|bytes| progress.add(bytes) };
        let (results, mut damage) = pipeline.run(&self.groups, visit);
        damage.extend(self.catalog.damage.iter().cloned());
        Ok((results, damage))
    }
}

pub fn jail_settings(allows_unconfined: bool) -> Result<jail::Settings> {
    Ok(jail::Settings {
        launcher: std::env::current_exe().context("respool cannot find its own program")?,
        launcher_argument: LAUNCHER_ARGUMENT.into(),
        search_path: std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into()),
        allows_unconfined,
        time_limit: jail::TIME_LIMIT,
    })
}

/// The id in `--at` or `--before`, if that is what it holds.
pub fn call_in<'t>(environment: &Environment, at: Option<&'t str>, before: Option<&'t str>) -> Option<&'t str> {
    at.filter(|text| parse_time(text, Edge::End, environment).is_none()).or(before)
}

pub fn report_damage(damage: &[Damage]) {
    const MOST: usize = 5;
    damage.iter().take(MOST).for_each(|damage| terminal::warn(&damage.to_string()));
    if damage.len() > MOST {
        terminal::warn(&format!("and {} more damaged records", damage.len() - MOST));
    }
}
