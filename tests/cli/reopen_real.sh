#!/bin/bash
# Runs inside with-client's jail, which has its own processes, /tmp and home folder.
set -euo pipefail
export PATH=$HOME/.local/bin:$PATH SHELL=/bin/bash TMUX=/tmp/socket,0,0
project="$HOME/it's \$x"

screens() { for pane in $(tmux list-panes -a -F '#{pane_id}'); do tmux capture-pane -p -t "$pane" | grep .; done; }
fail() {
    { echo "it never happened that $1"; respool sessions status; screens; } >&2
    exit 1
}
eventually() {
    for _ in $(seq 300); do "${@:2}" && return; sleep 0.2; done
    fail "$1"
}
shows() { tmux capture-pane -p -t "$1" | grep -F -- "$2" >/dev/null; }
# resurrect runs each hook with eval.
hook() { eval "$(tmux show-option -gqv "@resurrect-hook-$1")"; }
start_server() {
    tmux -f /dev/null new-session -d -s work -x 150 -y 60 bash
    tmux split-window -d bash
    sh respool.tmux
}
# One line for each running client, from its own pid file: its pane, session, folder and model.
clients() {
    python3 - <<'PYTHON'
import glob, json, os
rows = []
for file in glob.glob(".claude/sessions/*.json"):
    try:
        client = json.load(open(file))
        words = open(f"/proc/{client['pid']}/cmdline").read().split("\0")
        rows.append((client["tmux"].split("%")[1], client["sessionId"], client["cwd"], words[words.index("--model") + 1]))
    except (OSError, ValueError, KeyError):
        pass
for row in sorted(rows):
    print(*row, sep="\t")
PYTHON
}
pids() { basename -s .json .claude/sessions/*.json | while read -r pid; do is_gone "$pid" || echo "$pid"; done; }
are_back() { [ "$(clients)" = "$before" ] && shows work:0.0 apples && shows work:0.1 pears; }
are_rescued() { [ "$(clients | cut -f2- | sort)" = "$(cut -f2- <<<"$before" | sort)" ]; }
is_gone() { ! kill -0 "$1" 2>/dev/null; }
crash() {
    local server
    server=$(tmux display-message -p '#{pid}')
    for pid in $(pids) "$server"; do
        kill -KILL "$pid"
        eventually "$pid ends" is_gone "$pid"
    done
}

mkdir "$project"
respool sessions trust "$project"
track='[{"hooks": [{"type": "command", "command": "respool sessions track"}]}]'
echo "{\"hooks\": {\"SessionStart\": $track}}" >.claude/settings.json
start_server
tmux send-keys -t work:0.0 "cd ${project@Q}; claude --model 'm[1m]' apples" Enter
eventually "the first answers" shows work:0.0 Done.
tmux send-keys -t work:0.1 "cd ${project@Q}; claude --model other pears" Enter
eventually "the second answers" shows work:0.1 Done.
before=$(clients)
[ "$(wc -l <<<"$before")" = 2 ] || fail "two clients run"

hook post-save-all
crash
start_server
hook post-save-all
hook post-restore-all
eventually "restore brings each back to its pane" are_back

old=$(pids)
tmux send-keys -t work:0.0 -l $'quinces on\ntwo quince lines'
eventually "the draft shows" shows work:0.0 "two quince lines"
# With this timeout, only a graceful exit ends in time.
tmux set-option -g @resurrect-claude-restart-timeout 1000
timeout 100 respool tmux restart || fail "restart succeeds"
for pid in $old; do is_gone "$pid" || fail "restart ends $pid"; done
eventually "restart brings each back to its pane" are_back
! grep -q quince requests.jsonl || fail "the draft stays unsent"

crash
start_server
# The client may sweep these away at its next start, so the hook's record has to do.
rm .claude/sessions/*.json
echo "{\"hooks\": {\"SessionStart\": $track, \"SessionEnd\": $track}}" >.claude/settings.json
# A newer session that exits cleanly is not to come back.
tmux send-keys -t work:0.0 "cd ${project@Q}; claude plums; echo ended-\$?" Enter
eventually "the third answers" shows work:0.0 Done.
tmux send-keys -t work:0.0 -l /exit
eventually "the command shows" shows work:0.0 /exit
tmux send-keys -t work:0.0 Enter
eventually "the third exits" shows work:0.0 ended-0
respool rescue | grep 'Opened 2 windows in tmux' || fail "rescue opens two windows"
eventually "rescue brings both back" are_rescued
respool rescue | grep 'Opened nothing' || fail "a second rescue opens nothing"

# A closed terminal hangs up on its clients, which then exit as tidily as if the user had asked.
old="$(pids) $(tmux display-message -p '#{pid}')"
tmux kill-server
for pid in $old; do eventually "$pid ends" is_gone "$pid"; done
start_server
respool rescue | grep 'Opened 2 windows in tmux' || fail "rescue opens two windows after a hangup"
eventually "rescue brings both back after a hangup" are_rescued
tmux kill-server
echo "the story ended well"
