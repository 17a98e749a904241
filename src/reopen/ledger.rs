//! The durable record of which sessions run and with which flags, and so of what a crash took.
//!
//! The client's pid files hold no flags, and the next client to start deletes those that a crash left. So what they
//! say is copied here before anything is launched.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::host::{boot_time, modified, now};
use super::shelf::Shelf;
use super::stored::{self, Format};
use super::{Host, Reason, Wanted};
use crate::claude::{Live, ancestors_of, is_session_id, live_sessions, pid_files, slug};
use crate::transcript::Ending;

/// A crash that nobody has come back to for this long no longer decides what `rescue` opens.
const CRASH_MEMORY_SECONDS: u64 = 7 * 24 * 3600;
/// Windows that close this close together were closed by one event, and not one by one by the user.
const HANGUP_SPREAD_SECONDS: u64 = 120;
/// A client may touch its transcript as it starts, just after writing its pid file.
const START_SECONDS: u64 = 60;
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Ledger {
    format: Format,
    running: Vec<Running>,
    crashed: Vec<Crashed>,
    /// The pid and time of each left-over pid file that has been counted.
    counted: Vec<(u32, u64)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Session {
    id: String,
    folder: Option<String>,
    flags: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Running {
    pid: u32,
    birth: u64,
    /// When it was first seen, or last ran the hook.
    since: u64,
    /// The length of its transcript then.
    transcript_bytes: Option<u64>,
    session: Session,
    /// The hook outranks the pid file and the command line, which can keep an old id after `/clear`.
    is_from_hook: bool,
    /// From the SessionEnd hook: whether the user ended it.
    was_quit: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Crashed {
    session: Session,
    noticed: u64,
    /// When its terminal closed, if that is how it ended.
    hung_up: Option<u64>,
    is_reopened: bool,
}

/// What the client hands a SessionStart or SessionEnd hook.
#[derive(Deserialize)]
pub struct HookInput {
    session_id: String,
    hook_event_name: Option<String>,
    reason: Option<String>,
    agent_id: Option<String>,
}

/// How things stand.
pub struct Survey {
    pub live: Vec<Live>,
    /// What was open at the last crash.
    pub crashed: Vec<Wanted>,
    /// Why the ledger could not be used. The rest holds without it.
    pub problem: Option<anyhow::Error>,
}

fn file(host: &Host) -> PathBuf {
    let root = host.layout.root.canonicalize().unwrap_or(host.layout.root.clone());
    host.state_folder.join("open-sessions").join(slug(&root.to_string_lossy()) + ".json")
}

/// Looks, and writes nothing.
pub fn survey(host: &Host) -> Survey {
    let (mut ledger, problem) = match stored::read::<Ledger>(&file(host)) {
        Ok(ledger) => (ledger.unwrap_or_default(), None),
        Err(problem) => (Ledger::default(), Some(problem)),
    };
    Survey { problem, ..ledger.update(host) }
}

/// Looks, and keeps what it has seen.
pub fn record(host: &Host) -> Survey {
    change(host, |_, _| {}).unwrap_or_else(|problem| Survey { problem: Some(problem), ..survey(host) })
}

/// Takes note of a hook that the client above process `hook` has run.
pub fn track(host: &Host, input: &HookInput, hook: u32) -> Result<()> {
    if input.agent_id.is_some() || !is_session_id(&input.session_id) {
        return Ok(());
    }
    let (above, shelf) = (ancestors_of(hook), Shelf::read(&host.layout));
    let note = |ledger: &mut Ledger, live: &[Live]| {
        let client = above.iter().find_map(|pid| live.iter().find(|live| live.pid == *pid));
        let Some(client) = client.filter(|client| client.is_interactive) else { return };
        let is_end = input.hook_event_name.as_deref() == Some("SessionEnd");
        let was_quit = is_end.then(|| input.reason.as_deref().is_some_and(|reason| reason != "other"));
        ledger.running.retain(|entry| entry.pid != client.pid);
        ledger.running.push(Running {
            is_from_hook: true,
            was_quit,
            ..Running::new(client, &input.session_id, &shelf)
        });
    };
    change(host, note).map(drop)
}

fn change(host: &Host, edit: impl FnOnce(&mut Ledger, &[Live])) -> Result<Survey> {
    let file = file(host);
    let _lock = stored::lock(&file.with_extension("lock"), LOCK_PATIENCE)?;
    let before: Ledger = stored::read(&file)?.unwrap_or_default();
    let mut ledger = before.clone();
    let survey = ledger.update(host);
    edit(&mut ledger, &survey.live);
    if ledger != before {
        stored::write(&file, &ledger)?;
    }
    Ok(survey)
}

impl Running {
    fn new(live: &Live, id: &str, shelf: &Shelf) -> Running {
        let session = Session { id: id.into(), folder: live.folder.clone(), flags: live.flags.clone() };
        Running {
            pid: live.pid,
            birth: live.birth,
            since: now(),
            transcript_bytes: shelf.bytes(id),
            session,
            is_from_hook: false,
            was_quit: None,
        }
    }

    fn is(&self, live: &Live) -> bool {
        (self.pid, self.birth) == (live.pid, live.birth)
    }

    /// For a client that is gone, and its pid file too.
    fn was_cut_off(&self, shelf: &Shelf) -> bool {
        let Some(glance) = shelf.glance(&self.session.id) else { return false };
        let by_transcript = match glance.ending {
            Ending::Cut => true,
            // If this run has written nothing, that was an earlier run's exit.
            Ending::Clean => shelf.bytes(&self.session.id) == self.transcript_bytes,
            Ending::Unknown => self.since < boot_time(),
        };
        self.was_quit.map_or(by_transcript, |was_quit| !was_quit)
    }
}

impl Ledger {
    fn update(&mut self, host: &Host) -> Survey {
        let shelf = Shelf::read(&host.layout);
        let mut live = live_sessions(&host.layout);
        let (running, gone): (Vec<_>, Vec<_>) =
            self.running.drain(..).partition(|entry| live.iter().any(|live| entry.is(live)));
        for live in live.iter_mut().filter(|live| live.is_interactive) {
            let known = running.iter().find(|entry| entry.is(live));
            let known = known.filter(|entry| entry.is_from_hook || Some(&entry.session.id) == live.session.as_ref());
            let entry = known.cloned().or_else(|| Some(Running::new(live, live.session.as_ref()?, &shelf)));
            live.session = entry.as_ref().map(|entry| entry.session.id.clone());
            self.running.extend(entry);
        }

        let is_open = |id: &str| live.iter().any(|live| live.session.as_deref() == Some(id));
        let mut lost = self.losses(host, &live, gone, &shelf);
        lost.retain(|entry| !is_open(&entry.session.id));
        if !lost.is_empty() {
            self.crashed.retain(|entry| !entry.is_reopened);
        }
        for loss in lost {
            self.crashed.retain(|entry| entry.session.id != loss.session.id);
            self.crashed.push(loss);
        }
        let last_hangup = self.crashed.iter().filter_map(|entry| entry.hung_up).max().unwrap_or_default();
        self.crashed.retain(|entry| entry.hung_up.is_none_or(|time| last_hangup - time <= HANGUP_SPREAD_SECONDS));
        for entry in self.crashed.iter_mut().filter(|entry| !entry.is_reopened) {
            let last = || shelf.glance(&entry.session.id)?.last_time;
            let went_on = || last().is_some_and(|last| last.as_second() > entry.noticed.cast_signed());
            entry.is_reopened = is_open(&entry.session.id) || went_on();
        }
        // The list outlives its rescue while any of it is open, so that a second run chooses the same and opens nothing.
        let is_pending = |entry: &Crashed| !entry.is_reopened && shelf.0.contains_key(&entry.session.id);
        self.crashed.retain(|entry| now().saturating_sub(entry.noticed) < CRASH_MEMORY_SECONDS);
        if !self.crashed.iter().any(|entry| is_open(&entry.session.id) || is_pending(entry)) {
            self.crashed.clear();
        }

        let wanted = |Crashed { session, .. }: &Crashed| Wanted {
            folder: session.folder.clone(),
            flags: session.flags.clone(),
            ..Wanted::session(&session.id, Reason::WasOpen)
        };
        Survey { crashed: self.crashed.iter().map(wanted).collect(), live, problem: None }
    }

    /// The sessions that have been cut off since the last look.
    fn losses(&mut self, host: &Host, live: &[Live], mut gone: Vec<Running>, shelf: &Shelf) -> Vec<Crashed> {
        let mut left = pid_files(&host.layout);
        left.retain(|file| file.is_interactive && !live.iter().any(|live| live.pid == file.pid));
        left.sort_by_key(|file| (file.written, file.pid));
        let counted = std::mem::replace(&mut self.counted, left.iter().map(|file| (file.pid, file.written)).collect());
        let mut lost = Vec::new();
        for file in left.into_iter().filter(|file| !counted.contains(&(file.pid, file.written))) {
            let tracked = gone.extract_if(.., |entry| entry.pid == file.pid).last();
            let flags = tracked.as_ref().map(|entry| entry.session.flags.clone()).unwrap_or_default();
            let by_hook = tracked.filter(|entry| entry.is_from_hook).map(|entry| entry.session);
            let session = by_hook.or(file.session.map(|id| Session { id, folder: file.folder, flags }));
            // A pid file can outlast a later run of its session that ended well.
            let ended_later = |id: &str| {
                shelf.0.get(id).and_then(|path| modified(path)) > Some(file.written.saturating_add(START_SECONDS))
                    && shelf.glance(id).is_some_and(|glance| glance.ending == Ending::Clean)
            };
            lost.extend(session.filter(|session| !ended_later(&session.id)));
        }
        gone.retain(|entry| entry.was_cut_off(shelf));
        let gone = gone.into_iter().map(|entry| (entry.session, entry.was_quit.map(|_| entry.since)));
        let lost = lost.into_iter().map(|session| (session, None)).chain(gone);
        lost.map(|(session, hung_up)| Crashed { session, noticed: now(), hung_up, is_reopened: false }).collect()
    }
}
