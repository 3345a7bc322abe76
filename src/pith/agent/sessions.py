"""A workspace's sessions on disk: finding, describing, copying and removing them, and the worktree of each."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pith.core.journal import Journal, JournalError, parse
from pith.core.messages import UserMessage
from pith.core.session import Session
from pith.host import git, worktrees
from pith.host.files import atomic
from pith.host.folders import Folders, private_folder
from pith.host.settings import SettingsError
from pith.host.workspace import Workspace

NAME_RECORD = "session.name"
LONGEST_NAME = 60


class Summary(NamedTuple):
    id: str
    changed: float
    turns: int  # the user's, on the branch that a resume would go on with
    first_task: str
    name: str = ""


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
            if _has_a_task(path):
                found.append((path.stat().st_mtime_ns, path))
    return [path for _, path in sorted(found, reverse=True)]


def find(folders: Folders, root: Path, wanted: str, but: Path | None = None) -> Path:
    """A session of this folder, as `choose` finds it. One of any other is found by its id, as folders get renamed."""
    paths = [path for path in recent(folders, root) if path != but]
    if re.fullmatch(r"(\d{8}-\d{6}-)?[0-9a-f]{6}", wanted) and not _matching(paths, wanted):
        paths = [path for path in folders.state.glob(f"sessions/*/*{wanted}.jsonl") if path != but] or paths
    if not paths:
        cure = "If it began in another folder, or this one was renamed, give its id to --resume."
        raise JournalError(f"There is no session to resume in {root}. {cure}")
    return choose(paths, wanted)


def choose(paths: list[Path], wanted: str, *, unique: bool = False) -> Path:
    """By "latest", a name or part of an id. Of several with one name it is the latest, unless `unique`."""
    matches = paths[:1] if wanted == "latest" else _matching(paths, wanted)
    if len(matches) == 1 or (matches and not unique and summary(matches[0]).name == wanted):
        return matches[0]
    fault = "Several sessions match" if matches else "No session in this folder matches"
    raise JournalError(f"{fault} {wanted!r}. The latest: {', '.join(p.stem for p in (matches or paths)[:5])}.")


def move_here(folders: Folders, root: Path, path: Path) -> Path:
    """Make a session this folder's, so that the lists and --continue find it."""
    target = new(folders, root).with_name(path.name)
    if target != path:
        with held(path):
            if (children := path.with_suffix("")).is_dir():
                children.rename(target.with_suffix(""))
            path.rename(target)
    return target


def valid_name(text: str) -> str:
    name = " ".join(text.split())
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable() or name == "latest" or name.startswith("-"):
        raise ValueError(f"A name has 1 to {LONGEST_NAME} characters, does not start with '-', and is not 'latest'.")
    return name


def rename(session: Session, name: str) -> None:
    session.record(NAME_RECORD, valid_name(name))


def name_of(journal: Journal) -> str:
    """It holds for every branch."""
    return next((one.read(str) for one in reversed(journal.records.values()) if one.kind == NAME_RECORD), "")


def summary(path: Path) -> Summary:
    changed = path.stat().st_mtime
    try:
        journal = read(path)
        first = next(one.read(UserMessage).text for one in journal.records.values() if one.kind == "user")
        turns = sum(one.kind == "user" and one.read(UserMessage).by_user for one in journal.branch())
        return Summary(path.stem, changed, turns, first, name_of(journal))
    except (JournalError, ValueError, StopIteration):
        return Summary(path.stem, changed, 0, "(cannot be read)")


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


def _matching(paths: list[Path], wanted: str) -> list[Path]:
    """A whole id beats a name, which beats part of an id."""
    return (
        [path for path in paths if path.stem == wanted]
        or [path for path in paths if wanted and summary(path).name == wanted]
        or [path for path in paths if wanted in path.stem]
    )


def _has_a_task(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b'"kind":"user"' in line[:80] for line in file)
