"""One run of a sub-agent, with its events, questions, cost and refusals passed to its parent."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pith import Action, Answer, CodingAgent, Outcome, Question, Refusal, Usage, Value, events
from pith.core.tools import running_call
from pith.events import Event
from pith.host.workspace import Workspace
from pith.plugins.subagents.kinds import Kind
from pith.plugins.subagents.progress import SubagentEvent

RECORD = "subagents.started"
ROLE = (
    "You are a sub-agent. The agent that sent you sees only your last message, so make that a short, "
    "complete report: what you found or changed, and what is left."
)
_KEPT_BACK = (events.TextDelta, events.ReasoningDelta, events.Restarted, events.State)


class Started(Value):
    """In the parent's journal: where to find the child's."""

    call_id: str
    kind: str
    session: str
    worktree: str = ""


class Child:
    def __init__(self, parent: CodingAgent, kind: Kind, name: str, root: Path | None = None, advice: str = "") -> None:
        self._parent, self._name, self._call_id = parent, name, running_call.get().id
        self._paid = Usage(cost=0.0)
        self.agent = agent = parent.spawn(model=kind.model, root=root, on_question=self._ask, tools=kind.tools)
        agent.instructions += filter(None, (ROLE, kind.prompt, advice))
        _take_over_the_shell(parent.workspace, agent.workspace)
        agent.listen(self._pass_on)
        for tool in [tool for tool in agent.tools if not kind.offers(tool)]:  # the setting spares a program's own tools
            del agent.tools[tool]
        agent.on("before_tool", order="first")(partial(_keep_to, kind))
        parent.record(RECORD, Started(self._call_id, kind.name, agent.journal.id, str(root or "")))

    async def run(self, task: str) -> Outcome:
        agent, parent = self.agent, self._parent
        try:
            async with agent:
                if (cwd := agent.workspace.shell.cwd) != agent.workspace.root:
                    agent.note(f"The directory is {cwd}, and relative paths in all tools start there.")
                return await agent.run_async(task)
        finally:
            parent.turn.denied |= agent.turn.denied
            if agent.workspace.root == parent.workspace.root:
                parent.turn.changed |= agent.turn.changed
            self._pay()

    def _pass_on(self, event: Event) -> None:
        if isinstance(event, events.Replied):  # step by step, so that a limit on cost holds while it works
            self._pay()
        if not isinstance(event, _KEPT_BACK):
            self._parent.emit(SubagentEvent(self._call_id, self._name, event))

    async def _ask(self, question: Question) -> Answer | None:
        return await self._parent.ask(replace(question, text=f"[{self._name}] {question.text}"))

    def _pay(self) -> None:
        used, paid = self.agent.turn.usage, self._paid
        if used != paid:
            self._paid = used
            cost = None if used.cost is None or paid.cost is None else used.cost - paid.cost
            tokens = (used.input - paid.input, used.cached - paid.cached, used.output - paid.output)
            self._parent.spend(Usage(*tokens, cost, used.cache_written - paid.cache_written))


def _take_over_the_shell(parent: Workspace, child: Workspace) -> None:
    """The task's relative paths start at the parent's directory, and its commands may need an activated venv."""
    child.shell.exported = dict(parent.shell.exported)
    cwd = parent.shell.cwd
    if cwd.is_relative_to(parent.root) and (same := child.root / cwd.relative_to(parent.root)).is_dir():
        child.shell.cwd = same


def _keep_to(kind: Kind, action: Action) -> Refusal | None:
    if not kind.offers(action.call.name):  # one that arrived late
        return Refusal(f"Not run: {action.call.name} is not among your tools.")
    if kind.read_only and not action.effects.read_only:
        return Refusal("Not run: you may only read and search. Say in your report what should be changed.")
    return None
