#!/usr/bin/env python3
"""Time respool's commands as whole processes, each beside its peer.

    peers.py RESPOOL CORPUS_HOME [--runs N] [--only TEXT]

CORPUS_HOME holds .claude and .claude.json, with its projects under /home/dev/code. It is only read.
A peer that is not installed is left out.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ALL = "--since 2000-01-01"
COPY = 'cp -a "$HOME" "$W/home"'
COUNT = 'rg -c tool_use "$HOME/.claude/projects"'
# The usual recipe: for each project a new folder name, and for each transcript its folder and a copy through sed.
SED_LOOP = """
cd "$HOME/.claude/projects"
for project in -home-dev-code-*; do
    renamed=$W/$(echo "$project" | sed s/^-home-dev-code-/-home-dev-work-/)
    mkdir -p "$renamed"
    find "./$project" -type f -name '*.jsonl' | while read -r file; do
        copy=$renamed/${file#./"$project"/}
        mkdir -p "$(dirname "$copy")"
        sed 's|/home/dev/code/|/home/dev/work/|g' "$file" > "$copy"
    done
done
"""
# The file that one project changed last, and the session that did it.
PICK = """
"$R" recover --project code/p100 --allow-tmp --out "$W/pick"
last='.files | map(select(.sha256)) | max_by(.changed_at)'
jq -r "$last | .path" "$W/pick/manifest.json" > "$W/file"
jq -r "$last | .session" "$W/pick/manifest.json" > "$W/session"
"""
RSYNC = 'rsync -a "$HOME/.claude/" "$W/b"; sync'
# In a virtual machine, memory that has long been free costs a fault on the host. Every job starts with some just freed.
WARM = 'head -c 1G /dev/zero > "$W/warm"; rm "$W/warm"'
# A name, what is done beforehand, and the command.
JOBS = [
    ("recover", "", f'"$R" recover {ALL} --allow-tmp --out "$W/out"'),
    ("recover --no-scripts", "", f'"$R" recover {ALL} --allow-tmp --out "$W/out" --no-scripts'),
    ("recover: claude-file-recovery", "", 'claude-file-recovery extract-files -o "$W/out"'),
    ("list", "", '"$R" list'),
    ("list: csift", "", "csift list"),
    ("recover --project", "", '"$R" recover --project code/p100 --allow-tmp --out "$W/out"'),
    ("recover --session", PICK, '"$R" recover --session "$(< "$W/session")" --allow-tmp --out "$W/out"'),
    *((verb, PICK, f'"$R" {verb} "$(< "$W/file")"') for verb in ("log", "show", "blame")),
    ("list: rg -c", "", COUNT),
    ("audit", "", f'"$R" audit {ALL}'),
    ("audit: csift", "", "csift files"),
    ("rescue --dry-run", "", '"$R" rescue --dry-run'),
    ("remap", COPY, 'HOME="$W/home" "$R" remap /home/dev/code /home/dev/work'),
    ("remap: sed loop", "", SED_LOOP),
    ("remap: cp -r, sync", "", 'cp -r "$HOME/.claude" "$W/copy"; sync'),
    ("restore", 'mkdir "$W/home"', 'S="$HOME/.claude"; HOME="$W/home" "$R" restore "$S" --yes'),
    ("backup", "", '"$R" backup "$W/b"'),
    ("backup: rsync -a, sync", "", RSYNC),
    ("backup again", '"$R" backup "$W/b"', '"$R" backup "$W/b"'),
    ("backup again: rsync -a, sync", RSYNC, RSYNC),
    ("backup to zip", "", '"$R" backup "$W/b.zip"'),
    ("backup to zip: zip -r", "", 'cd "$HOME" && zip -qr "$W/b.zip" .claude'),
]


def measure(respool: Path, home: Path, setup: str, command: str) -> tuple[float, int] | None:
    """Seconds and peak megabytes, or None if the command fails."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as work:
        variables = {"PATH": os.environ["PATH"], "HOME": str(home), "R": str(respool), "W": work}
        variables["XDG_STATE_HOME"] = f"{work}/state"
        quiet = subprocess.DEVNULL
        subprocess.run(["sh", "-ec", f"{setup}\nsync\n{WARM}"], env=variables, stdout=quiet, check=True)
        start = time.perf_counter()
        process = subprocess.Popen(["bash", "-ec", command], env=variables, stdin=quiet, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        return None if status else (time.perf_counter() - start, usage.ru_maxrss // 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("respool", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    for name, setup, command in (job for job in JOBS if given.only in job[0]):
        runs = [measure(given.respool.resolve(), given.home.resolve(), setup, command) for _ in range(given.runs)]
        done = [run for run in runs if run]
        if len(done) < len(runs):
            print(f"{name:32} failed, or is not installed")
        else:
            print(f"{name:32} {statistics.median(run[0] for run in done):7.2f} s {max(run[1] for run in done):5} MB")


if __name__ == "__main__":
    main()
