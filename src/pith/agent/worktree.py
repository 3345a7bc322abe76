"""Which worktree a session works in. This is decided before there is an agent, and so before any plug-in."""

from __future__ import annotations

from pathlib import Path

from pith.agent import sessions
from pith.core.journal import Journal, JournalError
from pith.host import git
from pith.host.git import worktrees
from pith.host.git.named_worktree import RECORD, InWorktree, Place
from pith.host.settings import SettingsError
from pith.host.workspace import Workspace


def latest_session(home: Workspace, name: str) -> Path:
    """With several worktrees under way, `--continue --worktree NAME` means the latest session in that one."""
    for path in sessions.recent(home.folders, home.root):
        places = [record.read(Place) for record in sessions.read(path).records.values() if record.kind == RECORD]
        if places and places[-1].name == name:
            return path
    raise JournalError(f"No session has worked in the worktree {name}. Leave out --continue to begin one.")


def enter(home: Workspace, name: str | None, journal: Journal) -> Workspace:
    """The workspace for a session. One that worked in a worktree goes back there, asked or not."""
    places = [record.read(Place) for record in journal.records.values() if record.kind == RECORD]
    if name is None and not places:
        return home
    try:
        return InWorktree(home, places[-1].name if name is None else name)
    except (git.GitError, OSError) as error:
        journal.close()
        plain = isinstance(error, worktrees.WorktreeError)
        raise SettingsError(str(error) if plain else f"Cannot make the worktree: {error}") from None
