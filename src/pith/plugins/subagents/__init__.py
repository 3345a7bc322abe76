"""The agent tool: the same loop with a fresh context, of which the parent sees only a report."""

from __future__ import annotations

import asyncio
import re
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from pith import (
    Action,
    CodingAgent,
    Effects,
    Interrupted,
    Json,
    Outcome,
    Output,
    Plugin,
    Reply,
    Result,
    Section,
    ToolError,
)
from pith.core.tools import running_call
from pith.events import Notice
from pith.host.git import GitError
from pith.host.settings import Count
from pith.host.shell.spill import shorten
from pith.host.words import some
from pith.plugins.subagents import kinds
from pith.plugins.subagents.child import RECORD, Child, Started
from pith.plugins.subagents.handback import MOST_NAMED, Fork
from pith.plugins.subagents.kinds import Kind

LONGEST_REPORT = 8000  # characters
USUAL_AT_ONCE = 4
IN_A_COPY = (
    "Other agents work at the same time, so this folder is your own copy of the project; your changes are merged "
    "afterwards. Files that git ignores, such as installed packages, are only in the original, {original}. "
    "Do not commit."
)


class SubagentSettings(Section):
    subagents_at_once: Count | None = None
    """Sub-agents that may run together. Left out: the server's slots, up to 4; one if a local server names none."""


PLUGIN = Plugin(
    "subagents",
    "The `agent` tool, which gives a task to a sub-agent.",
    stage="extensions",
    after=["commands"],
    settings=SubagentSettings,
)


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    team = Team(agent)

    def effects(task: str, kind: str) -> Effects:
        if not task.strip():
            raise ToolError("The task is empty. Say all that the sub-agent needs to know.")
        return Effects(read_only=True, alone=not team.kind(kind).read_only and not team.workers_run_together())

    @agent.tool(name="agent", effects=effects)
    async def delegate(task: str, kind: str = "worker") -> Output:
        """Give a task to a sub-agent with a fresh context, and get its report. Calls in one reply may run at once.

        Args:
            task: complete in itself, since the sub-agent sees nothing of this conversation
        """
        return await team.run(task, team.kind(kind))

    about = "; ".join(f"{kind.name}: {kind.description}" for kind in team.kinds.values())
    agent.tools["agent"].spec.parameters["properties"]["kind"]["description"] = about
    agent.on("before_tool", order="first")(team.wait_for_workers)

    @agent.on("session_start")
    def point_to_stranded_work() -> None:
        """A worker that was killed with pith could not say where its changes are."""
        newest = takewhile(lambda message: isinstance(message, Result), reversed(agent.context.messages))
        cut_off = {m.call_id for m in newest if isinstance(m, Result) and m.name == "agent" and m.status == "unknown"}
        for started in agent.records(RECORD, Started) if cut_off else ():
            if started.call_id in cut_off and started.worktree and Path(started.worktree).is_dir():
                text = f"An unfinished {started.kind} left its files in {started.worktree}."
                agent.emit(Notice("subagents", text, "warning"))
                agent.note(text)


class Team:
    def __init__(self, parent: CodingAgent) -> None:
        self._parent = parent
        self.kinds = kinds.load(parent)
        self._running = 0
        self._place_freed = asyncio.Event()
        self._checkout = asyncio.Lock()  # held while the parent's files are copied or changed
        self._workers: set[asyncio.Task[object]] = set()

    def kind(self, name: str) -> Kind:
        if kind := self.kinds.get(name.strip().lower() or "worker"):
            return kind
        raise ToolError(f"There is no kind {name!r}. The kinds are: {', '.join(self.kinds)}.")

    def at_once(self) -> int:
        """A local server that is not known to have several slots would lose its cache at every turn-about."""
        info = self._parent.model.info
        served = info.slots or (1 if info.local and info.server != "vllm" else USUAL_AT_ONCE)
        return self._parent.settings_of(SubagentSettings).subagents_at_once or min(served, USUAL_AT_ONCE)

    def workers_run_together(self) -> bool:
        asked = (self.kinds.get(str(call.get("kind") or "worker").strip().lower()) for call in self._calls().values())
        return self.at_once() > 1 and sum(not kind.read_only for kind in asked if kind) > 1

    async def wait_for_workers(self, action: Action) -> None:
        """A later call of the same reply must see the workers' changes."""
        if action.call.name != "agent" and action.call.id not in self._parent.context.started:
            await asyncio.sleep(0)  # a worker that was just launched has yet to take its first step
            if self._workers:
                await asyncio.wait(self._workers)

    async def run(self, task: str, kind: Kind) -> Output:
        together = list(self._calls())
        call_id, this = running_call.get().id, asyncio.current_task()
        name = f"{kind.name} {together.index(call_id) + 1}" if call_id in together and together[1:] else kind.name
        if this and not kind.read_only:
            self._workers.add(this)
            this.add_done_callback(self._workers.discard)
        while self._running >= self.at_once():
            self._place_freed.clear()
            await self._place_freed.wait()
        self._running += 1
        try:
            if kind.read_only:
                return await self._in_place(task, kind, name)
            if self.workers_run_together() and (fork := await self._fork(name)):
                return await self._in_fork(task, kind, name, fork)
            async with self._checkout:
                return await self._in_place(task, kind, name)
        finally:
            self._running -= 1
            self._place_freed.set()

    async def _in_place(self, task: str, kind: Kind, name: str) -> Output:
        child = Child(self._parent, kind, name)
        try:
            outcome = await child.run(task)
        except asyncio.CancelledError:
            changed = some(sorted(child.agent.turn.changed), MOST_NAMED)
            raise Interrupted(f"The {name} was interrupted. Files changed so far: {changed or 'none seen'}.") from None
        changed = f"\n[Files changed: {some(outcome.changed, MOST_NAMED)}]" if outcome.changed else ""
        return Output(self._report(name, outcome) + changed, failed=not _finished(outcome))

    async def _fork(self, name: str) -> Fork | None:
        try:
            async with self._checkout:
                await (fork := Fork(self._parent)).make()
        except (GitError, OSError) as error:
            self._parent.emit(Notice("subagents", f"The {name} takes its turn in the workspace. {error}"))
            return None
        return fork

    async def _in_fork(self, task: str, kind: Kind, name: str, fork: Fork) -> Output:
        ours, theirs = self._parent.workspace.root, fork.tree.root
        try:
            child = Child(self._parent, kind, name, theirs, IN_A_COPY.format(original=ours))
            outcome = await child.run(_moved(task, ours, theirs))
            report = _moved(self._report(name, outcome), theirs, ours)
            if not _finished(outcome):
                return Output(f"{report}\n[{fork.set_aside('It did not finish.')}]", failed=True)
            async with self._checkout:
                result = await fork.hand_back()
        except asyncio.CancelledError:
            raise Interrupted(f"The {name} was interrupted. {fork.set_aside('It did not finish.')}") from None
        except Exception as error:
            raise ToolError(f"The {name} failed: {error}\n{fork.set_aside('It did not finish.')}") from error
        return replace(result, text=f"{report}\n[{result.text}]")

    def _report(self, name: str, outcome: Outcome) -> str:
        limit = min(LONGEST_REPORT, self._parent.output_limit * 2 // 3)
        report = shorten(outcome.answer.strip(), limit, self._parent.workspace.folders.spill) or "(no report)"
        if outcome.status == "done":
            return report
        return f"{report}\n[The {name} {'finished' if _finished(outcome) else 'did not finish'}. {outcome.reason}]"

    def _calls(self) -> dict[str, Json]:
        """The arguments of each `agent` call in the newest reply, also of those made through `more`."""
        reply = next((m for m in reversed(self._parent.context.messages) if isinstance(m, Reply)), Reply())
        calls = {}
        for call in reply.calls:
            if call.name == "agent":
                calls[call.id] = call.arguments
            elif call.name == "more" and call.arguments.get("tool") == "agent":
                inner = call.arguments.get("arguments")
                calls[call.id] = inner if isinstance(inner, dict) else call.arguments
        return calls


def _finished(outcome: Outcome) -> bool:
    return outcome.status in ("done", "refused")


def _moved(text: str, old: Path, new: Path) -> str:
    """Models write absolute paths, and each of the two may work only in its own folder."""
    return re.sub(rf"(?<![\w./-]){re.escape(str(old))}(?![\w-]|\.\w)", lambda _: str(new), text)
