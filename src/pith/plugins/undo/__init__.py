"""Undo that includes the shell. Most of its code is imported only once something is about to change."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pith import Action, CodingAgent, Outcome, Plugin, Refusal, Result, Section, UserMessage
from pith.host.settings import Count

if TYPE_CHECKING:
    from pith.plugins.undo.recorder import Recorder


class UndoSettings(Section):
    undo_days: Count = 30
    """Days for which a turn can be undone."""
    undo_megabytes: Count = 2000
    """The size past which a workspace's checkpoint store drops its oldest turns."""


PLUGIN = Plugin(
    "undo",
    "Takes back a turn's changes, including those made by commands.",
    stage="guards",
    after=["consent"],
    settings=UndoSettings,
)
PLUGINS = ["changed_files"]
COMMANDS = {
    "undo": "Take back the last turn's changes to files, those of commands too.",
    "redo": "Bring back what /undo took.",
    "rewind": "Go back to before a turn: /rewind [NUMBER] [both|files|conversation]",
    "diff": "Show what this session changed, all that is uncommitted, or a branch: /diff [tree | BASE] [--stat]",
}


class UndoState:
    """Shared with sub-agents, whose changes belong to the top agent's turn."""

    recorder: Recorder | None = None


def setup(agent: CodingAgent) -> None:
    if agent.workspace.root != agent.top.workspace.root:
        return  # a worktree, whose changes count when they reach the parent
    state = agent.top.state(UndoState)
    running: dict[str, list[int]] = {}

    def recorder() -> Recorder:
        from pith.plugins.undo.recorder import Recorder

        state.recorder = state.recorder or Recorder(agent.top)
        return state.recorder

    async def end_call(call_id: str) -> None:
        for number in running.pop(call_id, []):
            agent.turn.changed.update(await recorder().end(number))

    @agent.on("checkpoint")
    async def before_call(action: Action) -> Refusal | None:
        if action.effects.read_only:
            return None
        from pith.plugins.undo.checkpoints import CheckpointError

        try:
            number = await recorder().begin(action.effects, agent.workspace.shell.cwd)
        except (CheckpointError, OSError) as error:
            advice = "Fix that, or go on without undo: --set features.undo=false."
            agent.stop("error", f"Cannot save a checkpoint: {error}. The {action.call.name} call was not run. {advice}")
            return Refusal("Not run: no checkpoint could be saved first. Nothing was done.")
        running.setdefault(action.call.id, []).append(number)
        return None

    # This seam comes after every after_tool hook, so that a formatter's work counts as the call's.
    @agent.on("truncate")
    async def after_call(result: Result) -> None:
        await end_call(result.call_id)

    @agent.on("turn_end")
    async def after_turn(outcome: Outcome) -> Outcome:
        for call_id in reversed(list(running)):  # interrupted
            await end_call(call_id)
        unchanged = state.recorder.end_turn() if state.recorder and not agent.parent else set()
        return replace(outcome, changed=tuple(sorted({*outcome.changed, *agent.turn.changed} - unchanged)))

    if agent.parent:
        return

    def turn_marks() -> list[str]:
        return [record.kind for record in agent.journal.records.values() if record.kind in ("undo.turn", "turn_end")]

    @agent.on("session_start")
    async def recover() -> None:
        if turn_marks()[-1:] == ["undo.turn"]:
            from pith.plugins.undo.checkpoints import CheckpointError

            with suppress(CheckpointError, OSError):  # the next change, or undo, tries again and says why
                await recorder().close_crashed_turns()

    @agent.on("turn_start")
    def before_turn(_: UserMessage) -> None:
        if state.recorder:
            state.recorder.end_turn()  # after a failed save, the last one was not told of its end
        if "undo.turn" in turn_marks():
            from pith.plugins.undo.commands import notify_model

            notify_model(agent)

    @agent.on("session_end")
    def close() -> None:
        if state.recorder:
            state.recorder.close()
            state.recorder = None

    for name, about in COMMANDS.items():
        agent.command(name, about)(partial(_run_command, agent, name))


async def _run_command(agent: CodingAgent, name: str, words: str) -> str:
    from pith.plugins.undo import commands

    return await commands.run(agent, name, words.split())
