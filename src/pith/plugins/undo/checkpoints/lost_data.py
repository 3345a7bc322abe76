"""What became of the data that undo has no copy of: what can be moved back, and which files may hold the rest."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pith.plugins.undo.checkpoints import Change, Checkpoints, behind_a_link
from pith.plugins.undo.checkpoints.inventory import FileInfo, look, parents
from pith.plugins.undo.checkpoints.turnlog import Rename, TurnLog

# gzip, zip, bzip2, xz, zstd, lz4, 7z and rar
_ARCHIVES = (
    b"\x1f\x8b",
    b"PK\x03\x04",
    b"BZh",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"\x04\x22\x4d\x18",
    b"7z\xbc",
    b"Rar!",
)
MOST_COMPARED = 1 << 28  # bytes of a file, times the lost files that are looked for in it


class Renames:
    """The renames that put moved files and folders back, in order, and the workspace as it will be after them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.steps: list[Rename] = []
        self._sources: dict[str, str | None] = {}  # by the path after the renames; None where they leave nothing

    def source_of(self, path: str) -> str | None:
        """Where the file is now that will be at a path."""
        for place in (path, *parents(path)) if self.steps else ():
            if place in self._sources:
                source = self._sources[place]
                return source and source + path[len(place) :]
        return path

    def look(self, path: str) -> FileInfo | None:
        source = self.source_of(path)
        return look(self.root, source) if source else None

    def add(self, source: str, target: str) -> bool:
        """False if something is in the way."""
        place, found = self.root / target, self.look(target)
        if self.source_of(source) != source or behind_a_link(self.root / source) or behind_a_link(place):
            return False
        if any(above and not above.is_folder for above in map(self.look, parents(target))):
            return False
        if found and not (found.is_folder and (self.root / source).is_dir() and _is_empty(place)):
            return False
        self.steps.append(Rename(source, target))
        self._sources |= {source: None, target: source}
        return True


def find_renames(root: Path, log: TurnLog, before: dict[str, FileInfo]) -> Renames:
    places = [path for path, net in log.by_path.items() if net.change.new and not (net.first and net.first.is_folder)]
    places += [path for path, difference in log.uncovered_changes.items() if difference.new]
    missing = {path: old for path, old, _ in sorted(log.uncovered_changes.values()) if old}
    by_inode = {seen.inode: (path, seen) for path in (places if missing else ()) if (seen := look(root, path))}
    inside: dict[str, list[str]] = defaultdict(list)
    for path in before:
        inside[path.rpartition("/")[0]].append(path)

    def is_it(path: str, source: str, found: FileInfo) -> bool:
        return missing[path].same(found) or any(
            before[inner].same(look(root, source + inner[len(path) :])) for inner in inside[path]
        )

    renames, progress = Renames(root), True
    while progress:  # one rename may clear the way for another
        progress = False
        for path, old in list(missing.items()):
            source, found = by_inode.get(old.inode, (path, old))
            if source != path and is_it(path, source, found) and renames.add(source, path):
                del missing[path]
                progress = True
    return renames


class LostData(NamedTuple):
    """How the state that undo returns to falls short of the one before the turn."""

    deleted: bool  # by the turn itself
    changed: bool  # overwritten, or deleted later
    unknown: bool  # a folder that is too large to list has gained or lost something
    heads: set[bytes]  # the first bytes of the lost files


def find(log: TurnLog, before: dict[str, FileInfo], renames: Renames) -> LostData:
    root = renames.root
    if not log.inventory:  # 0.1.0 kept none
        gone = any(not os.path.lexists(root / path) for path in log.uncovered)
        replaced = any(net.first and not net.first.covered for net in log.changed())
        return LostData(gone or replaced, False, False, set())
    lost = {path: old for path, old in before.items() if is_lost(old, renames.look(path))}
    deleted = any(path in log.deleted and (old.size or old.is_folder) for path, old in lost.items())
    large = (renames.source_of(path) for path, old in before.items() if old.partial and old.role == "data")
    unknown = bool(log.by_commands) and any(_names_changed(root / source, log.began) for source in large if source)
    return LostData(deleted, bool(lost), unknown, {bytes.fromhex(old.head) for old in lost.values() if old.head})


def is_lost(old: FileInfo, now: FileInfo | None) -> bool:
    if old.role == "witness" or (old.is_folder and not old.partial):  # a listed folder's files count one by one
        return False
    if old.is_folder or old.role != "data":
        return now is None or now.is_folder != old.is_folder
    return not old.same(now)


def may_be_in(store: Checkpoints, log: TurnLog, lost: LostData, change: Change) -> bool:
    """Could the version of a file that this change replaces be the last trace of something lost?"""
    if not any(lost) or not change.covered or not (data := store.read(change.old)):
        return False
    if change.path in log.by_commands:
        now = look(store.root, change.path)
        moved_here = now is not None and now.modified < log.began * 1e9
        if lost.deleted or (lost.unknown and (change.new is None or moved_here)):
            return True
    if data.startswith(_ARCHIVES) or len(data) * len(lost.heads) > MOST_COMPARED:
        return True
    earlier = store.read(change.new)
    return any(data.count(head) > earlier.count(head) for head in lost.heads)


def _names_changed(folder: Path, since: float) -> bool:
    """Too slow for each command, but undo can afford it."""
    with suppress(OSError):
        return any(os.lstat(inner).st_mtime >= since for inner, _, _ in os.walk(folder))
    return True


def _is_empty(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return next(entries, None) is None
    return False
