"""The files under a folder, less those that git would ignore."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from pith.host.files import lines
from pith.host.files.patterns import Patterns
from pith.host.files.text import NotText, read_unchanged
from pith.host.git import repository

NEVER_LISTED = {".git", ".hg", ".svn", ".jj", "__pycache__"}
Ignores = tuple[tuple[int, Patterns], ...]  # each with the length of its folder's path
Warn = Callable[[str], None]
_patterns = lru_cache(maxsize=1024)(Patterns)


def files(folder: Path, warn: Warn = lambda text: None) -> Iterator[str]:
    """Absolute paths, in order. Links to folders are not followed. An ignored folder, if named, is listed."""
    # A stack, since folders may be deeper than Python's recursion.
    stack = [_entries(str(folder), inherited_ignores(folder, warn), warn, named=True)]
    while stack:
        entries, ignores = stack[-1]
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if not is_ignored(entry.path + "/", ignores):
                    stack.append(_entries(entry.path, ignores, warn, named=False))
                    break
            elif os.path.isfile(entry.path) if entry.is_symlink() else entry.is_file():
                if not is_ignored(entry.path, ignores):
                    yield entry.path
        else:
            stack.pop()


def among(folder: Path, paths: Iterable[str], warn: Warn = lambda text: None) -> Iterator[str]:
    """Those of some paths under a folder that `files` would give, in its order, without a walk."""
    top = str(folder)
    rules: dict[str, Ignores | None] = {top: inherited_ignores(folder, warn) + read_ignores(top, warn)}

    def rules_in(inner: str) -> Ignores | None:
        """None for a folder that is not entered."""
        unknown = []
        while inner not in rules:
            unknown.append(inner)
            inner = os.path.dirname(inner)
        found = rules[inner]
        for inner in reversed(unknown):
            if found is None or is_ignored(f"{inner}/", found) or os.path.lexists(f"{inner}/pyvenv.cfg"):
                found = None
            elif os.path.lexists(f"{inner}/.gitignore"):
                found += read_ignores(inner, warn)
            rules[inner] = found
        return found

    for path in sorted(paths, key=lambda path: path.replace("/", "\0")):
        ignores = rules_in(path.rpartition("/")[0] or "/")
        if ignores is not None and not is_ignored(path, ignores):
            yield path


def _entries(folder: str, ignores: Ignores, warn: Warn, named: bool) -> tuple[Iterator[os.DirEntry[str]], Ignores]:
    """What a folder holds, and the rules that apply in it."""
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except OSError:
        entries = {}
    if "pyvenv.cfg" in entries and not named:  # a virtual environment, whether ignored or not
        entries = {}
    if ".gitignore" in entries:
        ignores += read_ignores(folder, warn)
    return (entries[name] for name in sorted(entries.keys() - NEVER_LISTED)), ignores


def inherited_ignores(folder: Path, warn: Warn = lambda text: None) -> Ignores:
    """The rules from above a folder in its repository. None hold in a folder that they ignore."""
    if not (top := repository.top_of(folder)):
        return ()
    ignores = read_ignores(str(top), warn, ".git/info/exclude")
    for parent in reversed(folder.parents):
        if parent.is_relative_to(top):
            ignores += read_ignores(str(parent), warn)
    return () if folder != top and is_ignored(f"{folder}/", ignores) else ignores


def read_ignores(folder: str, warn: Warn = lambda text: None, name: str = ".gitignore") -> Ignores:
    try:
        rules = tuple(row for row in lines.split(read_unchanged(Path(folder, name))) if row and row[0] != "#")
    except NotText as error:
        warn(f"{Path(folder, name)} {error}, so what it ignores is searched too.")
        return ()
    except OSError:
        return ()
    return ((len(folder.rstrip("/")) + 1, _patterns(rules)),) if rules else ()


def is_ignored(path: str, ignores: Ignores) -> bool:
    for start, patterns in reversed(ignores):
        if (verdict := patterns.verdict(path[start:])) is not None:
            return verdict
    return False
