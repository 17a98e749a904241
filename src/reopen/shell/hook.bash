# shellcheck shell=bash

# Takes the words that `trap -p` prints. The user's own trap runs after ours, and sees the same status.
_gs_chain_exit() {
    # shellcheck disable=SC2064 # The old trap's text is wanted now.
    trap "_gs_exit && :"$'\n'"${3-}" EXIT
}

if _gs_start; then
    # shellcheck disable=SC2128,SC2178 # Where this is an array, its first element is meant.
    PROMPT_COMMAND="_gs_prompt${PROMPT_COMMAND:+$'\n'$PROMPT_COMMAND}"
    # bash runs the EXIT trap on a hangup too.
    eval "_gs_chain_exit $(trap -p EXIT)"
    _gs_run offer
fi
