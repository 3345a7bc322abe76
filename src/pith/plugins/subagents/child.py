"""One run of a sub-agent, with its events, questions, cost and refusals passed to its parent."""

import asyncio
import re
from pathlib import Path

from msgspec.structs import replace

from pith import Action, Answer, CodingAgent, Interrupted, Output, Question, Refusal, ToolError, Usage, Value, events
from pith.host.shell.output import shorten
from pith.host.words import some
from pith.plugins.subagents.fork import MAX_NAMED, Fork
from pith.plugins.subagents.kinds import Kind

RECORD = "subagents.started"
MAX_REPORT = 8000  # characters
ROLE = (
    "You are a sub-agent. The agent that sent you sees only your last message, so make that a short, "
    "complete report: what you found or changed, and what is left."
)
IN_A_COPY = (
    "Other agents work at the same time, so this folder is your own copy of the project; your changes are merged "
    "afterwards. Files that git ignores, such as installed packages, are only in the original, {original}. "
    "Do not commit."
)
_NOT_FORWARDED = (events.TextDelta, events.ReasoningDelta, events.Restarted, events.State)


class SubagentEvent(events.Event, tag="subagent_event"):
    """One of a sub-agent's own events. It is wrapped, so that its TurnEnded is never taken for the parent's."""

    call_id: str  # of the parent's `agent` call
    name: str  # such as "explorer", or "worker 2" when several run
    event: events.Event


class Started(Value):
    """In the parent's journal: where to find the child's."""

    call_id: str
    kind: str
    session: str
    worktree: str = ""


class Child:
    agent: CodingAgent  # made when it runs

    def __init__(self, parent: CodingAgent, call_id: str, kind: Kind, name: str) -> None:
        self._parent, self._call_id, self._kind, self._name = parent, call_id, kind, name
        self._charged = Usage(cost=0.0)

    async def run_in_place(self, task: str) -> Output:
        try:
            report = await self._run(task)
        except asyncio.CancelledError:
            changed = some(sorted(self.agent.turn.changed), MAX_NAMED) or "none seen"
            raise Interrupted(f"The {self._name} was interrupted. Files changed so far: {changed}.") from None
        changed = some(sorted(self.agent.turn.changed), MAX_NAMED)
        return replace(report, text=f"{report.text}\n[Files changed: {changed}]") if changed else report

    async def run_in_fork(self, task: str, fork: Fork, checkout: asyncio.Lock) -> Output:
        ours, theirs = self._parent.workspace.root, fork.tree.root
        try:
            report = await self._run(_replace_root(task, ours, theirs), theirs)
            async with checkout:
                merged = Output(fork.keep(), failed=True) if report.failed else await fork.merge()
        except asyncio.CancelledError:
            raise Interrupted(f"The {self._name} was interrupted. {fork.keep()}") from None
        except Exception as error:
            raise ToolError(f"The {self._name} failed: {error}\n{fork.keep()}") from error
        return replace(merged, text=f"{_replace_root(report.text, theirs, ours)}\n[{merged.text}]")

    async def _run(self, task: str, root: Path | None = None) -> Output:
        parent, kind = self._parent, self._kind
        self.agent = agent = parent.spawn(model=kind.model, root=root, on_question=self._ask, tools=kind.tools)
        agent.instructions += [ROLE, kind.prompt]
        if root:
            agent.instructions.append(IN_A_COPY.format(original=parent.workspace.root))
        agent.listen(self._forward)
        for tool in [tool for tool in agent.tools if not kind.allows(tool)]:  # the setting spares a program's own tools
            del agent.tools[tool]
        agent.on("before_tool", order="first")(self._enforce_kind)
        try:
            async with agent:
                parent.record(RECORD, Started(self._call_id, kind.name, agent.journal.id, str(root or "")))
                if (cwd := agent.workspace.shell.cwd) != agent.workspace.root:
                    agent.note(f"The directory is {cwd}, and relative paths in all tools start there.")
                outcome = await agent.run_async(task)
        finally:
            parent.turn.denied |= agent.turn.denied
            if not root:
                parent.turn.changed |= agent.turn.changed
            self._charge_parent()
        limit, finished = min(MAX_REPORT, parent.output_limit * 2 // 3), outcome.status in ("done", "refused")
        report = shorten(outcome.answer.strip(), limit, parent.workspace.folders.spill) or "(no report)"
        if outcome.status != "done":
            report += f"\n[The {self._name} {'finished' if finished else 'did not finish'}. {outcome.reason}]"
        return Output(report, failed=not finished)

    def _enforce_kind(self, action: Action) -> Refusal | None:
        if not self._kind.allows(action.call.name):  # one that arrived late
            return Refusal(f"Not run: {action.call.name} is not among your tools.")
        if self._kind.read_only and not action.effects.read_only:
            return Refusal("Not run: you may only read and search. Say in your report what should be changed.")
        return None

    def _forward(self, event: events.Event) -> None:
        if isinstance(event, events.Replied):  # step by step, so that a limit on cost holds while it works
            self._charge_parent()
        if not isinstance(event, _NOT_FORWARDED):
            self._parent.emit(SubagentEvent(self._call_id, self._name, event))

    async def _ask(self, question: Question) -> Answer | None:
        return await self._parent.ask(replace(question, text=f"[{self._name}] {question.text}"))

    def _charge_parent(self) -> None:
        used, paid = self.agent.turn.usage, self._charged
        if used != paid:
            self._charged = used
            cost = None if used.cost is None or paid.cost is None else used.cost - paid.cost
            tokens = (used.input - paid.input, used.cached - paid.cached, used.output - paid.output)
            self._parent.spend(Usage(*tokens, cost, used.cache_written - paid.cache_written))


def _replace_root(text: str, old: Path, new: Path) -> str:
    """Models write absolute paths, and each of the two agents may work only in its own folder."""
    return re.sub(rf"(?<![\w./-]){re.escape(str(old))}(?![\w-]|\.\w)", lambda _: str(new), text)
