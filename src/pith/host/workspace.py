"""The workspace: the folder that a session works in, and its shell."""

import os
from collections.abc import Callable
from pathlib import Path

from pith.host.boundary import Boundary
from pith.host.files.names import respelled
from pith.host.folders import Folders
from pith.host.git import repository
from pith.host.shell.session import Shell


class Workspace:
    def __init__(self, root: Path, folders: Folders, origin: Path | None = None) -> None:
        self.root = root.resolve()
        self.origin = origin or self.root  # the user's own checkout, when the root is a worktree of it
        self.folders = folders
        self._top = repository.top_of(self.origin) or self.origin
        worktrees = folders.of_project("worktrees", self._top)
        self._worktrees = f"{worktrees}/"
        self.boundary = Boundary(self.root, folders)
        self.boundary.readable.append(worktrees)
        self.shell = Shell(self.root, self.boundary.temp)
        self.hiding: list[Callable[[Path], bool]] = []  # rules that keep a file out of listings and searches

    def resolve(self, path: str | Path) -> Path:
        """The real file that a path names: from the shell's directory, with links followed.

        A missing name means the one that differs only in its kind of space, apostrophe or accent form.
        """
        found = self.locate(asked := self.shell.cwd / os.path.expanduser(path))
        if not os.path.lexists(found):
            for spelling in dict.fromkeys([found, asked]):  # they differ where commands have their own /tmp
                if (existing := respelled(spelling)) != spelling:
                    return self.locate(existing)
        return found

    def locate(self, path: Path) -> Path:
        """The real file at an absolute path."""
        found = Path(os.path.realpath(path))
        if self.shell.sandbox and (private := self.shell.sandbox.locate(found)) != found:
            # Commands have a /tmp of their own. The real one still serves for a file that only it has.
            if os.path.lexists(private) or not os.path.lexists(found):
                return Path(os.path.realpath(private))
        return found

    def show(self, path: Path) -> str:
        """A path as the model should write it."""
        cwd = self.shell.cwd
        if path.is_relative_to(cwd):
            return str(path.relative_to(cwd))
        near = path.is_relative_to(self.root) and cwd.is_relative_to(self.root)
        return os.path.relpath(path, cwd) if near else str(path)

    def relative(self, path: Path) -> str:
        """A path as it is reported and stored: from the root, or else absolute."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    @property
    def directory(self) -> str:
        """Where the model's relative paths start, as `relative` reports it. Empty at the root."""
        return "" if self.shell.cwd == self.root else self.relative(self.shell.cwd)

    def hidden(self, path: Path) -> bool:
        return any(rule(alias) for alias in self.aliases(path) for rule in self.hiding)

    def aliases(self, path: Path) -> tuple[Path, ...]:
        """A path, and for a copy in a worktree, its original too: rules about a file hold for its copies."""
        if not (text := str(path)).startswith(self._worktrees):
            return (path,)
        return path, self._top / text[len(self._worktrees) :].partition("/")[2]
