"""When notes are merged unasked: at a moment when nobody waits for the model."""

from __future__ import annotations

import asyncio

from pith import CodingAgent, ModelError, Outcome
from pith.events import Notice
from pith.plugins.memory import merging
from pith.plugins.memory.keeping import notebook_of
from pith.plugins.memory.notebook import NotebookError

LONGEST_MERGE_AT_EXIT = 120  # seconds


def merge_when_nobody_waits(agent: CodingAgent) -> None:
    running: set[asyncio.Task[None]] = set()

    def is_due() -> bool:
        try:  # a run with nobody there makes no request but its steps
            return bool(agent.can_ask) and merging.is_due(agent, notebook_of(agent))
        except NotebookError:
            return False

    def has_one_slot() -> bool:
        """There, any other request would cost the session its cached prefix."""
        return agent.model.info.local and (agent.model.info.slots or 1) == 1

    async def merge(seconds: float | None) -> None:
        try:
            async with asyncio.timeout(seconds):
                agent.emit(Notice("memory", await merging.merge(agent, notebook_of(agent))))
        except (NotebookError, ModelError, TimeoutError) as error:
            why = str(error) or "The merge took too long."
            agent.emit(Notice("memory", f"{why} The notes stay pending.", "warning"))

    @agent.on("turn_end")
    def between_turns(outcome: Outcome) -> None:
        if outcome.status == "done" and not running and not has_one_slot() and is_due():
            running.add(task := asyncio.create_task(merge(None)))
            task.add_done_callback(running.discard)

    @agent.on("session_end", order="last")  # Ctrl-C in a slow merge must not skip another plug-in's clean-up
    async def at_the_end() -> None:
        for task in list(running):
            task.cancel()
            await asyncio.wait([task])
        if has_one_slot() and agent.turn.steps and agent.turn.status == "done" and is_due():
            agent.emit(Notice("memory", "Merging this project's notes. Ctrl-C skips it, and loses nothing."))
            await merge(LONGEST_MERGE_AT_EXIT)
