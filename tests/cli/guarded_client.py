"""Has the client try three writes in a scratchpad, and prints which of them landed."""
import os
import subprocess
import sys

sys.path.insert(0, "/tools")
from model import DONE, serve

PAD = "/tmp/claude-1000/-home-dev-kiln/some-session/scratchpad"
calls = [
    ("Write", {"file_path": f"{PAD}/notes.md", "content": "notes\n"}),
    ("Write", {"file_path": f"{PAD}/a.py", "content": "pass\n"}),
    ("Bash", {"command": f"S={PAD}; echo true > $S/b.sh"}),
]


def answer(request):
    if not calls or not request.get("tools"):
        return DONE
    name, given = calls.pop(0)
    return [{"type": "tool_use", "id": f"toolu_{len(calls)}", "name": name, "input": given}]


environment = {**os.environ, "ANTHROPIC_BASE_URL": serve(answer)}
subprocess.run(["claude", "-p", "go", "--dangerously-skip-permissions"], env=environment, check=True)
assert not calls
print("written:", sorted(os.listdir(PAD)))
