//! Finding an OpenClaw install the way that OpenClaw does.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lazy_regex::{regex_is_match, regex_replace_all};

use super::config::Config;
use super::{AGENT_DATABASE, Agent, CONFIG, CronJob, STATE_DATABASE, agents, database, tables};

/// What OpenClaw would see if it were started here.
#[derive(Clone)]
pub struct Surroundings {
    pub home: PathBuf,
    pub variables: BTreeMap<String, String>,
}

impl Surroundings {
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !matches!(*value, "" | "null" | "undefined"))
    }

    pub(super) fn profile(&self) -> Option<&str> {
        self.variable("OPENCLAW_PROFILE").filter(|profile| !profile.eq_ignore_ascii_case("default"))
    }

    /// The absolute path that a setting means, with `~`, `${NAME}` and `..` worked out.
    pub(super) fn path(&self, text: &str) -> PathBuf {
        let text = regex_replace_all!(r"\$\{([A-Z_][A-Z0-9_]*)\}", text.trim(), |whole: &str, name: &str| {
            self.variable(name).unwrap_or(whole).to_owned()
        });
        let path = Path::new(&*text);
        let path = path.strip_prefix("~").map_or(path.into(), |rest| self.home.join(rest));
        plain(&std::path::absolute(&path).unwrap_or(path))
    }
}

/// A path as OpenClaw spells it, which matters since it files cron jobs under one.
fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
        path
    })
}

pub struct Root {
    /// It need not exist.
    pub folder: PathBuf,
    pub(super) config_path: PathBuf,
    pub(super) config: Option<Config>,
    pub(super) surroundings: Surroundings,
}

impl Root {
    /// Finds the root without reading its config, which may be broken. `given` is an absolute path.
    pub fn locate(given: Option<&Path>, mut surroundings: Surroundings) -> Result<Root> {
        let mut named = surroundings.variable("OPENCLAW_STATE_DIR").map(str::to_owned);
        if let Some(text) = surroundings.variable("OPENCLAW_HOME") {
            let folder = surroundings.path(text);
            if is_root(&folder) {
                named = named.or(Some(text.into()));
            } else {
                surroundings.home = folder;
            }
        }
        let [usual, legacy] = [".openclaw", ".clawdbot"].map(|name| surroundings.home.join(name));
        let found = match (named, surroundings.profile()) {
            (Some(text), _) => surroundings.path(&text),
            (None, Some(profile)) => {
                ensure!(regex_is_match!(r"^[A-Za-z0-9_-]+$", profile), "`{profile}` is no name for a profile");
                surroundings.home.join(format!(".openclaw-{profile}"))
            }
            (None, None) if legacy.exists() && !usual.exists() => legacy,
            (None, None) => usual,
        };
        let folder = plain(given.unwrap_or(&found));
        if folder != found {
            // These describe the install that the environment names, and not this one.
            surroundings.variables.retain(|name, _| !name.starts_with("OPENCLAW_"));
        }
        let config_path =
            surroundings.variable("OPENCLAW_CONFIG_PATH").map_or(folder.join(CONFIG), |text| surroundings.path(text));
        Ok(Root { folder, config_path, config: None, surroundings })
    }

    pub fn with_config(self) -> Result<Root> {
        let config = self.config_path.exists().then(|| Config::load(&self.config_path)).transpose()?;
        Ok(Root { config, ..self })
    }

    /// The release that last wrote the config.
    pub fn version(&self) -> Option<&str> {
        self.config.as_ref()?.version()
    }

    /// The agents in the config, and those that only have folders.
    pub fn agents(&self) -> Vec<Agent> {
        agents::discover(self)
    }

    pub fn cron_jobs(&self) -> Result<Vec<CronJob>> {
        let path = self.folder.join(STATE_DATABASE);
        let read = || tables::cron_jobs(&database::open_to_read(&path)?);
        let jobs = if database::is_database(&path) { read() } else { Ok(Vec::new()) };
        jobs.with_context(|| format!("cannot read {}", path.display()))
    }

    pub(super) fn state_schema(&self) -> Option<u32> {
        database::schema_version(&self.folder.join(STATE_DATABASE))
    }

    pub(super) fn agent_schema(&self) -> Option<u32> {
        self.agents().iter().filter_map(|agent| database::schema_version(&agent.folder.join(AGENT_DATABASE))).max()
    }

    /// Where imports keep their restore points.
    pub fn journal_folder(&self) -> PathBuf {
        self.folder.join(".openclaw-migrate/transactions")
    }
}

/// To OpenClaw, `OPENCLAW_HOME` stands in for the home folder. Other tools take it for the root itself.
fn is_root(folder: &Path) -> bool {
    let has_the_name = folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".openclaw"));
    !folder.join(".openclaw").exists()
        && (has_the_name || [CONFIG, STATE_DATABASE, "agents"].iter().any(|name| folder.join(name).exists()))
}
