//! A copy of the config folder that only grows. Its manifest is a stored format: docs/formats.md describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::plan::Content;
use super::transfer::{files_in, hash_of, set_aside};
use super::{Place, Plan, entries};
use crate::archive::{self, Member, Source};
use crate::claude::object::{Held, Object};
use crate::report::count;
use crate::report::folder::sha256;
use crate::report::in_place::real_path;
use crate::transaction::Operation;
use crate::transcript::remaps::Remaps;

pub const MANIFEST: &str = "respool-backup.json";
pub const SNAPSHOT: &str = ".claude.json.snapshot";
const FORMAT: u32 = 1;
/// The most that is taken of one session's scratchpad, smallest files first.
const MAX_SCRATCHPAD_BYTES: u64 = 100 << 20;
const LOGIN_KEYS: [&str; 3] = ["primaryApiKey", "oauthAccount", "customApiKeyResponses"];

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    size: u64,
    sha256: String,
    /// The size and time of the source when it was last looked at.
    seen: (u64, Timestamp),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub home: String,
    pub config_folder: String,
    files: BTreeMap<String, Stored>,
}

impl Manifest {
    pub fn read(backup: &Path) -> Result<Option<Manifest>> {
        let path = backup.join(MANIFEST);
        let read = || {
            let manifest: Manifest = crate::transcript::json::parse_file(&std::fs::read(&path)?)?;
            ensure!(manifest.format == FORMAT, "it has format {}, which needs a newer respool", manifest.format);
            Ok(manifest)
        };
        path.exists().then(|| read().with_context(|| format!("cannot read {}", path.display()))).transpose()
    }

    fn new(place: Place, files: BTreeMap<String, Stored>) -> Manifest {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        Manifest { format: FORMAT, home: text(place.home), config_folder: text(&place.layout.root), files }
    }
}

/// A file to be backed up.
struct Wanted {
    from: PathBuf,
    seen: (u64, Timestamp),
}

fn key(name: &Path) -> String {
    name.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn wanted(from: PathBuf) -> Option<Wanted> {
    let metadata = from.symlink_metadata().ok()?;
    Some(Wanted { seen: (metadata.len(), metadata.modified().ok()?.try_into().ok()?), from })
}

/// A file, or the files in a folder, each with its path in the backup.
fn content_of(name: &Path, from: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let inner = files_in(from)?.into_iter().map(|inner| (name.join(&inner), from.join(inner)));
    Ok(inner.chain(from.is_file().then(|| (name.into(), from.into()))).collect())
}

/// Every file by its path in the backup.
fn gather(place: Place, destination: &Path, plan: &mut Plan) -> Result<BTreeMap<PathBuf, Wanted>> {
    let (root, destination, mut files) = (&place.layout.root, real_path(destination), BTreeMap::new());
    let tops = root
        .read_dir()
        .with_context(|| format!("cannot read {}", root.display()))?
        .flatten()
        .map(|entry| PathBuf::from(entry.file_name()));
    let (mut unknown, mut sources) = (BTreeSet::new(), Vec::new());
    for top in tops.filter(|top| !entries::is_left_out(top) && top != Path::new("projects")) {
        let from = real_path(&root.join(&top));
        unknown.extend((!entries::is_known(&key(&top)) && from != destination).then(|| key(&top)));
        sources.push((top, from));
    }
    let homes = place.layout.projects.read_dir().into_iter().flatten().flatten();
    sources.extend(homes.map(|home| (Path::new("projects").join(home.file_name()), real_path(&home.path()))));
    let real_root = real_path(root);
    let list = |(name, from): &(PathBuf, PathBuf)| {
        let mut all = Vec::new();
        for (name, file) in content_of(name, from)? {
            // People link skills and memory to their dotfiles, and it is the content that they would miss.
            let is_near = name.iter().count() <= 3 && file.is_symlink();
            match is_near
                .then(|| file.canonicalize().ok())
                .flatten()
                .filter(|real| !real.starts_with(&real_root) && !real_root.starts_with(real))
            {
                Some(real) => all.extend(content_of(&name, &real)?),
                None => all.push((name, file)),
            }
        }
        let all = all.into_iter();
        let kept = all.filter(|(name, from)| !entries::is_left_out(name) && !from.starts_with(&destination));
        Ok(kept.filter_map(|(name, from)| Some((name, wanted(from)?))).collect::<Vec<_>>())
    };
    files.extend(sources.par_iter().map(list).collect::<Result<Vec<_>>>()?.into_iter().flatten());
    let sessions: Vec<PathBuf> = files
        .keys()
        .filter(|name| is_session(name))
        .filter_map(|name| Some(name.strip_prefix("projects").ok()?.with_extension("").join("scratchpad")))
        .collect();
    for (top, inside) in place
        .layout
        .temporary
        .iter()
        .filter(|top| !top.starts_with(root))
        .flat_map(|top| sessions.iter().map(move |inside| (top, inside)))
    {
        let folder = top.join(inside);
        let mut found: Vec<_> = files_in(&folder)
            .unwrap_or_default()
            .into_iter()
            .filter_map(|name| Some((wanted(folder.join(&name))?, name)))
            .collect();
        found.sort_by_key(|(file, _)| file.seen.0);
        let (total, mut size) = (found.len(), 0);
        found.retain(|(file, _)| {
            size += file.seen.0;
            size <= MAX_SCRATCHPAD_BYTES
        });
        plan.warnings.extend((found.len() < total).then(|| {
            format!(
                "{} is over 100 MiB, so the backup leaves out its largest {}.",
                folder.display(),
                count(total - found.len(), "file")
            )
        }));
        files.extend(found.into_iter().map(|(file, name)| (Path::new("scratchpads").join(inside).join(name), file)));
    }
    plan.summary.push(format!("Back up {} from {}.", count(sessions.len(), "session"), root.display()));
    plan.summary.extend((!unknown.is_empty()).then(|| {
        format!("Include these entries, which respool does not know: {}.", Vec::from_iter(unknown).join(", "))
    }));
    plan.warnings.push("The backup holds your conversations and any keys in your settings and MCP servers, so keep it private. It holds no login.".into());
    plan.warnings.extend(destination.starts_with(&real_root).then(|| {
        "The backup is inside the config folder, and would be deleted with it. Keep another elsewhere.".into()
    }));
    let desktop = ["Library/Application Support/Claude", ".config/Claude", "AppData/Roaming/Claude"]
        .map(|app| place.home.join(app).join("claude-code-sessions"));
    plan.warnings.extend(
        desktop
            .iter()
            .find(|store| store.exists())
            .map(|store| format!("The desktop app's sidebar ({}) is not covered.", store.display())),
    );
    Ok(files)
}

fn is_session(name: &Path) -> bool {
    name.starts_with("projects")
        && name.iter().count() == 3
        && is_session_name(&name.file_name().unwrap_or_default().to_string_lossy())
}

/// Whether a file in a project's folder is a session's own transcript.
pub fn is_session_name(name: &str) -> bool {
    name.strip_suffix(".jsonl").is_some_and(|stem| !stem.contains('.') && !stem.starts_with("agent-"))
}

/// `.claude.json` without the login.
fn snapshot(place: Place, plan: &mut Plan) -> Result<Option<Object>> {
    let held = Held::read(place.config_file)?;
    let config =
        held.object().inspect_err(|error| plan.warnings.push(format!("{error}. It is not in this backup."))).ok();
    Ok(config
        .filter(|_| !held.bytes.is_empty())
        .map(|config| Object(config.0.into_iter().filter(|(key, _)| !LOGIN_KEYS.contains(&&**key)).collect())))
}

/// What is to be told, and the members of a zip file.
pub fn members(place: Place, target: &Path) -> Result<(Plan, Vec<Member>)> {
    ensure!(
        !target.exists(),
        "{} exists, and may hold sessions that are gone since; give a new name, or a folder",
        target.display()
    );
    let mut plan = Plan::default();
    let files = gather(place, target, &mut plan)?.into_iter();
    let mut members: Vec<Member> =
        files.map(|(name, file)| Member { name: key(&name), source: Source::Disk(file.from) }).collect();
    let own = [
        (SNAPSHOT, snapshot(place, &mut plan)?.map(|config| config.to_bytes())),
        (MANIFEST, Some(serde_json::to_vec(&Manifest::new(place, BTreeMap::new()))?)),
    ];
    members.extend(
        own.into_iter().filter_map(|(name, bytes)| Some(Member { name: name.into(), source: Source::Bytes(bytes?) })),
    );
    Ok((plan, members))
}

/// What is to be done about one file that has changed.
struct Update {
    /// Where the source goes.
    name: PathBuf,
    stored: Stored,
    /// Where the backup's copy goes first, if the source does not continue it.
    displaces_to: Option<PathBuf>,
}

fn update(name: &Path, file: &Wanted, destination: &Path) -> Result<Update> {
    let prefix_hash = |length| {
        File::open(&file.from)
            .and_then(|opened| sha256(opened.take(length)))
            .with_context(|| format!("cannot read {}", file.from.display()))
    };
    let sha256 = if file.from.is_symlink() { hash_of(&file.from)? } else { prefix_hash(file.seen.0)? };
    let (stored, copy) = (Stored { size: file.seen.0, sha256, seen: file.seen }, destination.join(name));
    let is_log = name.extension().is_some_and(|ending| ending == "jsonl")
        && (name.starts_with("projects") || name == Path::new(super::config::HISTORY));
    // The longer copy keeps the name, since that is the one that a restore makes resumable.
    let has_shrunk = is_log && copy.metadata().is_ok_and(|old| old.len() > file.seen.0);
    let name = if has_shrunk { set_aside(name, &prefix_hash(file.seen.0.min(256))?) } else { name.into() };
    let copy = destination.join(&name);
    let old = copy
        .metadata()
        .ok()
        .filter(|_| is_log)
        .map(|old| anyhow::Ok((prefix_hash(old.len())?, hash_of(&copy)?)))
        .transpose()?;
    let displaces_to = old.filter(|(start, old)| start != old).map(|(_, old)| set_aside(&name, &old));
    Ok(Update { name, stored, displaces_to })
}

/// Whether a crash seems to have ruined a file of which the backup has a good copy.
fn is_spoiled(source: &Path, copy: &Path) -> bool {
    let is_sound = |file: &Path| match file.extension().and_then(|ending| ending.to_str()) {
        Some("json") => std::fs::read(file).is_ok_and(|bytes| !bytes.is_empty() && Object::parse(&bytes).is_ok()),
        Some("jsonl") => true,
        _ => file.metadata().is_ok_and(|metadata| metadata.len() > 0),
    };
    copy.is_file() && !is_sound(source) && is_sound(copy)
}

/// A folder is written to only if it is empty, or a backup already.
pub fn check_destination(place: Place, destination: &Path) -> Result<()> {
    let mut inside =
        walkdir::WalkDir::new(destination.join("projects")).min_depth(2).max_depth(2).into_iter().flatten();
    let is_transcript =
        |file: walkdir::DirEntry| is_session_name(&file.file_name().to_string_lossy()) && file.file_name().len() > 36;
    let is_ours = [MANIFEST, SNAPSHOT].iter().any(|name| destination.join(name).exists())
        || !destination.ends_with(".claude") && inside.any(is_transcript);
    let is_clutter = |entry: std::io::Result<std::fs::DirEntry>| {
        entry.is_ok_and(|entry| matches!(entry.file_name().to_str(), Some(".DS_Store" | "lost+found")))
    };
    let is_free = !destination.exists() || destination.read_dir().is_ok_and(|mut entries| entries.all(is_clutter));
    let holds_source = real_path(&place.layout.root).starts_with(real_path(destination));
    ensure!(
        (is_ours || is_free) && !holds_source,
        "{} is neither empty nor a backup; give another folder",
        destination.display()
    );
    Ok(())
}

pub fn plan(place: Place, destination: &Path) -> Result<Plan> {
    check_destination(place, destination)?;
    let (mut plan, held_manifest) = (Plan::default(), Held::read(&destination.join(MANIFEST))?);
    let earlier = Manifest::read(destination).or_else(|error| match error.downcast_ref::<serde_json::Error>() {
        Some(_) => Ok(None).inspect(|_| plan.warnings.push(format!("{error:#}. It is made again."))),
        None => Err(error),
    })?;
    let (files, mut stored) = (gather(place, destination, &mut plan)?, earlier.unwrap_or_default().files);
    let has_changed = |(name, file): &(&PathBuf, &Wanted)| {
        let size = || destination.join(name).symlink_metadata().map(|copy| copy.len()).ok();
        stored.get(&key(name)).is_none_or(|known| known.seen != file.seen || size() != Some(known.size))
    };
    let changed =
        files.par_iter().filter(has_changed).map(|(name, file)| Ok((name, file, update(name, file, destination)?)));
    let (updates, mut diverted) = (changed.collect::<Result<Vec<_>>>()?, BTreeSet::new());
    plan.summary.push(format!("Copy {} that changed, of {}.", count(updates.len(), "file"), files.len()));
    for (name, file, update) in updates {
        if is_spoiled(&file.from, &destination.join(name)) {
            plan.warnings.push(format!(
                "{} is empty or no valid JSON now, so the backup keeps its earlier copy.",
                name.display()
            ));
            continue;
        }
        if update.name != *name || update.displaces_to.is_some() {
            let (how, other) = match &update.displaces_to {
                Some(old) if update.name == *name => ("has been rewritten", old),
                _ => ("has shrunk", &update.name),
            };
            plan.warnings.push(format!(
                "{} {how}. Both versions are kept, the other as {}.",
                name.display(),
                other.display()
            ));
        }
        for (from, to) in update
            .displaces_to
            .iter()
            .flat_map(|old| [(update.name.clone(), old.clone()), (Remaps::path(&update.name), Remaps::path(old))])
        {
            if destination.join(&from).exists() && !destination.join(&to).exists() {
                stored.extend(stored.get(&key(&from)).cloned().map(|known| (key(&to), known)));
                plan.put(destination.join(to), Content::Copy(destination.join(from)));
            }
        }
        if update.name != *name {
            stored.entry(key(name)).and_modify(|known| known.seen = file.seen);
            diverted.insert(Remaps::path(name));
        }
        let to = destination.join(&update.name);
        match file.from.read_link() {
            // It describes the copy that did not get the name.
            _ if diverted.contains(name)
                || to.is_dir()
                || to
                    .ancestors()
                    .skip(1)
                    .take_while(|above| *above != destination)
                    .any(|above| above.is_symlink() || above.is_file()) =>
            {
                continue;
            }
            Ok(target) => plan.add(Operation::Link { path: to, target }, Content::None),
            Err(_) => plan.put(to, Content::Start(file.from.clone(), file.seen.0)),
        }
        stored.insert(key(&update.name), update.stored);
    }
    if let Some(mut config) = snapshot(place, &mut plan)? {
        let held = Held::read(&destination.join(SNAPSHOT))?;
        // A crash can reset the file to a valid and nearly empty one.
        let vanished = held.object().unwrap_or_default().0.into_iter().filter(|(key, _)| !LOGIN_KEYS.contains(&&**key));
        for (key, old) in vanished {
            let (mut members, new) = (Object::parse(old.get().as_bytes()).unwrap_or_default(), config.object(&key));
            match new.filter(|_| key == "projects" || key == "mcpServers") {
                Some(new) => {
                    members.0.extend(new.0);
                    config.set(&key, &members.0);
                }
                None => _ = config.0.entry(key).or_insert(old),
            }
        }
        let bytes = config.to_bytes();
        stored.insert(
            SNAPSHOT.into(),
            Stored { size: bytes.len() as u64, sha256: sha256(&*bytes)?, seen: Default::default() },
        );
        plan.edit(&held, bytes);
    }
    plan.edit(&held_manifest, serde_json::to_vec(&Manifest::new(place, stored))?);
    Ok(plan)
}

/// A zip file's content, which is on the disk for as long as this lives.
pub struct Unpacked {
    folder: tempfile::TempDir,
    /// Of the links that were not made.
    pub warnings: Vec<String>,
}

/// A backup as a folder. A zip file is unpacked under `scratch`.
pub fn open(source: &Path, scratch: &Path) -> Result<(PathBuf, Option<Unpacked>)> {
    ensure!(
        source.exists(),
        "{} does not exist; for a file that a session wrote, use `respool recover`",
        source.display()
    );
    let unpack = || {
        crate::private::create_folders(scratch)?;
        let folder = tempfile::Builder::new().prefix("unpacked-").tempdir_in(scratch)?;
        let links = archive::unpack(source, &folder.path().join("backup"))?.into_iter();
        let warning =
            |(name, target)| format!("{name} is a link to {target}, outside the backup, and is not restored.");
        anyhow::Ok(Unpacked { folder, warnings: links.map(warning).collect() })
    };
    let unpacked = source.is_file().then(unpack).transpose()?;
    let top = unpacked.as_ref().map_or(source.into(), |unpacked| unpacked.folder.path().join("backup"));
    let folders = walkdir::WalkDir::new(&top)
        .max_depth(4)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_dir() || entry.depth() == 0);
    let is_backup = |folder: &Path| {
        (folder.join(MANIFEST).exists() || folder.join("projects").is_dir())
            && !folder.iter().any(|part| part == "__MACOSX")
    };
    let root = [top.join(".claude"), top.clone()]
        .into_iter()
        .chain(folders.map(walkdir::DirEntry::into_path))
        .find(|folder| is_backup(folder));
    Ok((root.with_context(|| format!("{} is no backup: it has no projects folder", source.display()))?, unpacked))
}

/// How many files were checked against their hashes, and the names of those that are missing or differ.
pub fn verify(backup: &Path) -> Result<(usize, Vec<String>)> {
    let manifest = Manifest::read(backup)?
        .with_context(|| format!("{} has no hashes; `respool backup` into it adds them", backup.display()))?;
    let is_damaged = |(name, stored): &(&String, &Stored)| {
        let is_inside = Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        !is_inside || !hash_of(&backup.join(name)).is_ok_and(|hash| hash == stored.sha256)
    };
    Ok((manifest.files.len(), manifest.files.par_iter().filter(is_damaged).map(|(name, _)| name.clone()).collect()))
}
