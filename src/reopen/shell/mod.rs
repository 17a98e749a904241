//! The code that `respool sessions shell-init` prints. At a prompt it runs only builtins.

use std::path::Path;

use crate::report::escape::shell_word;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

const ALIASES: [(&str, &str); 5] =
    [("csr", ""), ("ccrestore", " launch"), ("ccsave", " save"), ("ccstatus", " status"), ("ccplan", " new-plan")];

/// `respool` is the start of a command line, quoted already.
pub fn init(shell: Shell, respool: &str, panes: &Path) -> String {
    let panes = panes.to_string_lossy();
    let panes = shell_word(&panes);
    let posix =
        || format!("_gs_panes={panes}\n_gs_run() {{ {respool} sessions \"$@\"; }}\n{}", include_str!("common.sh"));
    let code = match shell {
        Shell::Bash => posix() + include_str!("hook.bash"),
        Shell::Zsh => posix() + include_str!("hook.zsh"),
        Shell::Fish => format!("set -g _gs_panes {panes}\nset -g _gs_command {respool}\n{}", include_str!("hook.fish")),
    };
    let alias = |(name, verb)| format!("alias {name}={}\n", shell_word(&format!("{respool} sessions{verb}")));
    code + &ALIASES.map(alias).concat()
}
