"""One turn's changes to files, and each undo or redo of them, as lines of JSON beside the checkpoints.

It is apart from the session's journal, so that `pith undo` works while that session is open, or gone.
"""

from __future__ import annotations

import fcntl
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import ValidationError, convert

from pith.host.files import atomic
from pith.plugins.undo.checkpoints import Change, CheckpointError, Checkpoints, gitstate, inventory
from pith.plugins.undo.checkpoints.gitstate import GitChanges, Reset
from pith.plugins.undo.checkpoints.inventory import Difference
from pith.plugins.undo.checkpoints.objects import Entry

VERSION = 1
Direction = Literal["undo", "redo"]
# Waits for a line from pith. If none comes, pith was killed, and the log's own time now says when.
_WATCHER = """read -r word || printf '\\n{"kind":"killed"}\\n'"""


class CallStart(NamedTuple):
    """What was there when a call began: the whole workspace, the files that the call names, or both."""

    tree: str | None
    files: dict[str, Entry | None]
    inventory: str | None = None  # of what the tree leaves out

    def result(self, store: Checkpoints) -> CallResult:
        found, uncovered, git = {}, [], {}
        with store.using():
            if self.tree:
                found = {change.path: change for change in store.changes(self.tree, store.take(like=self.tree))}
            if self.inventory:
                before = store.read_inventory(self.inventory)
                after = store.inventory(before.roots, before.named)
                uncovered = inventory.differences(store.root, before, after)
                git = gitstate.differences(before.git, after.git)
            for path, old in self.files.items():
                found.pop(path, None)
                if (new := store.save(path, whole=True)) != old:
                    found[path] = Change(path, old, new)
        return CallResult(list(found.values()), uncovered, git)


class CallResult(NamedTuple):
    changes: list[Change]
    uncovered: list[Difference]
    git: dict[str, GitChanges]  # by repository


class NetChange(NamedTuple):
    """What all of a turn's calls did to one path."""

    first: Entry | None  # before the first of them
    change: Change  # since anyone else last changed it
    sure: bool = True  # False if it may have been changed after the call was killed


class Rename(NamedTuple):
    source: str
    target: str


class GitReport(NamedTuple):
    resets: list[Reset]
    restored: list[str]  # in words, as is the next
    stays: list[str]
    offer: bool = False  # the turn's commits could be taken back too


class Restore(NamedTuple):
    """One undo or redo."""

    direction: Direction
    time: float
    changes: list[Change]
    left: dict[str, str]  # path: reason
    renames: list[Rename]
    git: GitReport


class TurnLog:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem
        self._file: int | None = None
        self._watcher: subprocess.Popen[bytes] | None = None
        self._read()

    @property
    def began(self) -> float:
        return int(self.id.partition("-")[0]) / 1e9

    @property
    def undone(self) -> bool:
        return bool(self.restores) and self.restores[-1].direction == "undo"

    def changed(self) -> list[NetChange]:
        return [net for net in self.by_path.values() if net.change.old != net.change.new or net.first != net.change.old]

    def had_effect(self) -> bool:
        """Whether or not undo can take it back."""
        uncovered = (old or (new and new.role != "named") for _, old, new in self.uncovered_changes.values())
        git = (old != new for changes in self.git.values() for old, new in changes.values())
        return bool(self.open_calls or self.changed() or self.unrecorded or any(uncovered) or any(git))

    def has_copy_of(self, path: str) -> bool:
        """Is it known exactly what was at a path before the turn's calls changed it?"""
        net = self.by_path.get(path)
        return net is not None and (net.first is None or net.first.covered)

    def last_undo(self) -> list[Restore]:
        """It may have taken several restores, and overwritten more than the turn's work. The newest comes first."""
        restores = dropwhile(lambda restore: restore.direction == "redo", reversed(self.restores))
        return list(takewhile(lambda restore: restore.direction == "undo", restores))

    @classmethod
    def since_checkpoint(cls, store: Checkpoints, start: CallStart, began: int) -> TurnLog:
        """A log that is not stored, in which all that happened since a checkpoint is the work of one command."""
        log = cls(store.path / "turns" / f"{began:020}-unsaved")
        log._apply({"kind": "begin", "number": 1, **start._asdict()})
        log._apply({"kind": "end", "number": 1, **start.result(store)._asdict()})
        return log

    # While the turn runs

    @classmethod
    def begin(cls, folder: Path, session: str, task: str) -> TurnLog:
        log = cls(folder / f"{time.time_ns():020}-{os.urandom(2).hex()}.jsonl")
        log._file = os.open(log.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            fcntl.flock(log._file, fcntl.LOCK_EX)
            log.add("turn", version=VERSION, session=session, task=task)
            log._watcher = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHER],
                stdin=subprocess.PIPE,
                stdout=log._file,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )
        except OSError:
            log.end()
            raise
        return log

    def add(self, kind: str, **fields: Any) -> None:
        assert self._file is not None
        text = json.dumps({"kind": kind, **fields}, separators=(",", ":"))
        rest = f"\n{text}".encode()  # the line break comes first, to close a line that was torn
        while rest:
            rest = rest[os.write(self._file, rest) :]
        self._apply(json.loads(text))

    def end(self) -> None:
        if self._watcher:
            self._watcher.communicate(b"ended\n")
        if not self.had_effect():
            self.path.unlink(missing_ok=True)
        if self._file is not None:
            os.close(self._file)
        self._file = self._watcher = None

    # Afterwards

    @contextmanager
    def locked(self, timeout: float = 1.0) -> Iterator[None]:
        """For adding to the log of a turn that is over."""
        self._file = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        try:
            deadline = time.monotonic() + timeout
            while not atomic.try_lock(self._file):
                if time.monotonic() >= deadline:
                    raise CheckpointError(f"Session {self.session} is still changing files. Wait, or interrupt it.")
                time.sleep(0.005)
            self._read()
            yield
        finally:
            os.close(self._file)
            self._file = None

    def close_crashed_calls(self, store: Checkpoints) -> None:
        """Close the calls that a crash left open. What is newer than the crash may be the user's own work."""
        killed_at = self.path.stat().st_mtime_ns if self._killed else 0
        for number, start in list(self.open_calls.items()):
            for path in start.files:
                atomic.remove_temporary_files((store.root / path).parent)
            result = start.result(store)
            unsure = []
            for change in result.changes:
                with suppress(OSError):
                    if not change.of_folder and os.lstat(store.root / change.path).st_ctime_ns >= killed_at:
                        unsure.append(change.path)
            self.add("end", number=number, unsure=unsure, **result._asdict())

    def _read(self) -> None:
        self.session = self.task = ""
        self.open_calls: dict[int, CallStart] = {}  # of the calls that have not ended
        self.by_path: dict[str, NetChange] = {}
        self.written: set[tuple[str, Entry | None]] = set()  # by calls that named the file, so surely this turn's
        self.by_commands: set[str] = set()
        self.uncovered: list[str] = []  # the folders and files that checkpoints left out
        self.inventory: str | None = None  # of those, before the first command
        self.uncovered_changes: dict[str, Difference] = {}
        self.deleted: set[str] = set()  # of those, the paths that some call removed or emptied
        self.unrecorded = ""  # why no checkpoint could be taken for a command
        self.git: dict[str, GitChanges] = {}
        self.restores: list[Restore] = []
        self.unfinished: list[Change] = []  # planned by an undo or redo that was cut short
        self._renames: list[Rename] = []  # likewise
        self._killed = False
        with suppress(FileNotFoundError):
            for line in self.path.read_bytes().split(b"\n"):
                with suppress(ValueError, KeyError, TypeError, ValidationError):  # a damaged line loses only itself
                    self._apply(json.loads(line))

    def _apply(self, line: dict[str, Any]) -> None:
        self._killed = line["kind"] == "killed"
        match line["kind"]:
            case "turn":
                if line["version"] > VERSION:
                    raise CheckpointError(f"{self.path} is in format {line['version']}. Upgrade pith to use it.")
                self.session, self.task = line["session"], line["task"]
            case "begin":
                self.open_calls[line["number"]] = convert(
                    (line["tree"], line["files"], line.get("inventory")), CallStart
                )
                self.inventory = self.inventory or line.get("inventory")
            case "uncovered":
                self.uncovered += line["paths"]
            case "unrecorded":
                self.unrecorded = line["reason"]
            case "end":
                start = self.open_calls.pop(line["number"], CallStart(None, {}))
                unsure = set(line.get("unsure", ()))
                for change in convert(line["changes"], list[Change]):
                    self._extend(change, change.path not in unsure)
                    if start.tree:
                        self.by_commands.add(change.path)
                    elif change.path in start.files:
                        self.written.add((change.path, change.new))
                for difference in convert(line.get("uncovered", ()), list[Difference]):
                    self._extend_uncovered(difference)
                for name, changes in line.get("git", {}).items():
                    self._extend_git(self.git.setdefault(name, {}), changes)
            case "moving":
                self.unfinished += convert(line["changes"], list[Change])
                self._renames += convert(line.get("renames", ()), list[Rename])
            case "moved":
                git = convert(line.get("git", ([], [], [])), GitReport)
                done = Restore(line["direction"], line["time"], self.unfinished, line["left"], self._renames, git)
                self.restores.append(done)
                self.unfinished, self._renames = [], []

    def _extend(self, change: Change, sure: bool) -> None:
        net = self.by_path.get(change.path)
        if net and net.change.new == change.old:
            change = change._replace(old=net.change.old)
        self.by_path[change.path] = NetChange(net.first if net else change.old, change, sure)

    def _extend_uncovered(self, difference: Difference) -> None:
        path, old, new = difference
        if earlier := self.uncovered_changes.get(path):
            old = earlier.old
        elif old and self.has_copy_of(path):
            return
        self.uncovered_changes[path] = Difference(path, old, new)
        if old and (new is None or not new.size or new.is_folder != old.is_folder):
            self.deleted.add(path)

    def _extend_git(self, known: GitChanges, changes: GitChanges) -> None:
        for key, (old, new) in changes.items():
            # If someone else moved it between two calls, that is not the turn's to take back.
            known[key] = known[key][0] if key in known and known[key][1] == old else old, new
