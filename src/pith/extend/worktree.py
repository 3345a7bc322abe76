"""`--worktree NAME`: work outside the user's checkout, and commit the result on the branch `pith/NAME`."""

from __future__ import annotations

import asyncio
import fcntl
import textwrap
from pathlib import Path
from typing import IO

from pith.coding_agent import CodingAgent
from pith.config import SettingsError
from pith.core.events import Notice, Outcome
from pith.core.journal import Journal, JournalError
from pith.core.messages import UserMessage, Value
from pith.workspace import git, sessions, worktrees
from pith.workspace.folders import private_folder
from pith.workspace.place import Workspace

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


def setup(agent: CodingAgent) -> None:
    if not isinstance(workspace := agent.workspace, InWorktree):
        return
    tree, branch, task = workspace.tree, workspace.branch, ""
    agent.instructions.append(
        f"This folder is a git worktree. Stay on its branch, {branch}: pith commits your changes."
    )

    @agent.on("session_start")
    def announce() -> None:
        place = Place(workspace.name, str(workspace.root))
        if agent.records(RECORD, Place)[-1:] != [place]:
            agent.record(RECORD, place)
            if agent.context.prefix:
                agent.note(f"The workspace is now {workspace.root}, a git worktree on {branch}. Work only there.")
        text = f"Working in {workspace.root}, on the branch {branch}."
        if workspace.is_new and git.run(tree.checkout, "status", "--porcelain"):
            text += " Your uncommitted changes are not in it."
        agent.emit(Notice("worktree", text))

    @agent.on("turn_start")
    def note_the_task(message: UserMessage) -> None:
        nonlocal task
        task = agent.filter(message.text)

    def commit(message: str) -> None:
        try:
            if made := worktrees.commit(tree, branch, message):
                agent.emit(Notice("worktree", f"Committed {made[:8]} on {branch}."))
        except git.GitError as error:
            agent.emit(Notice("worktree", f"Not committed: {error} The work is in {tree.path}.", "warning"))

    @agent.on("turn_end")
    def commit_the_turn(outcome: Outcome) -> None:
        if outcome.status != "interrupted":  # which should be quick; the next commit takes its changes
            commit(_message(task, outcome))

    @agent.on("session_end")
    async def leave() -> None:
        with workspace.lock:
            await asyncio.shield(workspace.shell.close())  # nothing may still be writing
            commit(f"Unfinished: {_subject(task, 60)}" if agent.turn.status == "interrupted" else "Further changes")
            try:
                removed = worktrees.remove_if_unchanged(tree, branch)
            except git.GitError:
                removed = False
        kept = f"The worktree is kept in {tree.path}. To take its work: git merge {branch}"
        agent.emit(Notice("worktree", "Nothing changed, so the worktree was removed." if removed else kept))


def _message(task: str, outcome: Outcome) -> str:
    if outcome.status == "done":
        return f"{_subject(task, 72)}\n\n{outcome.answer[:2000]}".strip()
    return f"Unfinished: {_subject(task, 60)}\n\n{outcome.reason}"


def _subject(task: str, width: int) -> str:
    line = task.strip().partition("\n")[0]
    return textwrap.shorten(line, width, placeholder="").strip() or line[:width] or "Changes by pith"


def _lock(path: Path, name: str) -> IO[bytes]:
    file = open(private_folder(path.parent) / f"{path.name}.lock", "ab")  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise worktrees.WorktreeError(f"Another pith is using the worktree {name}. Choose another name.") from None
    return file
