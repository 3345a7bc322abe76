"""The workspace as it was when a turn's attempts began, and the way back to it."""

import asyncio
import time
from typing import NamedTuple, Self

from pith import CodingAgent
from pith.plugins.undo import checkpoints
from pith.plugins.undo.checkpoints import Change, CheckpointError, history, restoring
from pith.plugins.undo.checkpoints.turnlog import CallStart, TurnLog


class Rollback(NamedTuple):
    how: str  # a command that shows the attempt, unless it changed no covered file
    restored_in_git: list[str]
    left: list[str]


class StartingPoint:
    def __init__(self, agent: CodingAgent) -> None:
        self._agent, self._store = agent, checkpoints.of(agent.workspace)
        self._checkpoint = self._inventory = self._why_not = ""
        self._began = time.time_ns()
        # Only undo can tell what a command changed from what the user saved meanwhile.
        self._has_undo = "undo" in agent.plugins

    @classmethod
    async def take(cls, agent: CodingAgent) -> Self:
        start = cls(agent)
        store = start._store
        try:
            start._checkpoint = await asyncio.to_thread(store.take)
            if not start._has_undo:
                start._inventory = await asyncio.to_thread(lambda: store.save_inventory(store.inventory()))
        except CheckpointError as error:  # it matters only if there comes to be something to roll back
            start._why_not = str(error)
        return start

    async def changed(self) -> dict[str, bool]:
        """The files that the attempt changed, each with whether it was there before."""
        own = self._agent.turn.changed
        try:
            _, changes = await asyncio.to_thread(self._since)
        except CheckpointError:
            return dict.fromkeys(sorted(own), True)
        files = (change for change in changes if not change.of_folder)
        return {change.path: bool(change.new) for change in files if change.path in own or not self._has_undo}

    async def roll_back(self, name: str) -> Rollback:
        """Keeps the attempt under a name first."""
        store = self._store
        end, changes = await asyncio.to_thread(self._since)
        how = await asyncio.to_thread(store.keep, end, name, self._checkpoint) if changes else ""
        if how:
            self._agent.record("attempts.kept", how, sync=True)
        unsure = await self.changed()
        if self._has_undo:
            log = await asyncio.to_thread(history.running_turn, store, self._agent)
        else:
            log = await asyncio.to_thread(
                TurnLog.since_checkpoint, store, CallStart(self._checkpoint, {}, self._inventory), self._began
            )
        if not log:
            return Rollback(how, [], sorted(unsure))
        done = restoring.roll_back(store, log)  # not in a thread: an interrupt must not leave it half done
        left = [f"{path} ({why})" for path, why in done.left.items()]
        left += sorted(unsure.keys() - log.by_path.keys() - done.left.keys())
        return Rollback(how, done.git.restored, left + done.git.stays)

    def _since(self) -> tuple[str, list[Change]]:
        """The present checkpoint, and what leads from it back to the start."""
        if not self._checkpoint:
            raise CheckpointError(self._why_not)
        end = self._store.take(like=self._checkpoint)
        return end, self._store.changes(end, self._checkpoint)
