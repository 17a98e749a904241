//! Finds what puts sessions at risk.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use respool_sandbox::path;

use super::Place;
use crate::claude::object::Held;
use crate::claude::retention::{self, Level};
use crate::claude::{Catalog, Session, surviving_files};
use crate::report::escape::shell_word;
use crate::report::{count, short_id};
use crate::transaction::Journal;

/// Sessions that the sweep takes within this many days are named one by one.
const SOON_DAYS: i64 = 7;

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    /// False for what is only told.
    pub problem: bool,
    pub message: String,
    pub fix: Option<String>,
}

fn problem(check: &'static str, message: String, fix: Option<String>) -> Finding {
    Finding { check, problem: true, message, fix }
}

fn fine(check: &'static str, message: String) -> Finding {
    Finding { check, problem: false, message, fix: None }
}

/// `sandbox` is why scripts cannot be replayed, if they cannot.
pub fn examine(place: Place, catalog: &Catalog, journals: &Path, sandbox: Result<(), String>) -> Vec<Finding> {
    let mut findings = retention(place, catalog);
    findings.extend(projects(catalog));
    findings.extend(
        catalog.sessions.par_iter().flat_map_iter(|session| session_findings(place, session)).collect::<Vec<_>>(),
    );
    findings.extend(catalog.damage.iter().map(|damage| problem("damage", damage.to_string(), None)));
    let interrupted = Journal::list(journals).0.into_iter().filter(|journal| !journal.state.is_final());
    findings.extend(interrupted.map(|journal| {
        problem(
            "journal",
            format!("`{}` was interrupted", journal.description),
            Some(format!("respool rollback {}", journal.id)),
        )
    }));
    findings.push(match sandbox {
        Ok(()) => fine("sandbox", "Python scripts are replayed in the sandbox".into()),
        Err(reason) => problem("sandbox", format!("scripts cannot be replayed: {reason}"), None),
    });
    findings
}

fn retention(place: Place, catalog: &Catalog) -> Vec<Finding> {
    let (root, setup, key) = (&place.layout.root, || Some("respool setup".to_owned()), retention::KEY);
    let unreadable = [root.join("settings.json"), place.config_file.into()]
        .into_iter()
        .filter_map(|file| Held::read(&file).and_then(|held| held.object()).err());
    let mut findings: Vec<Finding> = unreadable.map(|error| problem("settings", format!("{error:#}"), None)).collect();
    let settings = retention::settings(root, catalog.sessions.iter().filter_map(Session::folder));
    let of = |level: Level| {
        settings.iter().filter(|setting| setting.level == level).filter_map(|setting| setting.days.clone().ok()).min()
    };
    let own = of(Level::User).unwrap_or(retention::DEFAULT_DAYS);
    for setting in &settings {
        let (file, is_own) = (setting.file.display(), setting.level == Level::User);
        findings.extend(match &setting.days {
            Err(written) => Some(problem("retention", format!("{file} sets {key} to {written}, which is invalid: it must be a whole number from 1"), setup().filter(|_| is_own))),
            Ok(days) if is_own || *days >= own => None,
            Ok(days) if setting.level == Level::Managed => Some(problem("retention", format!("{file} sets {key} to {days}, which overrides your {own}"), Some("respool setup --backup ~/ClaudeCodeBackups".into()))),
            Ok(days) => Some(problem("retention", format!("{file} sets {key} to {days}, which overrides your {own} whenever Claude Code starts in that project"), None)),
        });
    }
    let days = of(Level::Managed).unwrap_or(own.min(of(Level::Project).unwrap_or(own)));
    let (mut safe, fix) = (
        Vec::new(),
        if days == own && of(Level::Managed).is_none() {
            setup()
        } else {
            Some("respool backup ~/ClaudeCodeBackups".into())
        },
    );
    for session in catalog.sessions.iter().filter(|session| session.is_resumable()) {
        let age = session.transcripts[0]
            .file
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|time| time.elapsed().ok())
            .unwrap_or_default();
        let left = days.min(1 << 40) as i64 - (age.as_secs() / 86_400) as i64;
        let when = if left <= 0 {
            "is overdue, and is deleted at Claude Code's next start".into()
        } else {
            format!("is deleted in {}", count(left as usize, "day"))
        };
        if left > SOON_DAYS {
            safe.push(left);
        } else {
            findings.push(problem(
                "sweep",
                format!("session {} ({}) {when}", short_id(&session.id), session.title()),
                fix.clone(),
            ));
        }
    }
    let first = safe
        .iter()
        .min()
        .map(|left| format!("; {} safe for at least {left} more days", count(safe.len(), "session")))
        .unwrap_or_default();
    findings.push(Finding {
        fix: fix.filter(|_| days < 365),
        ..fine("sweep", format!("sessions are kept for {days} days{first}"))
    });
    findings
}

fn projects(catalog: &Catalog) -> Vec<Finding> {
    let (mut by_folder, mut by_id) = (BTreeMap::<&str, usize>::new(), BTreeMap::<&str, Vec<String>>::new());
    for session in catalog.sessions.iter().filter(|session| session.is_resumable()) {
        session.folder().into_iter().for_each(|folder| *by_folder.entry(folder).or_default() += 1);
        by_id.entry(&session.id).or_default().push(session.slug().into());
    }
    let gone = by_folder.into_iter().filter(|(folder, _)| !Path::new(folder).is_dir()).map(|(folder, sessions)| {
        problem(
            "project",
            format!("{folder} is gone, and has {}", count(sessions, "session")),
            (folder.starts_with('/') || path::is_windows(folder))
                .then(|| format!("respool remap {} NEW_PATH", shell_word(folder))),
        )
    });
    let repeated = by_id.into_iter().filter(|(_, homes)| homes.len() > 1).map(|(id, homes)| {
        problem("duplicate", format!("session {id} is in {}, so `claude --resume` cannot find it by id; remapping one project to the other merges them", homes.join(" and ")), None)
    });
    gone.chain(repeated).collect()
}

fn session_findings(place: Place, session: &Session) -> Vec<Finding> {
    let recover = |flags: &str| Some(format!("respool recover --session {}{flags}", shell_word(&session.id)));
    let damage = session.indexes().flat_map(|index| &index.damage);
    let mut findings: Vec<Finding> = damage.map(|damage| problem("damage", damage.to_string(), None)).collect();
    let main = session.transcripts.first().filter(|_| session.is_resumable());
    if let Some((file, line)) =
        main.and_then(|main| Some((main.file.display(), crate::transcript::first_gap(&main.file).ok()??)))
    {
        findings.push(problem(
            "damage",
            format!("{file}:{line}: its parent record is missing, so a resume may load only what follows"),
            recover(""),
        ));
    }
    let survivors = surviving_files(session, place.layout);
    let at_risk = survivors.iter().filter(|survivor| !survivor.on_disk.starts_with(&place.layout.root)).count();
    findings.extend((at_risk > 0).then(|| {
        problem(
            "scratchpad",
            format!(
                "session {} has {} in its scratchpad, which a restart may delete",
                short_id(&session.id),
                count(at_risk, "file")
            ),
            recover(" --scratchpad-only"),
        )
    }));
    findings
}
