"""Turns a workspace into a git tree, reading only the files that changed since the last time."""

import os
import stat
import threading
import time
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from pith.host.files import atomic
from pith.host.folders import real
from pith.plugins.undo.checkpoints.objects import UNCOVERED, CheckpointError, Entry, Objects, object_id
from pith.plugins.undo.checkpoints.walker import CACHES, CHANGED_AT, MODE, SIZE, Folder, Stamp, Walker

MOST_FILES = 200_000
LARGEST_FILE = 20 << 20
LARGEST_NAMED_FILE = 256 << 20  # for a file that a tool names, and so holds in memory anyway
MOST_NEW_BYTES = 1 << 30  # in one snapshot; past it, the largest files are left out
WORTH_A_PACK = 200  # files
INDEX = "index-1"  # a cache: when it is missing or unreadable, every file is read again
UNCOVERED_FOLDER = Entry(UNCOVERED, object_id(b"uncovered", b""))
_EMPTY_TREE = object_id(b"tree", b"")


class TooLarge(CheckpointError):
    """The workspace is too large to be a project, and is not copied."""


class _Saved(NamedTuple):
    entries: list[Entry]  # one for each of the folder's files
    below: list[Entry]  # one for each of its folders
    tree: str


class Snapshots:
    def __init__(self, root: Path, objects: Objects, left_out: Collection[Path]) -> None:
        self._root, self._objects = root, objects
        self._walker = Walker(root, left_out)
        self._folders: dict[bytes, Folder] = {}
        self._saved: dict[bytes, _Saved] = {}
        self._unindexed = 0  # files read since the index was written
        self._too_many = False

    def take(self, cancelled: threading.Event | None = None, like: str | None = None) -> str:
        if real("~").is_relative_to(self._root):
            raise TooLarge(f"{self._root} is a home folder, or holds one")
        if not self._folders:
            self._load_index()
        began = time.time_ns()
        folders = self._walk(self._covered_by(like))
        entries = self._read_changed([f for f in folders if f is not self._folders.get(f.path)], cancelled)
        saved: dict[bytes, _Saved] = {}
        trees: dict[bytes, Entry] = {}
        for folder in reversed(folders):
            below = [trees.get(folder.path + name + b"/", UNCOVERED_FOLDER) for name in folder.folders]
            last = self._saved.get(folder.path)
            if last is None or folder.path in entries or below != last.below:
                files = entries[folder.path] if last is None or folder.path in entries else last.entries
                named = dict(zip(folder.files + folder.folders, files + below, strict=True))
                last = _Saved(files, below, self._objects.put_tree(named))
            saved[folder.path] = last
            trees[folder.path] = Entry(folder.stamp[MODE], last.tree)
        self._folders = {f.path: _without_recent_stamps(f, began) if f.path in entries else f for f in folders}
        self._saved = saved
        if self._unindexed >= WORTH_A_PACK:
            self.save_index()
        return trees[b""].id

    def uncovered(self) -> list[str]:
        """What the last snapshot left out, caches aside. Folders end in a slash."""
        found = []
        for path, folder in self._folders.items():
            saved = self._saved[path]
            if UNCOVERED not in map(itemgetter(0), saved.entries + saved.below):
                continue
            for name, entry in zip(folder.files + folder.folders, saved.entries + saved.below, strict=True):
                if entry.mode == UNCOVERED and path + name != b".git" and os.fsdecode(name) not in CACHES:
                    found.append(os.fsdecode(path + name) + ("/" if entry == UNCOVERED_FOLDER else ""))
        return sorted(found)

    def repositories(self) -> list[str]:
        """The folders of the last snapshot that have a `.git`, the root aside."""
        folders = (f for f in self._folders.values() if b".git" in f.folders or b".git" in f.files)
        return [os.fsdecode(folder.path[:-1]) for folder in folders if folder.path]

    def indexed_tree(self) -> str | None:
        """The tree that the next snapshot will build on, which pruning must therefore keep."""
        self._load_index()
        return self._saved[b""].tree if self._saved else None

    def save_index(self) -> None:
        if self._unindexed:
            with suppress(OSError):
                index = msgspec.msgpack.encode((self._folders, self._saved))
                atomic.write(self._objects.path / INDEX, index, 0o600, sync=False)
            self._unindexed = 0

    def close(self) -> None:
        """Pruning may now remove what is remembered here."""
        self.save_index()
        self._folders, self._saved = {}, {}

    def _load_index(self) -> None:
        with suppress(OSError, msgspec.DecodeError):
            index = (self._objects.path / INDEX).read_bytes()
            shape = tuple[dict[bytes, Folder], dict[bytes, _Saved]]
            self._folders, self._saved = msgspec.msgpack.decode(index, type=shape)

    def _covered_by(self, tree: str | None) -> Callable[[bytes], bool]:
        @cache
        def listing(path: bytes) -> dict[bytes, Entry]:
            name = tree_of(path) if path else tree
            return self._objects.get_tree(name) if name else {}

        def tree_of(path: bytes) -> str | None:
            parent, slash, name = path[:-1].rpartition(b"/")
            entry = listing(parent + slash).get(name)
            return entry.id if entry and entry.is_folder else None

        # An empty one has nothing to lose, and may be about to become a virtual environment.
        return lambda path: tree_of(path) not in (None, _EMPTY_TREE)

    def _walk(self, kept: Callable[[bytes], bool]) -> list[Folder]:
        folders, count = [], 0
        for folder in self._walker.walk(self._folders, kept):
            folders.append(folder)
            count += len(folder.files) + 1
            if count > MOST_FILES or self._too_many:
                self._too_many = not self._folders  # if it has only just grown, it may shrink again
                raise TooLarge(f"{self._root} holds over {MOST_FILES:,} files that are not ignored")
        return folders

    def _read_changed(self, folders: list[Folder], cancelled: threading.Event | None) -> dict[bytes, list[Entry]]:
        entries: dict[bytes, list[Entry]] = {}
        stale: list[tuple[Folder, int]] = []
        for folder in folders:
            known: dict[tuple[bytes, Stamp], Entry] = {}
            if last := self._folders.get(folder.path):
                keys = zip(last.files, last.stamps, strict=True)
                known = dict(zip(keys, self._saved[folder.path].entries, strict=True))
            entries[folder.path] = []
            for at, key in enumerate(zip(folder.files, folder.stamps, strict=True)):
                entries[folder.path].append(known.get(key, UNCOVERED_FOLDER))
                if key not in known:
                    stale.append((folder, at))
        largest = _largest_that_fits([folder.stamps[at][SIZE] for folder, at in stale])
        root = os.path.join(os.fsencode(self._root), b"")
        with self._objects.packing() if len(stale) >= WORTH_A_PACK else nullcontext():
            for folder, at in stale:
                if cancelled and cancelled.is_set():
                    raise CheckpointError("interrupted")
                path = root + folder.path + folder.files[at]
                entries[folder.path][at] = save_file(self._objects, path, folder.stamps[at], largest)
        self._unindexed += len(stale)
        return entries


def save_file(objects: Objects, path: bytes, stamp: Stamp, largest: int) -> Entry:
    """A file that cannot be copied is still entered, so that it is never taken for a new one."""
    data = None
    with suppress(OSError):
        if stat.S_ISLNK(stamp[MODE]):
            data = os.readlink(path)
        elif stat.S_ISREG(stamp[MODE]) and stamp[SIZE] <= largest:
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
                data = file.read()
    if data is None:
        return Entry(UNCOVERED, object_id(b"uncovered", repr(stamp).encode()))
    return Entry(stat.S_IFLNK if stat.S_ISLNK(stamp[MODE]) else stamp[MODE], objects.put(b"blob", data))


def _largest_that_fits(sizes: list[int]) -> int:
    total = 0
    for size in sorted(sizes):
        total += size
        if size > LARGEST_FILE or total > MOST_NEW_BYTES:
            return min(size - 1, LARGEST_FILE)
    return LARGEST_FILE


def _without_recent_stamps(folder: Folder, began: int) -> Folder:
    """Clocks tick coarsely, so what changed just now could change again and keep its stamp."""

    def trusted(stamp: Stamp) -> Stamp:
        tick = 20_000_000 if stamp[CHANGED_AT] % 10_000_000 else 2_000_000_000
        return stamp if stamp[CHANGED_AT] < began - tick else (0, 0, 0, 0, 0)

    return folder._replace(stamp=trusted(folder.stamp), stamps=[trusted(stamp) for stamp in folder.stamps])
