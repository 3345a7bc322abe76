"""Small model-written tasks, shipped with pith. Every third one of each level is in the test split.

A drill's `check` is Python that runs in a copy of the finished workspace, with the helpers below.
Its solution is `edit` (path, old, new), `write` (path to content) and `run` (a command), in that order.
"""

import shlex
import tomllib
from pathlib import Path

from pith.core.messages import Call, Json, new_id
from pith.evals.task import OFFLINE, Task, write_calls

FOLDER = Path(__file__).parent
LEVELS = ("one-call", "one-file", "many-files")
SPLITS = ("all", "dev", "test")
SUCCESS = "drill passed"
_HELPERS = """\
import json, os, subprocess, sys
from os.path import exists, isdir
sys.path.insert(0, os.getcwd())
def text(path): return open(path, encoding="utf-8").read().strip()
def sh(command): return subprocess.run(command, shell=True, capture_output=True, text=True).stdout.strip()
def raises(kind, function, *arguments):
    try: function(*arguments)
    except kind: return True
    return False
"""


def load(split: str) -> list[Task]:
    tasks = []
    for level in LEVELS:
        drills = tomllib.loads((FOLDER / f"{level}.toml").read_text(encoding="utf-8"))
        for number, (name, drill) in enumerate(drills.items(), 1):
            if split in ("all", "dev" if number % 3 else "test"):
                tasks.append(_task(f"{level}/{name}", drill))
    return tasks


def _task(name: str, drill: Json) -> Task:
    files = drill.get("files", {})
    keys = ("path", "old_string", "new_string")
    calls = [Call(new_id(), "edit", dict(zip(keys, edit, strict=True))) for edit in drill.get("edit", [])]
    calls += write_calls(drill.get("write", {}), files)
    if "run" in drill:
        calls.append(Call(new_id(), "bash", {"command": drill["run"]}))
    program = f"{_HELPERS}{drill['check']}\nprint({SUCCESS!r})"
    return Task(
        id=name,
        prompt=drill["prompt"],
        files={path: content.encode() for path, content in files.items()},
        check=f"python3 -IBc {shlex.quote(program)}",
        success_pattern=f"^{SUCCESS}$",
        solution=tuple(calls),
        programs=("python3",),
        settings=OFFLINE,
    )
