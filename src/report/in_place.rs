//! Putting recovered files back where they were.

use std::path::{Path, PathBuf};

use anyhow::Result;
use respool_sandbox::path;

use super::recovery::{Content, Item, OnDisk, Request};
use crate::private;
use crate::replay::Status;
use crate::transaction::{Attributes, Operation, Store};
use crate::transcript::scratchpad_of;

#[derive(Clone, Copy, PartialEq)]
pub enum Plan {
    Create,
    Replace,
    Leave(&'static str),
}

/// The path with every link in its existing part followed.
pub fn real_path(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|above| Some((above, above.canonicalize().ok()?)));
    existing
        .and_then(|(above, real)| Some(real.join(path.strip_prefix(above).ok()?).components().collect()))
        .unwrap_or(path.into())
}

/// What to do with an item. `projects` are the folders that the selected sessions started in.
pub fn plan(item: &Item, request: &Request, projects: &[String]) -> Plan {
    let target = Path::new(&item.entry.path);
    let is_named = request.paths.iter().any(|named| named.is_exactly(&item.path));
    let is_in_named_folder = request.paths.iter().any(|named| path::is_within(&item.path, &named.full));
    // A transcript says where it ran, so a home folder or the root is not taken for a project on its word.
    let is_project = |folder: &&str| {
        path::home_of(folder) != Some(folder)
            && folder.matches('/').count() > usize::from(matches!(*folder, "/" | "/home" | "/Users" | "/etc" | "/usr"))
    };
    let own_scratchpad = scratchpad_of(&item.path).map(|(root, _)| root);
    let holds = |folder: &str| {
        path::is_within(&item.path, folder) && real_path(target).starts_with(real_path(Path::new(folder)))
    };
    let is_inside = projects.iter().map(String::as_str).filter(is_project).chain(own_scratchpad).any(holds)
        && !item.path.contains("/.git/");
    match () {
        _ if item.entry.on_disk == OnDisk::Same => Plan::Leave("already as recovered"),
        _ if matches!(item.content, Content::None) => {
            Plan::Leave(if item.entry.status == Status::Lost { "lost" } else { "a link" })
        }
        _ if !target.is_absolute() || path::is_windows(&item.entry.path) != cfg!(windows) => {
            Plan::Leave("from another system")
        }
        _ if target.is_symlink() || target.is_dir() || target.ancestors().skip(1).any(Path::is_file) => {
            Plan::Leave("something else is there now")
        }
        _ if item.entry.status == Status::Partial && !is_named => Plan::Leave("only a draft; name it to put it back"),
        _ if item.entry.deleted && !is_named && !is_in_named_folder => {
            Plan::Leave("deleted by the session; name it, or use --undo")
        }
        _ if !is_inside && !is_named => Plan::Leave("outside the project; name it to put it back"),
        _ if item.entry.on_disk == OnDisk::Missing => Plan::Create,
        _ => Plan::Replace,
    }
}

/// Writes the items as one transaction, and gives its id.
pub fn put_back(store: &Store, items: &[&Item]) -> Result<String> {
    let operations = items.iter().map(|item| Operation::Put { path: PathBuf::from(&item.entry.path) }).collect();
    let transaction = store.begin(&format!("recover --in-place: {}", super::count(items.len(), "file")), operations)?;
    for (index, item) in items.iter().enumerate() {
        let is_new_program = item.executable && item.entry.on_disk == OnDisk::Missing;
        let attributes = Attributes { mode: is_new_program.then_some(private::PROGRAM), modified: None };
        match &item.content {
            Content::File(source) => transaction.stage(index, attributes, |file| {
                Ok(std::io::copy(&mut std::fs::File::open(source)?, file).map(drop)?)
            })?,
            Content::Bytes(bytes) => transaction.stage_bytes(index, attributes, bytes)?,
            Content::None => {}
        }
    }
    transaction.commit()
}
