//! How long the client keeps transcripts, and which settings shorten that.

use std::path::{Path, PathBuf};

use super::object::{Held, Object};

pub const KEY: &str = "cleanupPeriodDays";
pub const DEFAULT_DAYS: u64 = 30;
pub const FOREVER: u64 = 999_999;

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    User,
    Project,
    Managed,
}

pub struct Setting {
    pub file: PathBuf,
    pub level: Level,
    /// Or else what is there in place of a whole number from 1.
    pub days: Result<u64, String>,
}

pub fn days_in(settings: &Object) -> Option<Result<u64, String>> {
    let written = settings.0.get(KEY)?.get();
    let days = settings.get::<f64>(KEY).filter(|days| *days >= 1.0 && days.fract() == 0.0);
    Some(days.map(|days| days as u64).ok_or_else(|| written.into()))
}

/// Raises the retention to `days` unless it is that long already.
pub fn secure(settings: &mut Object, days: u64) {
    if !days_in(settings).is_some_and(|held| held.is_ok_and(|held| held >= days)) {
        settings.set(KEY, &days);
    }
}

/// Every file that sets the retention: the user's, those of these projects, and an administrator's.
pub fn settings<'a>(root: &Path, projects: impl IntoIterator<Item = &'a str>) -> Vec<Setting> {
    let managed = match () {
        _ if cfg!(target_os = "macos") => "/Library/Application Support/ClaudeCode/managed-settings.json",
        _ if cfg!(windows) => r"C:\Program Files\ClaudeCode\managed-settings.json",
        _ => "/etc/claude-code/managed-settings.json",
    };
    let mut files = vec![
        (root.join("settings.json"), Level::User),
        (managed.into(), Level::Managed),
        (root.join("remote-settings.json"), Level::Managed),
    ];
    let projects: std::collections::BTreeSet<PathBuf> =
        projects.into_iter().map(|project| Path::new(project).join(".claude")).collect();
    for folder in projects.into_iter().filter(|folder| folder != root && folder.is_absolute()) {
        files.extend(["settings.json", "settings.local.json"].map(|name| (folder.join(name), Level::Project)));
    }
    let setting = |(file, level): (PathBuf, Level)| {
        Some(Setting { days: days_in(&Held::read(&file).ok()?.object().ok()?)?, file, level })
    };
    files.into_iter().filter(|(file, _)| file.is_file()).filter_map(setting).collect()
}
