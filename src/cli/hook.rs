//! `respool hook`. Nothing here may exit with 2 or print a decision by accident.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::environment::{Environment, absolute, start_threads};
use crate::migrate::{backup, guard};
use crate::transaction::Journal;

/// Past this, whether the input is slow or the command is, the call goes ahead.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn run(environment: &Environment, words: &[String]) -> Result<()> {
    match words {
        [verb] if verb == "guard" => run_guard(),
        [verb, folder] if verb == "backup" => {
            start_threads();
            let store = Environment::open_store(&environment.journal_folder())?;
            let plan = backup::plan(environment.place(), &absolute(folder.as_ref(), &environment.home)?)?;
            // Undo copies of every turn would fill the disk.
            let id = plan.apply(&store, "backup after a turn", &|_| {})?;
            store.prune(&Journal::find(&environment.journal_folder(), &id)?)
        }
        _ => bail!("the hooks are `guard` and `backup DIR`; `respool setup` installs them"),
    }
}

fn run_guard() -> Result<()> {
    let (sender, verdict) = std::sync::mpsc::channel();
    std::thread::Builder::new().stack_size(respool_sandbox::STACK_BYTES).spawn(move || {
        // One value is read, since the client may keep the pipe open.
        let input = Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(std::io::stdin().lock()));
        sender.send(input.ok().and_then(|input| guard::endangered(input.get())))
    })?;
    if let Ok(Some(file)) = verdict.recv_timeout(PATIENCE) {
        let reason = format!(
            "{file} is code, and the scratchpad is deleted when the machine restarts. Write it in the project instead, where git can keep it."
        );
        let decision = serde_json::json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
        writeln!(std::io::stdout(), "{}", serde_json::json!({"hookSpecificOutput": decision}))?;
    }
    Ok(())
}
