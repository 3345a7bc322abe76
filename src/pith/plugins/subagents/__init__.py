import asyncio
from functools import cache
from itertools import takewhile
from pathlib import Path

from pith import Action, CodingAgent, Effects, Json, Output, Plugin, Reply, Result, Section, ToolError
from pith.events import Notice
from pith.host.git import GitError
from pith.host.settings import Count
from pith.plugins.subagents import kinds
from pith.plugins.subagents.child import RECORD, Child, Started
from pith.plugins.subagents.fork import Fork
from pith.plugins.subagents.kinds import Kind

DEFAULT_SLOTS = 4
DESCRIPTION = """\
Give a task to a sub-agent with a fresh context, and get its report. Calls in one reply may run at once.

Args:
    task: complete in itself, since the sub-agent sees nothing of this conversation
    kind: """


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
    scheduler = Scheduler(agent)

    def effects(task: str, kind: str) -> Effects:
        if not task.strip():
            raise ToolError("The task is empty. Say all that the sub-agent needs to know.")
        writes = not scheduler.kind(kind).read_only
        return Effects(read_only=True, alone=writes and not scheduler.workers_run_together())

    async def delegate(task: str, kind: str = "worker") -> Output:
        return await scheduler.run(task, scheduler.kind(kind))

    delegate.__doc__ = DESCRIPTION + "; ".join(f"{kind.name}: {kind.description}" for kind in scheduler.kinds.values())
    agent.tool(delegate, name="agent", effects=effects)
    agent.on("before_tool", order="first")(scheduler.wait_for_workers)

    @agent.on("session_start")
    def report_unfinished_workers() -> None:
        """A worker that was killed with pith could not say where its changes are."""
        newest = takewhile(lambda message: isinstance(message, Result), reversed(agent.context.messages))
        cut_off = {m.call_id for m in newest if isinstance(m, Result) and m.name == "agent" and m.status == "unknown"}
        for started in agent.records(RECORD, Started) if cut_off else ():
            if started.call_id in cut_off and started.worktree and Path(started.worktree).is_dir():
                text = f"An unfinished {started.kind} left its files in {started.worktree}."
                agent.emit(Notice("subagents", text, "warning"))
                agent.note(text)


class Scheduler:
    def __init__(self, parent: CodingAgent) -> None:
        self._parent = parent
        self.kinds = kinds.load(parent)
        self._slots = cache(asyncio.Semaphore)  # by their number, which changes with the model
        self._checkout = asyncio.Lock()  # held while the parent's files are copied or changed
        self._workers: set[asyncio.Task[object]] = set()

    def kind(self, name: str) -> Kind:
        if kind := self.kinds.get(name.strip().lower() or "worker"):
            return kind
        raise ToolError(f"There is no kind {name!r}. The kinds are: {', '.join(self.kinds)}.")

    def slots(self) -> int:
        """A local server that is not known to have several slots would lose its cache at every switch between them."""
        info = self._parent.model.info
        served = info.slots or (1 if info.local and info.server != "vllm" else DEFAULT_SLOTS)
        return self._parent.settings_of(SubagentSettings).subagents_at_once or min(served, DEFAULT_SLOTS)

    def workers_run_together(self) -> bool:
        asked = (self.kinds.get(str(call.get("kind") or "worker").strip().lower()) for call in self._calls().values())
        return self.slots() > 1 and sum(not kind.read_only for kind in asked if kind) > 1

    async def wait_for_workers(self, action: Action) -> None:
        """A later call of the same reply must see the workers' changes."""
        running = self._parent.running_call
        if action.call.name != "agent" and not (running and running.id == action.call.id):
            await asyncio.sleep(0)  # a worker that was just launched has yet to take its first step
            if self._workers:
                await asyncio.wait(self._workers)

    async def run(self, task: str, kind: Kind) -> Output:
        call, this, together = self._parent.running_call, asyncio.current_task(), list(self._calls())
        assert call and this
        name = f"{kind.name} {together.index(call.id) + 1}" if call.id in together and together[1:] else kind.name
        child = Child(self._parent, call.id, kind, name)
        if not kind.read_only:
            self._workers.add(this)
            this.add_done_callback(self._workers.discard)
        async with self._slots(self.slots()):
            if kind.read_only:
                return await child.run_in_place(task)
            async with self._checkout:
                if not self.workers_run_together():
                    return await child.run_in_place(task)
                try:
                    await (fork := Fork(self._parent, call)).create()
                except (GitError, OSError) as error:
                    self._parent.emit(Notice("subagents", f"The {name} takes its turn in the workspace. {error}"))
                    return await child.run_in_place(task)
            return await child.run_in_fork(task, fork, self._checkout)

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
