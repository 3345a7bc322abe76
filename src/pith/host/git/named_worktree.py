"""A workspace in a named worktree, and the record by which a session finds it again."""

from __future__ import annotations

import fcntl
from pathlib import Path
from typing import IO

from pith.core.messages import Value
from pith.host.folders import private_folder
from pith.host.git import worktrees
from pith.host.workspace import Workspace

RECORD = "worktree.place"


class Place(Value):
    name: str
    root: str


class InWorktree(Workspace):
    """A workspace in a named worktree, which no other pith may use meanwhile."""

    def __init__(self, home: Workspace, name: str) -> None:
        worktrees.check_name(name)
        self.name, self.branch = name, f"pith/{name}"
        self.tree = worktrees.locate(home.folders, home.root, name)
        self.lock = _lock(self.tree.path, name)
        self.is_new = not self.tree.path.exists()
        try:
            worktrees.open_on(self.tree, self.branch)
        except BaseException:
            self.lock.close()
            raise
        super().__init__(self.tree.root, home.folders, home.root)


def _lock(path: Path, name: str) -> IO[bytes]:
    file = open(private_folder(path.parent) / f"{path.name}.lock", "ab")  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise worktrees.WorktreeError(f"Another pith is using the worktree {name}. Choose another name.") from None
    return file
