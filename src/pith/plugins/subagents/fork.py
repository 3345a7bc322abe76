"""A worker's own worktree, and how its changes come back: whole, or not at all."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pith import Action, Call, CodingAgent, Effects, Output
from pith.host import git, worktrees
from pith.host.files import atomic
from pith.host.words import some

T = TypeVar("T")
MAX_NAMED = 20  # files, in a report


class Fork:
    def __init__(self, parent: CodingAgent, call: Call) -> None:
        self._parent, self._call = parent, call
        self.tree = worktrees.locate(parent.workspace.folders, parent.workspace.root, f"worker@{os.urandom(3).hex()}")
        self._base = ""

    async def create(self) -> None:
        try:
            self._base = await _uninterrupted(lambda: worktrees.fork(self.tree))
        except BaseException:
            with suppress(git.GitError):
                self.tree.remove()
            raise

    async def merge(self) -> Output:
        """Apply the worker's changes to the parent's files, if its guards agree and nothing conflicts."""
        tree, parent = self.tree, self._parent
        try:
            patch = await _uninterrupted(lambda: worktrees.merged(tree, self._base, tree.stage()))
            paths = tuple(tree.checkout / name for name in patch.names)
            if paths:
                # Allowed, since each change was approved when the worker made it.
                action = Action(self._call, parent.tools["agent"], Effects(writes=paths), allowed=True)
                if refusal := await parent.authorize(action):
                    parent.turn.denied |= refusal.wants_consent
                    return Output(self.keep(refusal.reason), failed=True)
                worktrees.apply(tree, patch)  # with no await, so that an interrupt cannot fall inside it
        except worktrees.Conflict as conflict:
            why = f"They conflict with changes made since it began:\n{str(conflict)[:1000]}"
            return Output(self.keep(why), failed=True)
        except git.GitError as error:
            return Output(self.keep(str(error)), failed=True)
        changed = [parent.workspace.relative(path) for path in paths]
        parent.turn.changed.update(changed)
        text = f"Its changes were applied: {some(changed, MAX_NAMED)}." if changed else "It changed no files."
        return Output(text + self._clean_up(), diff=patch.data.decode(errors="replace"))

    def keep(self, why: str = "It did not finish.") -> str:
        """Keep the worker's changes, and say where they are."""
        tree = self.tree
        try:
            patch = worktrees.patch_between(tree.checkout, self._base, tree.stage())
            if not patch.names:
                return "It changed no files." + self._clean_up()
            atomic.write(saved := tree.path.with_suffix(".patch"), patch.data, 0o600)
        except (git.GitError, OSError) as error:
            return f"None of its changes were applied: {error}\nIts files are kept in {tree.path}."
        where = f"Its changes to {some(patch.names, MAX_NAMED)} are kept as the patch {saved}, and in {tree.path}."
        return f"None of its changes were applied. {why}\n{where}"

    def _clean_up(self) -> str:
        """Remove the worktree, unless it holds files that no patch can carry."""
        try:
            if left := self.tree.not_in_patches():
                return f" Ignored files and inner repositories ({some(left, MAX_NAMED)}) were left in {self.tree.path}."
            self.tree.remove()
        except git.GitError as error:
            return f" Its worktree {self.tree.path} could not be removed: {error}"
        return ""


async def _uninterrupted(work: Callable[[], T]) -> T:
    """Run git in a thread. An interrupt waits for it, or it would go on behind the clean-up."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
