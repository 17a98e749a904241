
if _gs_start; then
    # A hook that fails would stop those after it. zshexit runs on a hangup too, and leaves traps alone.
    _gs_precmd() { _gs_prompt || :; }
    _gs_zshexit() { ((ZSH_SUBSHELL)) || _gs_exit || :; }
    autoload -Uz add-zsh-hook
    add-zsh-hook precmd _gs_precmd
    add-zsh-hook zshexit _gs_zshexit
    _gs_run offer
fi
