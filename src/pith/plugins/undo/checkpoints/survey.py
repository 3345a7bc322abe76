"""A quick look at every folder that a checkpoint covers: names, sizes and times, but no content."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from pith.host import git
from pith.host.files.listing import NEVER_LISTED
from pith.host.files.patterns import Patterns
from pith.host.git import repository

Stamp = tuple[int, int, int, int, int]
stamp_of = attrgetter("st_ctime_ns", "st_size", "st_mode", "st_mtime_ns", "st_ino")
CHANGED_AT, SIZE, MODE = 0, 1, 2
NO_STAMP: Stamp = (0, 0, 0, 0, 0)

CACHES = {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}  # not even worth a mention
VERSION_CONTROL = NEVER_LISTED - CACHES
PACKAGES = {"node_modules"}
MARKS_OF_PACKAGES = {"pyvenv.cfg", "CACHEDIR.TAG"}
_NEVER_ENTERED = {os.fsencode(name) for name in NEVER_LISTED | PACKAGES}
_MARKS = [os.fsencode(name) for name in MARKS_OF_PACKAGES]
# The text of each ignore file that applies, with the length of its folder's path.
Ignores = tuple[tuple[int, bytes], ...]


class Folder(NamedTuple):
    path: bytes  # from the root, ending in a slash; the root's own is empty
    stamp: Stamp
    files: list[bytes]
    stamps: list[Stamp]
    folders: list[bytes]  # those that are not covered too


class Survey:
    """Ignored folders are left out. Ignored single files are not: .env is as easily lost as any other."""

    def __init__(self, root: Path, left_out: Collection[Path]) -> None:
        self._root = root
        self._prefix = os.path.join(os.fsencode(root), b"")
        self._left_out = {os.fsencode(path) + b"/" for path in left_out}
        self._verdicts: dict[bytes, tuple[Ignores, bool]] = {}

    def walk(self, known: dict[bytes, Folder], kept: Callable[[bytes], bool]) -> Iterator[Folder]:
        """Parents come first. A folder whose own stamp is as `known` has the same names in it.

        A folder that is `kept` is entered even if it is ignored.
        """
        pending = [(b"", self._inherited())]
        while pending:
            path, ignores = pending.pop()
            try:
                folder = self._look(path, known.get(path))
            except OSError:
                if path:
                    continue
                raise
            if path and any(mark in folder.files for mark in _MARKS) and not kept(path):
                continue
            if folder.folders and b".gitignore" in folder.files:
                ignores += _read(self._prefix + path, b".gitignore")
            for name in folder.folders:
                inner = path + name + b"/"
                if name not in _NEVER_ENTERED and (self._covers(inner, ignores) or kept(inner)):
                    pending.append((inner, ignores))
            yield folder

    def _look(self, path: bytes, known: Folder | None) -> Folder:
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
            covered = whole not in self._left_out and (not _ignored(whole, ignores) or path in self._tracked)
            self._verdicts[path] = ignores, covered
        return self._verdicts[path][1]

    def _inherited(self) -> Ignores:
        if not self._top:
            return ()
        ignores = _read(os.fsencode(self._top), b".git/info/exclude")
        for parent in reversed(self._root.parents):
            if parent.is_relative_to(self._top):
                ignores += _read(os.fsencode(parent), b".gitignore")
        return () if self._top != self._root and _ignored(self._prefix, ignores) else ignores

    @cached_property
    def _top(self) -> Path | None:
        return repository.top_of(self._root)

    @cached_property
    def _tracked(self) -> set[bytes]:
        """Folders that hold a file which git tracks in spite of an ignore rule."""
        found = set()
        with suppress(git.GitError):
            words = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]
            for path in git.call(self._root, words).split(b"\0") if self._top else []:
                while path := os.path.dirname(path):
                    found.add(path + b"/")
        return found


def _read(folder: bytes, name: bytes) -> Ignores:
    path = os.path.join(folder, name)
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                rows = file.read(1 << 20).replace(b"\r\n", b"\n").split(b"\n")
            rules = [row for row in rows if row and not row.startswith(b"#")]
            if rules:
                return ((len(os.path.join(folder, b"")), b"\n".join(rules)),)
    return ()


def _ignored(path: bytes, ignores: Ignores) -> bool:
    for start, rules in reversed(ignores):
        if (verdict := _patterns(rules).verdict(os.fsdecode(path[start:]))) is not None:
            return verdict
    return False


@lru_cache(maxsize=1024)
def _patterns(rules: bytes) -> Patterns:
    return Patterns(os.fsdecode(rules).removeprefix("\ufeff").split("\n"))
