"""A task to be done, a job that tries it once, and the row that says how it went."""

import hashlib
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from pith.core.messages import Call, Json, Usage, Value, new_id
from pith.host.folders import private_folder

# Solutions are published, and a score must not depend on which language servers a machine has.
OFFLINE: Json = {"network": False, "features": {"web": False, "browser": False, "language_servers": False}}


class EvalError(Exception):
    """The run cannot start. The message names the cause and the cure."""


class Task(Value):
    """Holds its files' bytes, so that it can be sent to another machine."""

    id: str
    prompt: str
    files: dict[str, bytes] = {}  # what the agent starts with
    tests: dict[str, bytes] = {}  # written over the agent's work before grading
    graded: tuple[str, ...] = ("*",)  # in .gitignore's form: which of the agent's files are graded
    prepare: str = ""  # fetches dependencies, with the network on
    check: str = ""  # passes if it exits 0 and its output matches `success_pattern`
    success_pattern: str = ""  # only a check that ran to its end prints this
    expected: str | None = None  # for a question
    solution: tuple[Call, ...] = ()
    solution_needs: dict[str, bytes] = {}  # files that only the reference is given, such as its dependencies
    programs: tuple[str, ...] = ()  # its toolchain
    tries: int = 1  # each later one is shown the failing output
    settings: Json = {}  # what the protocol fixes
    check_seconds: float = 180
    test_command: str = ""  # runs the tests that the agent is given, if it is given any
    source_file: str = ""  # the one file to change, if the prompt names it
    function: str = ""  # the function in that file that the prompt names


class Job(Value):
    task: Task
    variant: str  # "default", or which mechanisms are off
    trial: int
    agent: str  # a built-in agent's name, or another agent's command
    settings: Json
    seconds: float
    hidden: tuple[str, ...]  # folders that hold solutions or results
    keep_workspace: bool = False

    @property
    def key(self) -> tuple[str, str, int]:
        return self.variant, self.task.id, self.trial


class Row(Value, omit_defaults=False):
    variant: str
    task: str
    trial: int
    result: Literal["pass", "fail", "fault"]  # a fault is the server's, the toolchain's or ours
    detail: str = ""
    tries: int = 0
    steps: int = 0
    usage: Usage = Usage()
    seconds: float = 0
    fired: dict[str, int] = {}  # by mechanism
    settings: Json = {}  # all that were in force
    journal: str = ""  # relative to the results
    claimed: bool | None = None  # the agent ended with exit code 0; None in results from 0.1.0
    false_success: bool = False  # it did so, and tests that it could run fail
    fix_seconds: float | None = None  # the agent's time, if the grader passed its work

    @property
    def key(self) -> tuple[str, str, int]:
        return self.variant, self.task, self.trial


Artifacts = dict[str, bytes]  # journals, logs and kept files, by name


def write_calls(files: Mapping[str, str], existing: Container[str]) -> Iterator[Call]:
    """A reference solution that writes these files. pith overwrites only what has been read."""
    for path, content in files.items():
        if path in existing:
            yield Call(new_id(), "read", {"path": path})
        yield Call(new_id(), "write", {"path": path, "content": content})


def cache_folder(name: Literal["data", "tools", "work"]) -> Path:
    """For downloads, for what toolchains install, and for workspaces. Commands cannot read pith's own folders."""
    return private_folder(user_cache_path("pith-eval").resolve() / name)


def has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def shared_node_modules(name: str) -> str:
    """A `prepare` command that installs package.json's dependencies once, for all the tasks that give this name."""
    return f"""\
shared="$PITH_EVAL_TOOLS/{name}"
if [ ! -d "$shared/node_modules" ]; then
  draft=$(mktemp -d "$PITH_EVAL_TOOLS/draft.XXXXXX") && cp package.json "$draft" &&
    (cd "$draft" && npm install --no-audit --no-fund --ignore-scripts) || exit 1
  mkdir -p "$shared" && mv -n "$draft/node_modules" "$shared"; rm -rf "$draft"
fi
ln -s "$shared/node_modules" node_modules"""
