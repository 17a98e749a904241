# shellcheck shell=bash disable=SC2154 # _gs_panes is set just before this.

_gs_prompt() {
    local code=$?
    { printf '1\0%s\0%s\0' "$_gs_name" "$PWD" >|"$_gs_panes/$$.pane"; } 2>/dev/null
    if [[ -t 1 && ${TERM-} != dumb ]]; then printf '\033]0;%s\007' "$_gs_name"; fi
    if ((SECONDS - _gs_saved >= 300)); then
        _gs_saved=$SECONDS
        _gs_save timer
    fi
    return "$code"
}

# The subshell keeps the job out of the user's job table, and the save outlives the window.
_gs_save() {
    (
        trap '' HUP
        _gs_run save --auto "$1" </dev/null >/dev/null 2>&1 &
    )
}

_gs_exit() {
    local code=$?
    _gs_save exit
    return "$code"
}

# Fails if this shell is not interactive, or has the hook already.
_gs_start() {
    [[ $- == *i* && -z ${_gs_name-} ]] || return 1
    _gs_name=${PWD##*/}
    _gs_name=${_gs_name//[[:cntrl:]]/}-$$
    _gs_saved=$SECONDS
}
