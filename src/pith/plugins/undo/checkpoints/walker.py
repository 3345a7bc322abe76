"""Walks every folder that a checkpoint covers: names, sizes and times, but no content."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from pith.host import git
from pith.host.files.listing import NEVER_LISTED, Ignores, inherited_ignores, is_ignored, read_ignores
from pith.host.git import repository

Stamp = tuple[int, int, int, int, int]  # a plain tuple, which is much quicker to make than a named one
stamp_of = attrgetter("st_ctime_ns", "st_size", "st_mode", "st_mtime_ns", "st_ino")
CHANGED_AT, SIZE, MODE = 0, 1, 2

CACHES = {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}  # never reported
VERSION_CONTROL = NEVER_LISTED - CACHES
PACKAGES = {"node_modules"}
PACKAGE_MARKERS = {"pyvenv.cfg", "CACHEDIR.TAG"}
_NEVER_ENTERED = {os.fsencode(name) for name in NEVER_LISTED | PACKAGES}
_MARKER_FILES = [os.fsencode(name) for name in PACKAGE_MARKERS]


class Folder(NamedTuple):
    path: bytes  # from the root, ending in a slash; the root's own is empty
    stamp: Stamp
    files: list[bytes]
    stamps: list[Stamp]
    folders: list[bytes]  # those that are not covered too


class Walker:
    """Ignored folders are left out. Ignored single files are not: .env is as easily lost as any other."""

    def __init__(self, root: Path, left_out: Iterable[Path]) -> None:
        self._root = root
        self._prefix = os.path.join(os.fsencode(root), b"")
        self._left_out = {os.fsencode(path) + b"/" for path in left_out}
        self._verdicts: dict[bytes, tuple[Ignores, bool]] = {}

    def walk(self, known: dict[bytes, Folder], kept: Callable[[bytes], bool]) -> Iterator[Folder]:
        """Parents come first. A folder whose own stamp is as `known` has the same names in it.

        A folder that is `kept` is entered even if it is ignored.
        """
        pending = [(b"", inherited_ignores(self._root))]
        while pending:
            path, ignores = pending.pop()
            try:
                folder = self._list(path, known.get(path))
            except OSError:
                if path:
                    continue
                raise
            if path and any(mark in folder.files for mark in _MARKER_FILES) and not kept(path):
                continue
            if folder.folders and b".gitignore" in folder.files:
                ignores += read_ignores(os.fsdecode(self._prefix + path))
            for name in folder.folders:
                inner = path + name + b"/"
                if name not in _NEVER_ENTERED and (self._covers(inner, ignores) or kept(inner)):
                    pending.append((inner, ignores))
            yield folder

    def _list(self, path: bytes, known: Folder | None) -> Folder:
        descriptor = os.open(self._prefix + path[:-1], os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            stamp, lstat = stamp_of(os.fstat(descriptor)), os.lstat
            if known and known.stamp == stamp:
                with suppress(FileNotFoundError):
                    stamps = [stamp_of(lstat(name, dir_fd=descriptor)) for name in known.files]
                    return known if stamps == known.stamps else known._replace(stamps=stamps)
            folder = Folder(path, stamp, [], [], [])
            with os.scandir(descriptor) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folder.folders.append(os.fsencode(entry.name))
                    elif entry.is_symlink() or entry.is_file():
                        with suppress(FileNotFoundError):
                            folder.stamps.append(stamp_of(entry.stat(follow_symlinks=False)))
                            folder.files.append(os.fsencode(entry.name))
            return folder
        finally:
            os.close(descriptor)

    def _covers(self, path: bytes, ignores: Ignores) -> bool:
        if path not in self._verdicts or self._verdicts[path][0] != ignores:
            whole = self._prefix + path
            ignored = is_ignored(os.fsdecode(whole), ignores) and path not in self._tracked
            self._verdicts[path] = ignores, not ignored and whole not in self._left_out
        return self._verdicts[path][1]

    @cached_property
    def _tracked(self) -> set[bytes]:
        """Folders that hold a file which git tracks in spite of an ignore rule."""
        found = set()
        with suppress(git.GitError):
            words = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]
            for path in git.call(self._root, words).split(b"\0") if repository.top_of(self._root) else []:
                while path := os.path.dirname(path):
                    found.add(path + b"/")
        return found
