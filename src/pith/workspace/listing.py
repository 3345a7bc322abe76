"""The files under a folder, less those that git would ignore."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from pith.workspace import repository
from pith.workspace.patterns import Patterns
from pith.workspace.text import NotText, read_text

NEVER_LISTED = {".git", ".hg", ".svn", ".jj", "__pycache__"}


Ignores = list[tuple[int, Patterns]]  # each with the length of its folder's path


def files(folder: Path) -> Iterator[str]:
    """Absolute paths, in order. Links to folders are not followed. An ignored folder, if named, is listed."""
    top = repository.top_of(folder)
    ignores = _read(str(top), ".git/info/exclude") if top else []
    for parent in reversed(folder.parents):
        if top and parent.is_relative_to(top):
            ignores += _read(str(parent), ".gitignore")
    return _walk(str(folder), [] if _ignored(f"{folder}/", ignores) else ignores)


def _read(folder: str, name: str) -> Ignores:
    try:
        return [(len(folder.rstrip("/")) + 1, Patterns(read_text(Path(folder, name)).split("\n")))]
    except (OSError, NotText):
        return []


def _ignored(path: str, ignores: Ignores) -> bool:
    for start, patterns in reversed(ignores):
        if (verdict := patterns.verdict(path[start:])) is not None:
            return verdict
    return False


def _walk(folder: str, ignores: Ignores, named: bool = True) -> Iterator[str]:
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except OSError:
        return
    if "pyvenv.cfg" in entries and not named:  # a virtual environment, whether ignored or not
        return
    if ".gitignore" in entries:
        ignores = ignores + _read(folder, ".gitignore")
    for name in sorted(entries.keys() - NEVER_LISTED):
        entry = entries[name]
        if entry.is_dir(follow_symlinks=False):
            if not _ignored(entry.path + "/", ignores):
                yield from _walk(entry.path, ignores, named=False)
        elif os.path.isfile(entry.path) if entry.is_symlink() else entry.is_file():
            if not (ignores and _ignored(entry.path, ignores)):
                yield entry.path
