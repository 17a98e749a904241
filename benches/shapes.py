#!/usr/bin/env python3
"""Make home folders with transcripts of unusual shapes, for peers.py.

    shapes.py OUT [--only NAME] [--scale 0.1]

Each is OUT/NAME. Its `expected` file lists the SHA-256 and the path of what `recover` has to give back.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import random
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 3, 2, tzinfo=UTC)
WORDS = ["kiln", "glaze", "cone", "clay", "shelf", "ramp", "hold", "vent", "slip", "wheel", "bisque", "grog"]
dice = random.Random(1)
# A path and its last content.
Files = Iterator[tuple[str, str]]


class Session:
    """A transcript in the client's format."""

    def __init__(self, home: Path, project: int, minute: int = 0) -> None:
        self.folder, self.id = f"/home/dev/code/p{project}", new_id()
        self.clock, self.parent = START + timedelta(minutes=minute), ""
        projects = home / ".claude/projects" / self.folder.replace("/", "-")
        projects.mkdir(parents=True, exist_ok=True)
        self.file = (projects / f"{self.id}.jsonl").open("w")
        self.record("user", sentence(), {})

    def record(self, role: str, content: object, details: dict[str, object]) -> None:
        parent, self.parent = self.parent or None, new_id()
        self.clock += timedelta(seconds=1)
        record = {"parentUuid": parent, "isSidechain": False, "type": role}
        middle = {"message": {"role": role, "content": content}, "uuid": self.parent}
        time = {"timestamp": self.clock.strftime("%Y-%m-%dT%H:%M:%S.000Z")}
        end = {"userType": "external", "cwd": self.folder, "sessionId": self.id, "version": "2.1.358"}
        self.file.write(json.dumps({**record, **middle, **time, **details, **end}, separators=(",", ":")) + "\n")

    def step(self, tool: str, given: dict[str, object], text: str, result: dict[str, object]) -> None:
        call = f"toolu_{new_id().replace('-', '')}"
        self.record("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": given}], {})
        self.record("user", [{"tool_use_id": call, "type": "tool_result", "content": text}], {"toolUseResult": result})

    def write(self, name: str, content: str) -> tuple[str, str]:
        path = f"{self.folder}/{name}"
        result: dict[str, object] = {"type": "create", "filePath": path, "content": content, "originalFile": None}
        self.step("Write", {"file_path": path, "content": content}, f"File created successfully at: {path}", result)
        return path, content

    def bash(self, command: str, output: str = "") -> None:
        self.step("Bash", {"command": command}, output, {"stdout": output, "stderr": "", "interrupted": False})


def new_id() -> str:
    return str(uuid.UUID(int=dice.getrandbits(128), version=4))


def sentence() -> str:
    return " ".join(dice.choices(WORDS, k=8))


def numbered_lines(count: int) -> list[str]:
    return [f"value_{number} = '{sentence()}'\n" for number in range(count)]


def one_huge_transcript(home: Path, scale: float) -> Files:
    """1 GB, of which one line takes 50 MB: a Write, whose result repeats it."""
    session, log = Session(home, 100), "".join(numbered_lines(400))
    yield session.write("data.txt", "".join(numbered_lines(int(820_000 * scale))))
    for number in range(int(20_000 * scale)):
        session.bash(f"cargo test part_{number}", log.strip())
        if number % 20 == 0:
            yield session.write(f"src/part_{number}.rs", "".join(numbered_lines(50)))


def many_tiny_sessions(home: Path, scale: float) -> Files:
    for number in range(int(50_000 * scale)):
        yield Session(home, 100 + number % 500, number).write(f"note_{number}.md", sentence() + "\n")


def one_file_edited_often(home: Path, scale: float) -> Files:
    session, lines = Session(home, 100), numbered_lines(20_000)
    path, _ = session.write("big.py", "".join(lines))
    for _ in range(int(5_000 * scale)):
        at = dice.randrange(len(lines))
        old, new = lines[at].rstrip(), f"value_{at} = '{sentence()}'"
        lines[at] = new + "\n"
        first = max(at - 3, 0)
        above, below = ([f" {line[:-1]}" for line in part] for part in (lines[first:at], lines[at + 1 : at + 4]))
        shown = [*above, f"-{old}", f"+{new}", *below]
        count = len(shown) - 1
        hunk = {"oldStart": first + 1, "oldLines": count, "newStart": first + 1, "newLines": count, "lines": shown}
        # The client leaves out the text of a file of this size.
        result: dict[str, object] = {"filePath": path, "oldString": old, "newString": new, "originalFile": None}
        given: dict[str, object] = {"file_path": path, "old_string": old, "new_string": new}
        session.step("Edit", given, f"The file {path} has been updated.", {**result, "structuredPatch": [hunk]})
    yield path, "".join(lines)


def many_python_edits(home: Path, scale: float) -> Files:
    session, files = Session(home, 100), {f"m{number}.py": numbered_lines(300) for number in range(20)}
    for name, lines in files.items():
        session.write(name, "".join(lines))
    for _ in range(int(1_000 * scale)):
        name, at = dice.choice(list(files)), dice.randrange(300)
        old, new = files[name][at], f"value_{at} = '{sentence()}'\n"
        files[name][at] = new
        edit = f"p = Path({name!r})\ns = p.read_text()\nassert {old!r} in s\np.write_text(s.replace({old!r}, {new!r}))"
        session.bash(f"python3 - <<'EOF'\nfrom pathlib import Path\n{edit}\nEOF")
    yield from ((f"{session.folder}/{name}", "".join(lines)) for name, lines in files.items())


SHAPES: list[Callable[[Path, float], Files]] = [
    one_huge_transcript,
    many_tiny_sessions,
    one_file_edited_often,
    many_python_edits,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--scale", type=float, default=1.0)
    given = parser.parse_args()
    for shape in (shape for shape in SHAPES if given.only in shape.__name__):
        home = given.out / shape.__name__
        sums = [f"{hashlib.sha256(text.encode()).hexdigest()}  {path}\n" for path, text in shape(home, given.scale)]
        (home / "expected").write_text("".join(sums))
        (home / ".claude.json").write_text("{}\n")


if __name__ == "__main__":
    main()
