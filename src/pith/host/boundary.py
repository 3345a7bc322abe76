"""Where the model may read and write. File tools and every sandbox back end go by this one map."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cached_property
from pathlib import Path

from pith.host import credentials, homes
from pith.host.folders import Folders, private_folder, real
from pith.host.git import repository

# What pith keeps in its own folders and acts on later.
OWN_SETTINGS = ("config.toml", "plugins", "agents", "trust", "consent")
_OWN_RECORDS = ("sessions", "checkpoints", "mask-key", "mcp-logins", credentials.FILE)


class Access(Enum):
    HIDDEN = "hidden"
    READ = "read"
    WRITE = "write"


Areas = dict[Path, Access]


def access_in(areas: Areas, path: Path) -> Access:
    """The innermost area decides. What lies in none can be read."""
    text, found, longest = f"{path}/", Access.READ, -1
    for place, access in areas.items():
        if len(start := str(place).rstrip("/")) > longest and text.startswith(f"{start}/"):
            found, longest = access, len(start)
    return found


def writable_ancestors(areas: Areas, paths: Iterable[Path]) -> list[Path]:
    """The folders that a command could rename, and so move one of these paths."""
    movable = (path for path in paths if access_in(areas, path.parent) is Access.WRITE)
    return [above for path in movable for above in path.parents if access_in(areas, above) is Access.WRITE]


class Boundary:
    """Every path that it takes or gives has its links resolved."""

    def __init__(self, root: Path, folders: Folders) -> None:
        self.root, self.folders = root, folders
        self.configured = False
        self.added: list[Path] = []  # further folders to work in
        self.hidden: list[Path] = []  # further folders that nothing may read
        self.hook_scripts: list[Path] = []  # in the workspace, and run outside the sandbox
        # Outside the workspace, and yet read without a question.
        self.readable = [folders.spill, folders.config / "skills"]
        # Short, since a socket's whole path may have only about 100 bytes.
        self.temp = real("/tmp" if os.access("/tmp", os.W_OK) else os.environ.get("TMPDIR", "/var/tmp"))
        self.temp /= f"pith-{os.urandom(6).hex()}"

    def configure(self, added: list[Path], hidden: list[Path], scripts: list[Path], parent: Boundary | None) -> None:
        """Fix the boundary, before a command could move it with a link. Then only `readable` and `add` widen it."""
        self.configured, self.added, self.hidden, self.hook_scripts = True, added, hidden, scripts
        if parent:
            self.added, self.temp = parent.added, parent.temp
            self.hidden += parent.hidden
            self.readable += [parent.root, *parent.readable]
        _ = self.for_tools, self._repositories
        self._create_exposed_folders()

    def add(self, folder: Path) -> None:
        """One more folder to work in. The others are not looked up again, as a command may have put links in them."""
        self._repositories.extend(repository.git_folders(folder))
        self.for_tools.update(self._work_area(folder))
        self.added.append(folder)
        vars(self).pop("exposed", None)
        self._create_exposed_folders()

    def _create_exposed_folders(self) -> None:
        for folder in self.folders:
            if folder in self.exposed:  # what does not exist cannot be hidden
                private_folder(folder)

    def _work_area(self, folder: Path) -> Areas:
        own = (*OWN_SETTINGS, *_OWN_RECORDS) if folder in self.folders else ()
        return {folder / name: Access.HIDDEN for name in own} | {folder: Access.WRITE}

    @property
    def work_folders(self) -> list[Path]:
        return [self.root, *self.added]

    def make_temp(self) -> Path:
        return private_folder(self.temp)

    @cached_property
    def for_tools(self) -> Areas:
        """What the file tools may touch."""
        hidden = dict.fromkeys([*homes.credentials(), *map(real, self.folders), *self.hidden], Access.HIDDEN)
        opened = (path for path in map(real, self.readable) if access_in(hidden, path) is Access.HIDDEN)
        areas = dict.fromkeys(opened, Access.READ) | hidden
        for folder in (*self.work_folders, self.temp):
            areas |= self._work_area(folder)
        return areas

    def for_commands(self, *, read_only: bool) -> Areas:
        """The same, with the repository and the package caches, outermost first."""
        areas = self.for_tools | dict.fromkeys(self._repositories, Access.WRITE)
        if read_only:
            areas = {path: Access.READ if access is Access.WRITE else access for path, access in areas.items()}
        else:
            areas |= dict.fromkeys(self._caches, Access.WRITE)
            # Seatbelt can protect a path that does not exist yet, but `git init` must be able to fill a new .git.
            is_mac = sys.platform == "darwin"
            protected = [real(path) for path in self.protected() if os.path.exists(path.parent if is_mac else path)]
            areas |= {path: Access.READ for path in protected if access_in(areas, path) is Access.WRITE}
        return dict(sorted(areas.items(), key=lambda area: len(area[0].parts)))

    def protected(self) -> list[Path]:
        """What lies where commands write, and yet must not change: git and pith would run it unconfined."""
        paths = list(self.hook_scripts)
        for folder in self.work_folders:
            if folder / ".pith" not in self.folders:
                paths.append(folder / ".pith")
            paths += [folder / ".git"] if os.path.isfile(folder / ".git") else repository.controls(folder / ".git")
        for git_folder in self._repositories:
            paths += repository.controls(git_folder)
        return list(dict.fromkeys(paths))

    @property
    def git_folders(self) -> list[Path]:
        """Those of the work folders' repositories. They need not exist."""
        return list(dict.fromkeys([*(folder / ".git" for folder in self.work_folders), *self._repositories]))

    def hides(self, path: Path) -> bool:
        return access_in(self.for_tools, path) is Access.HIDDEN

    def inside(self, path: Path) -> bool:
        """May this be read without a question?"""
        return within(path, [*self.work_folders, self.temp, *map(real, self.readable)])

    def why_not_writable(self, path: Path) -> str | None:
        """For the file tools."""
        if access_in(self.for_tools, path) is not Access.WRITE:
            return (
                f"{path} is outside the workspace, {self.root}. Scratch files can go in {self.temp}. "
                "Only the user can open another folder, with /add-dir or --add-dir."
            )
        if path.is_relative_to(self.temp):
            return None
        shown = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        if path in self.hook_scripts:
            return f"a hook runs {shown} outside the sandbox, so only the user may change it."
        base = max((folder for folder in self.work_folders if path.is_relative_to(folder)), key=lambda p: len(p.parts))
        parts = {part.lower() for part in path.relative_to(base).parts}  # some file systems ignore case
        for name, cure in ((".git", "Use git commands"), (".pith", "Tell the user what to put there")):
            linked = [real(base / name), *(real(place) for place in self.protected() if name in place.parts)]
            if name in parts or within(path, [place for place in linked if not base.is_relative_to(place)]):
                return f"{shown} is part of {name}, which the file tools leave alone. {cure}."
        return None

    @cached_property
    def exposed(self) -> list[Path]:
        """Hidden places inside a folder that commands write to, as when pith is started in the home folder."""
        hidden = (path for path, access in self.for_tools.items() if access is Access.HIDDEN)
        return [path for path in hidden if within(path, self.work_folders)]

    @cached_property
    def _repositories(self) -> list[Path]:
        return [found for folder in self.work_folders for found in repository.git_folders(folder)]

    @cached_property
    def _caches(self) -> list[Path]:
        """A cache that does not exist yet is made here, since a command could not make it."""
        found = []
        for path, program in homes.caches():
            if access_in(self.for_tools, path) is not Access.READ or self.root.is_relative_to(path):
                continue
            if program and not os.path.exists(path) and shutil.which(program):
                with suppress(OSError):
                    path.mkdir(parents=True)
            if os.path.exists(path):
                found.append(path)
        return found


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)
