//! Finds every transcript, and gathers them into sessions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;
use respool_sandbox::{Dialect, Machine, Platform, path};

use super::Layout;
use crate::transcript::{self, Damage, Depth, Index, Source};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Main,
    /// An earlier transcript that the client has set aside.
    SetAside,
    Subagent(Arc<str>),
}

#[derive(Debug)]
pub struct Transcript {
    pub file: Arc<Path>,
    pub role: Role,
    pub index: Index,
}

#[derive(Debug)]
pub struct Session {
    pub id: Arc<str>,
    /// Its folder under `projects/`.
    pub home: PathBuf,
    /// The main one first, if it still exists.
    pub transcripts: Vec<Transcript>,
}

/// All sessions under a projects folder.
#[derive(Debug, Default)]
pub struct Catalog {
    /// Oldest first.
    pub sessions: Vec<Session>,
    /// Folders that could not be read.
    pub damage: Vec<Damage>,
}

/// Whose transcript a file is, going by its place in its project's folder. Without a session, its records must say.
fn classify(relative: &Path) -> Option<(Option<String>, Role)> {
    let name = relative.file_name()?.to_str()?;
    let is_set_aside = name.contains(".jsonl.superseded-") && !name.ends_with(transcript::remaps::ENDING)
        || name.contains(".orphaned-") && name.ends_with(".jsonl");
    let stem = name.split('.').next().filter(|_| is_set_aside || name.ends_with(".jsonl"))?;
    let agent = stem.strip_prefix("agent-").map(|id| Role::Subagent(id.into()));
    let mut folders = relative.parent()?.iter().map(|folder| folder.to_string_lossy());
    match (folders.next(), folders.next()) {
        (None, _) if agent.is_some() => Some((None, agent?)),
        (None, _) if is_set_aside => Some((Some(stem.into()), Role::SetAside)),
        (None, _) => Some((Some(name.strip_suffix(".jsonl")?.into()), Role::Main)),
        (Some(session), Some(inner)) if inner == "subagents" => {
            Some((Some(session.into()), agent.unwrap_or(Role::Subagent(stem.into()))))
        }
        _ => None,
    }
}

impl Catalog {
    /// Scans every transcript in parallel. `progress` is told of each file's size when it is done.
    pub fn scan(projects: &Path, depth: Depth, progress: &(dyn Fn(u64) + Sync)) -> std::io::Result<Catalog> {
        let mut catalog = Catalog::default();
        let mut found = Vec::new();
        let mut homes: Vec<PathBuf> = projects.read_dir()?.filter_map(Result::ok).map(|entry| entry.path()).collect();
        // One project's own folder is taken as well as the folder of all projects.
        if homes.iter().any(|path| path.extension().is_some_and(|extension| extension == "jsonl")) {
            homes.push(projects.into());
        }
        let walked: Vec<Vec<_>> = homes
            .par_iter()
            .filter(|home| home.is_dir())
            .map(|home| {
                let is_entered = |entry: &walkdir::DirEntry| entry.depth() != 2 || entry.file_name() == "subagents";
                walkdir::WalkDir::new(home)
                    .follow_links(true)
                    .into_iter()
                    .filter_entry(is_entered)
                    .map(|entry| (home, entry))
                    .collect()
            })
            .collect();
        for (home, entry) in walked.into_iter().flatten() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    found.extend(
                        entry
                            .path()
                            .strip_prefix(home)
                            .ok()
                            .and_then(classify)
                            .map(|(session, role)| (home, session, role, entry.into_path())),
                    );
                }
                Ok(_) => {}
                Err(error) => catalog.damage.push(Damage {
                    file: error.path().unwrap_or(home).into(),
                    line: 0,
                    cause: format!("it cannot be read: {error}"),
                }),
            }
        }
        let scanned = found.into_par_iter().with_max_len(4).map(|(home, session, role, file)| {
            let index = transcript::scan(&file, depth);
            progress(index.bytes);
            let id = session
                .or(index.session_id.clone())
                .unwrap_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into());
            ((home.as_os_str(), id), Transcript { file: file.into(), role, index })
        });
        let mut scanned: Vec<_> = scanned.collect();
        scanned.par_sort_unstable_by(|(a_key, a), (b_key, b)| {
            (a_key, &a.role, a.file.as_os_str()).cmp(&(b_key, &b.role, b.file.as_os_str()))
        });
        for ((home, id), transcript) in scanned {
            match catalog.sessions.last_mut().filter(|last| *last.id == id && last.home.as_os_str() == home) {
                Some(session) => session.transcripts.push(transcript),
                None => {
                    catalog.sessions.push(Session { id: id.into(), home: home.into(), transcripts: vec![transcript] })
                }
            }
        }
        catalog.sessions.sort_by_cached_key(|session| (session.first_time(), session.last_time()));
        Ok(catalog)
    }
}

impl Session {
    pub fn indexes(&self) -> impl Iterator<Item = &Index> + Clone {
        self.transcripts.iter().map(|transcript| &transcript.index)
    }

    /// Whether its own transcript exists, so that the client can resume it.
    pub fn is_resumable(&self) -> bool {
        self.transcripts
            .first()
            .is_some_and(|transcript| transcript.role == Role::Main && transcript.index.last_time.is_some())
    }

    /// The folder that it started in.
    pub fn first_folder(&self) -> Option<&str> {
        self.indexes().find_map(|index| index.first_folder.as_deref())
    }

    /// The folder that it belongs to now.
    pub fn folder(&self) -> Option<&str> {
        self.indexes().find_map(|index| index.relocated_folder.as_deref().or(index.first_folder.as_deref()))
    }

    /// The name of its folder under `projects/`.
    pub fn slug(&self) -> std::borrow::Cow<'_, str> {
        self.home.file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn title(&self) -> &str {
        self.indexes().find_map(|index| index.title.as_ref()).map_or("", |(_, title)| title)
    }

    pub fn first_time(&self) -> Option<Timestamp> {
        self.indexes().filter_map(|index| index.first_time).min()
    }

    pub fn last_time(&self) -> Option<Timestamp> {
        self.indexes().filter_map(|index| index.last_time).max()
    }

    /// Canonical paths, and whether it may change anything there.
    pub fn places(&self) -> impl Iterator<Item = (&str, bool)> {
        self.indexes().flat_map(|index| &index.footprint.0).map(|(place, writes)| (place.as_str(), *writes))
    }

    /// What a canonical path of its first records is called after its remaps.
    pub fn current_path(&self, path: &str) -> String {
        let moves = self.indexes().take(1).flat_map(|index| index.remaps.moves());
        moves.fold(path.into(), |path, moved| moved.mapping().canonical().path(&path).unwrap_or(path))
    }

    fn machine(&self) -> Machine {
        let folder = self.first_folder().unwrap_or("/");
        let by_paths = match folder {
            _ if path::is_windows(folder) => Platform::Windows,
            _ if ["/Users/", "/private/", "/Volumes/"].iter().any(|top| folder.starts_with(top)) => Platform::MacOs,
            _ => Platform::Linux,
        };
        let platform = self.indexes().find_map(|index| index.platform).unwrap_or(by_paths);
        let named =
            self.indexes().find_map(|index| index.dialect).or((platform == Platform::Windows).then_some(Dialect::Bash));
        let project = path::canonical("/", folder);
        let home = path::home_of(&project)
            .or_else(|| self.places().filter_map(|(place, _)| path::home_of(place)).min())
            .map(String::from);
        let dialect = named.unwrap_or(if platform == Platform::MacOs { Dialect::Zsh } else { Dialect::Bash });
        Machine { dialect, is_dialect_guessed: named.is_none(), platform, home, project: Some(project), branch: None }
    }

    /// One for each of its transcripts.
    pub fn sources(&self, layout: &Layout) -> Vec<Source> {
        let machine = self.machine();
        // An id that was read from a record is not trusted to be a plain name.
        let name = self.id.replace(['/', '\\'], "_").replace("..", "_");
        let source = |transcript: &Transcript| Source {
            file: transcript.file.clone(),
            session: self.id.clone(),
            agent: if let Role::Subagent(id) = &transcript.role { Some(id.clone()) } else { None },
            folder: self.first_folder().unwrap_or("/").into(),
            machine: machine.clone(),
            tool_results: self.home.join(&name).join("tool-results"),
            file_history: layout.root.join("file-history").join(&name),
            remaps: transcript.index.remaps.clone(),
        };
        self.transcripts.iter().map(source).collect()
    }
}
