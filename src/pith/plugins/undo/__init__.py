"""Undo that includes the shell. Its machinery is imported only once something is about to change."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pith import Action, CodingAgent, Outcome, Plugin, Refusal, Result, UserMessage

if TYPE_CHECKING:
    from pith.plugins.undo.recorder import Recorder

_recorders: dict[CodingAgent, Recorder] = {}  # until the session ends, so that its sub-agents find it


PLUGIN = Plugin(
    "undo", "Takes back a turn's changes, including those made by commands.", stage="guards", after=["consent"]
)


def setup(agent: CodingAgent) -> None:
    owner = agent.top
    if agent.workspace.root != owner.workspace.root:
        return  # a worktree, whose changes count when they reach the parent
    _record_calls(agent, owner)
    if agent is owner:
        _follow_the_session(agent)
        _add_commands(agent)


def _recorder(owner: CodingAgent) -> Recorder:
    from pith.plugins.undo.recorder import Recorder

    return _recorders.get(owner) or _recorders.setdefault(owner, Recorder(owner))


def _record_calls(agent: CodingAgent, owner: CodingAgent) -> None:
    running: dict[str, list[int]] = {}

    @agent.on("checkpoint")
    async def before_a_call(action: Action) -> Refusal | None:
        if action.effects.read_only:
            return None
        from pith.plugins.undo.checkpoints import CheckpointError

        try:
            number = await _recorder(owner).begin(action.effects, agent.workspace.shell.cwd)
        except (CheckpointError, OSError) as error:
            cure = "Fix that, or go on without undo: --set features.undo=false."
            agent.stop("error", f"Cannot save a checkpoint: {error}. The {action.call.name} call was not run. {cure}")
            return Refusal("Not run: no checkpoint could be saved first. Nothing was done.")
        running.setdefault(action.call.id, []).append(number)
        return None

    # This seam comes after every after_tool hook, so that a formatter's work counts as the call's.
    @agent.on("truncate")
    async def after_a_call(result: Result) -> None:
        for number in running.pop(result.call_id, []):
            agent.turn.changed.update(await _recorder(owner).end(number))

    @agent.on("turn_end")
    async def after_a_turn(outcome: Outcome) -> Outcome:
        while running:  # interrupted
            for number in running.popitem()[1]:
                agent.turn.changed.update(await _recorder(owner).end(number))
        unchanged = _recorders[agent].end_turn() if agent in _recorders else set()
        return replace(outcome, changed=tuple(sorted({*outcome.changed, *agent.turn.changed} - unchanged)))


def _follow_the_session(agent: CodingAgent) -> None:
    def marks() -> list[str]:
        return [record.kind for record in agent.journal.records.values() if record.kind in ("undo.turn", "turn_end")]

    @agent.on("session_start")
    async def after_a_crash() -> None:
        if marks()[-1:] == ["undo.turn"]:
            from pith.plugins.undo.checkpoints import CheckpointError

            with suppress(CheckpointError, OSError):  # the next change, or undo, tries again and says why
                await _recorder(agent).close_crashed_turns()

    @agent.on("turn_start")
    def before_a_turn(_: UserMessage) -> None:
        if agent in _recorders:
            _recorders[agent].end_turn()  # after a failed save, the last one was not told of its end
        if "undo.turn" in marks():
            from pith.plugins.undo.commands import tell_of_moves

            tell_of_moves(agent)

    @agent.on("session_end")
    def let_go() -> None:
        if recorder := _recorders.pop(agent, None):
            recorder.close()


def _add_commands(agent: CodingAgent) -> None:
    @agent.command("/undo")
    async def undo(words: str) -> str:
        """Take back the last turn's changes to files, those of commands too."""
        from pith.plugins.undo.commands import step

        return await step(agent, "undo", words)

    @agent.command("/redo")
    async def redo(words: str) -> str:
        """Bring back what /undo took."""
        from pith.plugins.undo.commands import step

        return await step(agent, "redo", words)

    @agent.command("/rewind")
    async def rewind(words: str) -> str:
        """Go back to before a turn: /rewind [NUMBER] [both|files|conversation]"""
        from pith.plugins.undo.commands import rewind

        return await rewind(agent, words.split())

    @agent.command("/diff")
    def diff(_: str) -> str:
        """Show what this session has changed."""
        from pith.plugins.undo.commands import diff

        return diff(agent)
