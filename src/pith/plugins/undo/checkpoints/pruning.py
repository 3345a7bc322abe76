"""Keeps checkpoint stores within an age and a size. A store that any pith has open is left alone."""

import os
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from pith.host.files import atomic
from pith.host.git import GitError
from pith.plugins.undo.checkpoints.objects import CheckpointError, Entry, Objects
from pith.plugins.undo.checkpoints.snapshots import Snapshots
from pith.plugins.undo.checkpoints.turnlog import TurnLog

FOLDER_MODE, FILE_MODE = 0o40000, 0o100644


def prune(store: Path, days: float, most_bytes: int) -> None:
    """Prune one store, and remove those beside it that have not been used for `days`."""
    oldest = time.time() - days * 86400
    for path in store.parent.iterdir():
        with suppress(OSError, GitError, CheckpointError), ExitStack() as stack:
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
            if not atomic.try_lock(descriptor):
                continue
            Objects(path).check_version()
            if path == store:
                _shrink(Objects(path), oldest, most_bytes)
            elif (path / "HEAD").stat().st_mtime < oldest:
                shutil.rmtree(path)


def _shrink(objects: Objects, oldest: float, most_bytes: int) -> None:
    tags = [path for path in (objects.path / "refs/tags").rglob("*") if path.is_file()]
    kept = sorted([*(objects.path / "turns").glob("*.jsonl"), *tags], key=lambda path: path.stat().st_mtime_ns)
    count = sum(path.stat().st_mtime < oldest for path in kept)
    if not count and _size(objects.path) <= most_bytes:
        return
    while True:
        for path in kept[:count]:
            path.unlink()
        kept = kept[count:]
        _drop_unused(objects)
        if len(kept) <= 1 or _size(objects.path) <= most_bytes:  # the last turn can always be undone
            return
        count = len(kept) // 2


def _drop_unused(objects: Objects) -> None:
    """git keeps what a ref leads to, so all that is still needed is gathered in one tree."""
    needed: set[Entry | None] = set()
    trees = {Snapshots(objects.path, objects, ()).indexed_tree()}
    for log in map(TurnLog, (objects.path / "turns").glob("*.jsonl")):
        changes = [net.change for net in log.by_path.values()] + log.unfinished
        changes += [change for restore in log.restores for change in restore.changes]
        needed.update(entry for change in changes for entry in (change.old, change.new))
        needed.update(net.first for net in log.by_path.values())
        inventories = [log.inventory, *(start.inventory for start in log.open_calls.values())]
        needed.update(Entry(FILE_MODE, name) for name in inventories if name)
        for start in log.open_calls.values():
            trees.add(start.tree)
            needed.update(start.files.values())
    needed.update(Entry(FOLDER_MODE, tree) for tree in trees if tree)
    named = {entry.id.encode(): entry for entry in needed if entry and entry.id and entry.covered}
    commit = objects.commit(objects.put_tree(named), "All that undo still needs")
    atomic.write(objects.path / "refs/needed", f"{commit}\n".encode(), 0o600)
    objects.git("repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index")
    objects.git("prune", "--expire=now")


def _size(store: Path) -> int:
    return sum(os.lstat(f"{folder}/{name}").st_blocks * 512 for folder, _, names in os.walk(store) for name in names)
