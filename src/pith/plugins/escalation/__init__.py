import asyncio
from collections import Counter
from typing import NamedTuple

from pith import CodingAgent, Model, ModelError, Outcome, Plugin, Question, Reply, Rewrite, Section, Usage
from pith.events import CallFinished, Event, Noted, Notice, StepStarted
from pith.host.words import count, one_line, subject

# Kinds of journal record. Attempts write the last two, for the digest.
ACTIVE = "escalation.active"
FAILED_ATTEMPT = "attempts.failed"
LAST_OUTPUT = "attempts.output"
MOST_CALLS = 20


class Handover(NamedTuple):
    model: Model  # the one that was stuck
    steps: int
    usage: Usage
    changed: list[str]
    record: int  # the journal's last, until then


class EscalationSettings(Section):
    escalate: str | None = None
    """A stronger model that takes over after a loop stop or a failed last attempt."""


PLUGIN = Plugin(
    "escalation",
    "Hands a task that the model is stuck on to the `escalate` model.",
    stage="assist",
    after=["attempts"],
    settings=EscalationSettings,
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    escalation = agent.state(Escalation, lambda: Escalation(agent))
    agent.listen(escalation.listen)
    agent.on("turn_start")(escalation.reset)
    agent.on("before_stop")(escalation.hand_over)
    agent.on("turn_end")(escalation.hand_back)


def is_active(agent: CodingAgent) -> bool:
    """Whether the stronger model is at work. Help that was meant for the weaker one is then left out."""
    return agent.state(Escalation, lambda: Escalation(agent)).handover is not None


class Escalation:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent, self.settings = agent, agent.settings_of(EscalationSettings)
        self.reset()

    def reset(self, _: object = None) -> None:
        self._opening: Rewrite | None = None  # the conversation up to and with the task
        self._calls: Counter[str] = Counter()
        self._steering: list[str] = []
        self._first_record = self.agent.journal.head
        self.handover: Handover | None = None

    def listen(self, event: Event) -> None:
        if not self.settings.escalate:
            return
        if isinstance(event, StepStarted) and not self._opening:
            self._opening = Rewrite(tuple(self.agent.context.messages), "escalation")
        elif isinstance(event, Noted) and event.note.by_user and self._opening:
            self._steering.append(event.note.text)
        elif isinstance(event, CallFinished):
            what = one_line(subject(event.call), 100)
            ending = "ok" if event.result.status == "ok" else one_line(event.result.text[-200:], 200)
            self._calls[f"{event.call.name} {what} -> {ending}"] += 1

    async def hand_over(self, outcome: Outcome) -> str | None:
        agent, name = self.agent, self.settings.escalate
        if not name or outcome.status != "stopped" or self.handover:
            return None
        try:
            stronger = await asyncio.to_thread(agent.connect, name)
        except ModelError as error:
            agent.emit(Notice("escalation", f"Cannot hand the task to {name}: {error}", "warning"))
            return None
        digest = self._digest(outcome)
        if not await self._is_approved(stronger, digest):
            await _close(stronger)
            return None
        turn = agent.turn
        self.handover = Handover(agent.bare_model, turn.steps, turn.usage, sorted(turn.changed), agent.journal.head)
        agent.emit(Notice("escalation", f"{outcome.reason} Handing the task to {stronger.info.name}."))
        agent.record("rewrite", self._opening or Rewrite((), "escalation"))
        agent.record(ACTIVE, True)
        agent.use_model(stronger)
        return digest

    async def hand_back(self, _: Outcome) -> None:
        if not (handover := self.handover):
            return
        agent, self.handover = self.agent, None
        stronger, first = agent.bare_model, handover.usage
        agent.use_model(handover.model)
        agent.record(ACTIVE, False)
        # From the journal, since the turn's own total has no cost once any part of it lacks one.
        later = [record for record in agent.journal.branch() if record.id > handover.record]
        usages = [record.read(Reply).usage for record in later if record.kind == "reply"]
        usages += [record.read(Usage) for record in later if record.kind == "spent"]
        rest = sum(usages, Usage(cost=0.0))
        left = f", left changes in {', '.join(handover.changed[:8])}" if handover.changed else ""
        text = (
            f"{handover.model.info.name} took {_spent(handover.steps, first)}{left} and got stuck. "
            f"{stronger.info.name} then took {_spent(agent.turn.steps - handover.steps, rest)}."
        )
        agent.record("escalation.summary", text)
        agent.emit(Notice("escalation", text))
        await _close(stronger)

    async def _is_approved(self, stronger: Model, digest: str) -> bool:
        """With nobody to ask, the setting is the approval. A local address may be another machine's, too."""
        if not self.agent.can_ask:
            return True
        where = "go to its server" if stronger.info.local else "leave this machine"
        question = (
            f"The model is stuck. Hand the task to {stronger.info.name}? "
            f"The conversation, this digest and the files that it reads will {where}."
        )
        answer = await self.agent.ask(Question(question, ("yes", "no"), digest))
        return bool(answer and answer.option == "yes")

    def _digest(self, outcome: Outcome) -> str:
        turn = [record for record in self.agent.journal.branch() if record.id > self._first_record]
        lines = [f"Another model worked on this task and got stuck, so it is now yours. {outcome.reason}"]
        lines += [record.read(str) for record in turn if record.kind == FAILED_ATTEMPT]
        if calls := list(self._calls.items())[-MOST_CALLS:]:
            lines += ["Its last calls:", *(f"- {call} ({n} times)" if n > 1 else f"- {call}" for call, n in calls)]
        for record in [record for record in turn if record.kind == LAST_OUTPUT][-1:]:
            lines += ["The check's last output:", record.read(str)]
        if outcome.answer:
            lines.append(f"Its last words, which may be wrong: {one_line(outcome.answer, 400)}")
        lines += [f"Meanwhile the user said: {text}" for text in self._steering]
        if changed := ", ".join(outcome.changed[:30]):
            lines.append(f"Files that it touched, to be read before you rely on them: {changed}")
        return "\n".join(lines)


def _spent(steps: int, usage: Usage) -> str:
    cost = "price unknown" if usage.cost is None else f"${usage.cost:.4f}"
    return f"{count(steps, 'step')} ({usage.input:,} tokens in, {usage.output:,} out, {cost})"


async def _close(model: Model) -> None:
    if close := getattr(model, "aclose", None):
        await close()
