"""Tells the new files that a build or a tool made from those that somebody wrote."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from pith.host import git

_FOLDERS = {
    *("__pycache__", "node_modules", "bower_components", "build", "_build", "dist", "target", "obj"),
    *("coverage", "htmlcov", ".nyc_output", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache"),
    *(".gradle", ".tox", ".nox", ".hypothesis", ".ipynb_checkpoints", ".zig-cache", "zig-out", "CMakeFiles"),
}
_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")  # a tool leaves one in a folder that is its own
_ENDINGS = (
    *(".pyc", ".pyo", ".o", ".a", ".so", ".dylib", ".dll", ".exe", ".class", ".rlib", ".gcda", ".gcno", ".whl"),
    *(".tsbuildinfo", ".coverage", ".DS_Store", ".eslintcache", "CMakeCache.txt"),
)
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # ELF, and Mach-O for one processor or several


def among(root: Path, untracked: Iterable[str]) -> dict[str, str]:
    """Each built file, with what stands for it in a list: the built folder that holds it, or itself.

    A folder that holds a tracked file is source, whatever its name.
    """
    tracked = {os.path.dirname(name) for name in git.text(root, "ls-files", "-z").split("\0")}
    source = {folder for name in tracked for folder in (PurePosixPath(name), *PurePosixPath(name).parents)}

    @cache
    def is_built(folder: PurePosixPath) -> bool:
        named = folder.name in _FOLDERS or folder.name.endswith((".egg-info", ".dSYM"))
        return folder not in source and (named or any(os.path.exists(root / folder / mark) for mark in _MARKS))

    found = {}
    for name in untracked:
        if folder := next(filter(is_built, reversed(PurePosixPath(name).parents)), None):
            found[name] = f"{folder}/"
        elif name.endswith(_ENDINGS) or _is_program(root / name):
            found[name] = name
    return found


def _is_program(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return file.read(4) in _PROGRAMS
    return False
