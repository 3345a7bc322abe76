"""A workspace's sessions on disk: finding, describing, copying and removing them, and the worktree of each."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from pith.core.journal import Journal, JournalError, Record, parse
from pith.core.messages import UserMessage
from pith.host import git, worktrees
from pith.host.files import atomic
from pith.host.folders import Folders, private_folder
from pith.host.settings import SettingsError
from pith.host.workspace import Workspace


class Summary(NamedTuple):
    id: str
    changed: float
    turns: int
    first_task: str


def new(folders: Folders, root: Path) -> Path:
    try:
        folder = private_folder(folders.of_project("sessions", root))
    except OSError as error:
        cure = "Set PITH_HOME to a folder that you can write to."
        raise JournalError(f"Cannot keep sessions in {error.filename}: {error.strerror}. {cure}") from None
    return folder / _new_name()


def recent(folders: Folders, root: Path) -> list[Path]:
    """This workspace's sessions in which something was asked, the latest first."""
    return within(folders.of_project("sessions", root))


def within(folder: Path) -> list[Path]:
    found = []
    for path in folder.glob("*.jsonl"):
        with suppress(FileNotFoundError):  # another pith has just removed it
            if any(_tasks(path)):
                found.append((path.stat().st_mtime_ns, path))
    return [path for _, path in sorted(found, reverse=True)]


def find(folders: Folders, root: Path, wanted: str) -> Path:
    """The session whose id holds `wanted`, or for "latest" the newest."""
    paths = recent(folders, root)
    if not paths:
        raise JournalError(f"There is no session to resume in {root}. Sessions belong to the folder they began in.")
    return choose(paths, wanted)


def choose(paths: list[Path], wanted: str) -> Path:
    if wanted == "latest":
        return paths[0]
    matches = [path for path in paths if wanted in path.stem]
    if len(matches) == 1:
        return matches[0]
    fault = "Several sessions match" if matches else "No session in this folder matches"
    raise JournalError(f"{fault} {wanted!r}. The latest: {', '.join(p.stem for p in (matches or paths)[:5])}.")


def summary(path: Path) -> Summary:
    tasks, first = list(_tasks(path)), "(cannot be read)"
    with suppress(ValueError, IndexError):
        first = msgspec.json.decode(tasks[0], type=Record).read(UserMessage).text
    return Summary(path.stem, path.stat().st_mtime, len(tasks), first)


def read(path: Path) -> Journal:
    """A copy in memory. It takes no lock, so a session in use can be read too."""
    journal = Journal()
    journal.records = parse(path.read_bytes(), path)
    journal.head = max(journal.records, default=0)
    return journal


def copy(path: Path) -> Path:
    """A new session with the same past."""
    target = path.with_name(_new_name())
    atomic.write(target, path.read_bytes(), 0o600)
    return target


@contextmanager
def held(path: Path) -> Iterator[None]:
    """Keep any other pith from opening the session meanwhile. Fails if one has it open."""
    with path.open("rb") as file:
        if not atomic.try_lock(file.fileno()):
            raise JournalError(f"Session {path.stem} is in use by another pith. Close that one first.")
        yield


def remove(path: Path) -> None:
    """Delete a session, and the journals of its sub-agents."""
    with held(path):
        if (children := path.with_suffix("")).is_dir():
            shutil.rmtree(children)
        path.unlink()


def latest_in_worktree(home: Workspace, name: str) -> Path:
    """With several worktrees under way, `--continue --worktree NAME` means the latest session in that one."""
    for path in recent(home.folders, home.root):
        if _worktree_of(read(path)) == name:
            return path
    raise JournalError(f"No session has worked in the worktree {name}. Leave out --continue to begin one.")


def workspace_for(home: Workspace, worktree: str | None, journal: Journal) -> Workspace:
    """A session that worked in a worktree goes back there, asked or not. This comes before any plug-in."""
    name = _worktree_of(journal) if worktree is None else worktree
    try:
        return home if name is None else worktrees.WorktreeWorkspace(home, name)
    except (git.GitError, OSError) as error:
        journal.close()
        plain = isinstance(error, worktrees.WorktreeError)
        raise SettingsError(str(error) if plain else f"Cannot make the worktree: {error}") from None


def _worktree_of(journal: Journal) -> str | None:
    records = [record for record in journal.records.values() if record.kind == worktrees.RECORD]
    return records[-1].read(worktrees.WorktreeRecord).name if records else None


def _new_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.jsonl"


def _tasks(path: Path) -> Iterator[bytes]:
    """The lines that hold a user's message, found without decoding the rest."""
    with path.open("rb") as file:
        yield from (line for line in file if b'"kind":"user"' in line[:80])
