//! What deserves a look.

use std::collections::BTreeMap;

use jiff::Timestamp;
use respool_sandbox::path;
use serde::Serialize;

use super::Part;
use crate::replay::{Cause, NoteKind};
use crate::report::sensitive::Sensitive;
use crate::transcript::scratchpad_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Concern {
    Credentials,
    StartUp,
    Hooks,
    Ci,
    OutsideProject,
    Destructive,
    UnknownEffect,
    SomebodyElse,
}

impl Concern {
    pub fn heading(self) -> &'static str {
        match self {
            Concern::Credentials => "Changed credentials",
            Concern::StartUp => "Changed start-up files",
            Concern::Hooks => "Changed hooks or agent settings",
            Concern::Ci => "Changed CI",
            Concern::OutsideProject => "Wrote outside the project and scratchpad",
            Concern::Destructive => "Destructive commands",
            Concern::UnknownEffect => "Commands whose effect is unknown",
            Concern::SomebodyElse => "Changed by somebody else",
        }
    }

    /// What the paths of such a finding are.
    pub fn relation(self) -> &'static str {
        match self {
            Concern::Destructive => "destroyed",
            Concern::UnknownEffect => "may have changed",
            Concern::SomebodyElse => "found changed",
            _ => "changed",
        }
    }
}

#[derive(Serialize)]
pub struct Finding {
    pub concern: Concern,
    pub step: String,
    pub time: Timestamp,
    pub subagent: Option<String>,
    /// The tool or command.
    pub action: String,
    /// Those that are on record. A command may have reached more.
    pub paths: Vec<String>,
}

/// The commands and the paths of one finding.
type Subjects<'a> = (Vec<&'a str>, Vec<&'a str>);

impl Part<'_> {
    pub(super) fn findings(&self) -> Vec<Finding> {
        let history = self.history;
        let is_own = |step: usize| history.steps[step].origin.session == self.session.id;
        let mut found: BTreeMap<(Concern, usize), Subjects> = BTreeMap::new();
        for note in history.notes.iter().filter(|note| is_own(note.step)) {
            let concern = match note.kind {
                NoteKind::Destructive => Concern::Destructive,
                NoteKind::Skipped => Concern::UnknownEffect,
                NoteKind::Harmless | NoteKind::Corrected => continue,
            };
            found.entry((concern, note.step)).or_default().0.push(&note.subject);
        }
        for destroyed in history.destroyed.iter().filter(|destroyed| is_own(destroyed.step)) {
            found.entry((Concern::Destructive, destroyed.step)).or_default().1.push(&destroyed.path);
        }
        for (file, indexes) in &self.versions {
            let is_inside =
                path::is_within(file, &self.project) && self.project != "/" || scratchpad_of(file).is_some();
            let sensitive = Sensitive::of(file).map(|kind| match kind {
                Sensitive::Credentials => Concern::Credentials,
                Sensitive::StartUp => Concern::StartUp,
                Sensitive::Hooks => Concern::Hooks,
                Sensitive::Ci => Concern::Ci,
            });
            let versions = &history.files[*file].versions;
            for (index, version) in indexes.iter().map(|index| (*index, &versions[*index])) {
                let concerns = match version.cause {
                    // It may as well be the work of the command that is listed for it already.
                    Cause::Outside if versions[..index].last().is_some_and(|last| last.cause == Cause::Doubted) => {
                        continue;
                    }
                    Cause::Outside => [Some(Concern::SomebodyElse), None],
                    Cause::Doubted => [Some(Concern::UnknownEffect), None],
                    _ => [sensitive, (!is_inside).then_some(Concern::OutsideProject)],
                };
                concerns
                    .into_iter()
                    .flatten()
                    .for_each(|concern| found.entry((concern, version.step)).or_default().1.push(file));
            }
        }
        let finding = |((concern, step), (mut commands, mut paths)): ((Concern, usize), Subjects)| {
            let step = &history.steps[step];
            commands.dedup();
            paths.dedup();
            // A part of a long call says more than its first line, unless the part was cut short.
            let action = match commands[..] {
                [only] if !only.ends_with('…') && self.mask.command(&step.subject).contains(only) => only.into(),
                _ => self.summary(step),
            };
            let (origin, paths) = (&step.origin, paths.into_iter().map(|file| self.path(file)).collect());
            Finding {
                concern,
                step: origin.id.clone(),
                time: origin.time,
                subagent: origin.agent.as_deref().map(String::from),
                action,
                paths,
            }
        };
        found.into_iter().map(finding).collect()
    }
}
