#!/bin/sh
# The entry point for TPM. TPM builds nothing, so respool has to be installed already.

here=$(dirname "$0")
for respool in "$(tmux show-option -gqv @resurrect-claude-program)" "$(command -v respool)" \
    "$HOME/.cargo/bin/respool" "$HOME/.local/bin/respool" "$here/target/release/respool"; do
    if [ -f "$respool" ] && [ -x "$respool" ]; then
        exec "$respool" tmux install --quiet
    fi
done
tmux display-message "respool is not installed; install it, or set @resurrect-claude-program to its path"
exit 1
