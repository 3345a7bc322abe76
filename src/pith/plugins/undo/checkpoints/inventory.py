"""Names, sizes and times of the files that a checkpoint does not copy, to tell later which moved or are lost."""

from __future__ import annotations

import glob
import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from pith.host.workspace import Workspace
from pith.plugins.undo.checkpoints.gitstate import GitState
from pith.plugins.undo.checkpoints.walker import CACHES, PACKAGE_MARKERS, PACKAGES, VERSION_CONTROL

MOST_ENTRIES = 4000
MOST_IN_A_FOLDER = 1000
MOST_NAMED = 200
MOST_SAMPLES = 16
HEAD_BYTES = 64
_WORD = re.compile(r"""'([^'\n]+)'|"([^"\n]+)"|([^\s;&|<>()'"=]+)""")

# packages and history: folders such as node_modules and .git, which are not listed.
# named: only its presence is watched.
# witness: a sample entry of a folder that is not listed, by which that folder is recognized after a move.
Role = Literal["data", "packages", "history", "named", "witness"]


class FileInfo(NamedTuple):
    mode: int
    size: int
    modified: int
    inode: int
    role: Role = "data"
    head: str = ""  # a file's first bytes, in hex
    partial: bool = False  # a folder that was not fully listed

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def same(self, other: FileInfo | None) -> bool:
        """True after a rename too. The inode alone would not do, as a deleted file's is reused at once."""
        return other is not None and self[1:4] == other[1:4] and self.is_folder == other.is_folder


class Difference(NamedTuple):
    path: str
    old: FileInfo | None
    new: FileInfo | None


class Inventory(NamedTuple):
    roots: list[str]  # the folders and files that are not covered
    named: list[str]  # paths in the command that lie in those folders, or outside the workspace
    seen: dict[str, FileInfo]
    git: dict[str, GitState]  # by the repository's folder


def look(root: Path, path: str, role: Role = "data") -> FileInfo | None:
    try:
        found = os.lstat(f"{root}/{path}" if path[0] != "/" else path)
    except (OSError, ValueError):
        return None
    if stat.S_IFMT(found.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
        return None
    return FileInfo(
        found.st_mode, found.st_size, found.st_mtime_ns, found.st_ino, role, "", stat.S_ISDIR(found.st_mode)
    )


def parents(path: str) -> Iterator[str]:
    """The nearest comes first."""
    while path := path.rpartition("/")[0]:
        yield path


def scan(
    root: Path, roots: Iterable[str], named: Iterable[str], known: dict[str, FileInfo], skipped: Collection[str]
) -> dict[str, FileInfo]:
    """Breadth first, so that one huge folder does not crowd out the others. A `known` file is not opened again."""
    seen: dict[str, FileInfo] = {}
    folders: deque[str] = deque()

    def add(path: str, role: Role) -> None:
        if path in skipped or not (found := look(root, path, role)):
            return
        if role == "data" and found.is_folder:
            folders.append(path)
        elif role == "data" and stat.S_ISREG(found.mode):
            last = known.get(path)
            found = last if last and last[:5] == found[:5] else found._replace(head=_head(root / path))
        seen[path] = found

    for path in roots:
        add(path, "data")
    while folders:
        path = folders.popleft()
        role = _role_by_name(path)
        room = max(0, min(MOST_IN_A_FOLDER, MOST_ENTRIES - len(seen))) if role == "data" else MOST_SAMPLES
        names = _names(root / path, room + 1) if room else None
        if names and not PACKAGE_MARKERS.isdisjoint(names):
            role, room = "packages", MOST_SAMPLES
        seen[path] = seen[path]._replace(role=role, partial=names is None or len(names) > room or role != "data")
        for name in (names or [])[:room]:
            if name not in CACHES:
                add(f"{path}/{name}", "data" if role == "data" else "witness")
    for path in named:
        above = (seen[parent].role for parent in parents(path) if parent in seen)
        role = next((role for role in above if role != "witness"), "named")
        if path not in seen or seen[path].role == "witness":
            add(path, "named" if role == "history" else role)
    return seen


def differences(root: Path, before: Inventory, after: Inventory) -> list[Difference]:
    found = []
    for path in sorted(before.seen.keys() | after.seen.keys()):
        old, new = before.seen.get(path), after.seen.get(path)
        if old is None:
            above = next((before.seen[parent] for parent in parents(path) if parent in before.seen), None)
            differs = path in before.named or not (above and above.partial)
        elif (new := new or look(root, path, old.role)) is None or new.is_folder != old.is_folder:
            differs = True
        elif old.role in ("history", "named") or (old.is_folder and not old.partial):
            differs = False
        else:
            differs = not old.same(new)
        if differs and (entry := old or new) and entry.role != "witness":
            found.append(Difference(path, old, new))
    return found


def named_by(command: str, folder: Path, workspace: Workspace, uncovered: Collection[str]) -> list[str]:
    """The command's words that may be paths which no checkpoint covers. A wrong guess costs only a `stat`."""
    found, root, locate = set(), workspace.root, cache(workspace.locate)
    for match in islice(_WORD.finditer(command), MOST_NAMED):
        with suppress(OSError, ValueError):
            parent, name = os.path.split(os.path.normpath(folder / os.path.expanduser(match[match.lastindex or 0])))
            place = locate(Path(parent))
            if place.parts[1:2] in (("dev",), ("proc",), ("sys",)) or not CACHES.isdisjoint((*place.parts, name)):
                continue
            for each in islice(glob.iglob(name, root_dir=place), MOST_NAMED) if glob.has_magic(name) else [name]:
                if not (path := place / each).is_relative_to(root):
                    found.add(str(path))
                elif any(above in uncovered for above in parents(workspace.relative(path))):
                    found.add(workspace.relative(path))
    return sorted(found)


def _role_by_name(path: str) -> Role:
    name = path.rpartition("/")[2]
    return "history" if name in VERSION_CONTROL else "packages" if name in PACKAGES else "data"


def _names(folder: Path, most: int) -> list[str] | None:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, most)]
    except OSError:
        return None


def _head(path: Path) -> str:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            return (file.read(HEAD_BYTES) or b"").hex()
    except OSError:
        return ""
