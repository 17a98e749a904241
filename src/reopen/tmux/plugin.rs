//! What loading the plugin does: it binds two keys and joins two of resurrect's hooks.

use anyhow::Result;

use super::{Options, Server, unformatted};

/// Holds the command that the hooks were given, so that a reload finds it even if the program has moved.
const HOOKED: &str = "@resurrect-claude-hooked-command";

/// `respool` is the start of a command line, quoted already.
pub fn install(server: &Server, options: &Options, respool: &str) -> Result<()> {
    let before = server.option(HOOKED)?.unwrap_or(respool.into());
    for (hook, verb) in [("@resurrect-hook-post-save-all", "save"), ("@resurrect-hook-post-restore-all", "restore")] {
        let command = |respool: &str| format!("{respool} tmux {verb} --quiet");
        let chained = match server.option(hook)? {
            Some(held) if held.contains(&command(&before)) => held.replace(&command(&before), &command(respool)),
            // Ours goes first, since theirs may end in `;`, `&` or a comment.
            Some(held) => format!("{} ; {held}", command(respool)),
            None => command(respool),
        };
        server.run(&["set-option", "-g", hook, &chained])?;
    }
    server.run(&["set-option", "-g", HOOKED, respool])?;
    for (key, flag) in [(&options.restart_key, ""), (&options.reload_key, " --source-rc")] {
        // tmux would cover the pane with a failure's exit status, and the status line has told of it already.
        let command = unformatted(&format!("{respool} tmux restart --quiet{flag} || true"));
        server.run(&["bind-key", "--", key, "run-shell", "-b", &command])?;
    }
    Ok(())
}

pub fn is_installed(server: &Server) -> bool {
    server.option(HOOKED).is_ok_and(|command| command.is_some())
}
