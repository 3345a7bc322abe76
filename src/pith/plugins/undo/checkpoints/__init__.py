"""Checkpoints: byte-exact states of a workspace, in a git store outside it. The user's repository is not touched.

    store = checkpoints.of(workspace)
    start = store.take()
    ...
    store.restore(store.changes(store.take(), start))

Every method blocks, may be called from any thread, and fails only with a CheckpointError.
"""

from __future__ import annotations

import json
import os
import shlex
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import msgspec

from pith.host.files import atomic
from pith.host.git import GitError, repository
from pith.host.workspace import Workspace
from pith.plugins.undo.checkpoints import snapshots
from pith.plugins.undo.checkpoints.gitstate import Repositories
from pith.plugins.undo.checkpoints.inventory import Inventory, scan
from pith.plugins.undo.checkpoints.objects import CheckpointError as CheckpointError
from pith.plugins.undo.checkpoints.objects import Entry, Objects
from pith.plugins.undo.checkpoints.snapshots import UNCOVERED_FOLDER, Snapshots
from pith.plugins.undo.checkpoints.walker import CACHES, MODE, stamp_of

CHANGED_SINCE = "changed since"
NOT_COVERED = "not covered"
_stores: WeakValueDictionary[Path, Checkpoints] = WeakValueDictionary()


class Change(NamedTuple):
    path: str  # from the root, or else absolute
    old: Entry | None
    new: Entry | None

    @property
    def covered(self) -> bool:
        """False for an ignored folder, or a file that is too large or cannot be read."""
        return all(entry.covered for entry in (self.old, self.new) if entry)

    @property
    def of_folder(self) -> bool:
        return all(entry.is_folder or entry == UNCOVERED_FOLDER for entry in (self.old, self.new) if entry)


def of(workspace: Workspace) -> Checkpoints:
    """The workspace's store. Its users share one object and its caches, so only the first checkpoint is slow."""
    path = workspace.folders.of_project("checkpoints", workspace.root)
    return _stores.setdefault(path, Checkpoints(workspace.root, path, workspace.folders))


class Checkpoints:
    def __init__(self, root: Path, path: Path, left_out: Iterable[Path] = ()) -> None:
        self.root, self.path = root, path
        self.objects = Objects(path)
        self.repositories = Repositories(root)
        own = [path, *left_out]
        self._own_folders = {str(one.relative_to(root) if one.is_relative_to(root) else one) for one in own}
        self._snapshots = Snapshots(root, self.objects, own)
        self._inventory: tuple[str, Inventory] | None = None  # the last that was saved, with its id
        self._busy = threading.RLock()
        self._depth = 0

    def __del__(self) -> None:
        self.objects.close()

    def take(self, cancelled: threading.Event | None = None, like: str | None = None) -> str:
        """Save the workspace as it is, and give the checkpoint's id.

        Each folder that the checkpoint `like` covers is covered, even if it has been ignored since.
        """
        with self.using():
            return self._snapshots.take(cancelled, like)

    def uncovered(self) -> list[str]:
        """The folders and files that the last checkpoint left out."""
        with self._busy:
            return [path for path in self._snapshots.uncovered() if path.rstrip("/") not in self._own_folders]

    def inventory(self, folders: Iterable[str] = (), named: Iterable[str] = ()) -> Inventory:
        """Of what the last checkpoint left out, of these other folders and paths, and of git."""
        with self._busy:
            roots = sorted({".git", *folders, *(path.rstrip("/") for path in self.uncovered())})
            known = self._inventory[1].seen if self._inventory else {}
            seen = scan(self.root, roots, named, known, self._own_folders)
            own = [""] if repository.top_of(self.root) else []
            return Inventory(roots, list(named), seen, self.repositories.read(own + self._snapshots.repositories()))

    def save_inventory(self, inventory: Inventory) -> str:
        with self.using():
            if not self._inventory or self._inventory[1] != inventory:
                data = json.dumps(inventory, separators=(",", ":")).encode()
                self._inventory = self.objects.put(b"blob", data), inventory
            return self._inventory[0]

    def read_inventory(self, name: str) -> Inventory:
        with self.using():
            if self._inventory and self._inventory[0] == name:
                return self._inventory[1]
            return msgspec.convert(json.loads(self.objects.get(name)), Inventory)

    def save(self, path: str, whole: bool = False) -> Entry | None:
        """Save one file, wherever it is: if `whole`, even one that is too large for a checkpoint.

        A folder is given without its content. A file behind a link is not at this path, but at its own.
        """
        with self.using():
            if behind_a_link(file := self.root / path):
                return None
            try:
                stamp = stamp_of(os.lstat(file))
            except (FileNotFoundError, NotADirectoryError):
                return None
            if stat.S_ISDIR(stamp[MODE]):
                return Entry(stamp[MODE], "")
            largest = snapshots.LARGEST_NAMED_FILE if whole else snapshots.LARGEST_FILE
            return snapshots.save_file(self.objects, os.fsencode(file), stamp, largest)

    def read(self, entry: Entry | None) -> bytes:
        with self.using():
            return self.objects.get(entry.id) if entry and not entry.is_folder else b""

    def changes(self, before: str, after: str) -> list[Change]:
        """What leads from one checkpoint to another, by path. Folders that come or go are among them."""
        found = []
        pending = [("", before, after)] if before != after else []
        with self.using():
            while pending:
                folder, *trees = pending.pop()
                olds, news = (self.objects.get_tree(tree) if tree else {} for tree in trees)
                for name in olds.keys() | news.keys():
                    old, new = olds.get(name), news.get(name)
                    if old == new:
                        continue
                    change = Change(folder + os.fsdecode(name), _without_content(old), _without_content(new))
                    if change.old != change.new and (change.covered or os.fsdecode(name) not in CACHES):
                        found.append(change)
                    inside = [entry.id if entry and entry.is_folder else "" for entry in (old, new)]
                    if change.covered and any(inside):
                        pending.append((f"{change.path}/", inside[0], inside[1]))
        return sorted(found, key=lambda change: change.path)

    def restore(self, changes: Iterable[Change]) -> dict[str, str]:
        """Make each change whose file still is as its `old`. Gives the paths that were left, each with the reason."""
        left: dict[str, str] = {}
        ordered = sorted(changes, key=lambda change: change.path)
        # Room is made first and from the inside out, since a file may take a folder's place.
        removals = [change for change in reversed(ordered) if change.new is None]
        # A read-only folder gets its mode once it has been filled.
        writable = [change._replace(new=_writable(change.new)) for change in ordered if change.new]
        wanted = {change.path: change.new for change in ordered}
        closing = [Change(path, new, wanted[path]) for path, _, new in reversed(writable) if new != wanted[path]]
        with self.using():
            for change in removals + writable + closing:
                try:
                    self._make(change)
                except (OSError, CheckpointError) as error:
                    left[change.path] = getattr(error, "strerror", None) or str(error)
        return left

    def keep(self, checkpoint: str, name: str, since: str | None = None) -> str:
        """Tag a checkpoint, so that it lasts as long as a turn does. Gives a command that shows it as a patch."""
        with self.using():
            parent = self.objects.commit(since, "Start") if since else None
            commit = self.objects.commit(checkpoint, name, parent)
            atomic.write(self.path / "refs/tags" / name, f"{commit}\n".encode(), 0o600)
        return shlex.join(["git", f"--git-dir={self.path}", "show", "--binary", name])

    def close(self) -> None:
        """Let the store be pruned. It opens again when it is next used."""
        with self._busy:
            self._snapshots.close()
            self._inventory = None
            self.objects.close()

    @contextmanager
    def using(self) -> Iterator[None]:
        """Around many reads, this lets one git process serve them all."""
        with self._busy:
            self._depth += 1
            try:
                self.objects.open()
                yield
            except (OSError, GitError) as error:
                raise CheckpointError(getattr(error, "strerror", None) or str(error)) from error
            finally:
                self._depth -= 1
                if not self._depth:
                    self.objects.stop_reader()

    def _make(self, change: Change) -> None:
        path, new = self.root / change.path, change.new
        if not change.covered:
            raise CheckpointError(NOT_COVERED)
        if new and behind_a_link(path):
            raise CheckpointError("a link has taken its folder's place")
        now = self.save(change.path, whole=True)
        if now == new:
            return
        if now != change.old:
            raise CheckpointError(CHANGED_SINCE)
        data = self.read(new)  # before anything is removed, in case the copy is damaged
        if now and now.is_folder and not (new and new.is_folder):
            path.rmdir()
        elif now and not now.is_folder and (new is None or new.is_folder):
            path.unlink()
        if new and new.is_folder:
            path.mkdir(parents=True, exist_ok=True)
            path.chmod(stat.S_IMODE(new.mode))
        elif new:
            atomic.put(path, data, new.mode)


def _writable(entry: Entry) -> Entry:
    return entry._replace(mode=entry.mode | stat.S_IRWXU) if entry.is_folder else entry


def behind_a_link(path: Path) -> bool:
    return os.path.realpath(path.parent) != str(path.parent)


def _without_content(entry: Entry | None) -> Entry | None:
    return Entry(entry.mode, "") if entry and entry.is_folder else entry
