"""Notices replies that are no use: empty, repeating, promising without acting, or calling what is not there."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from pith import CodingAgent, Outcome, Plugin, Reply, Request, UserMessage
from pith.events import Notice
from pith.plugins.reply_checks.repetition import CuttingRepetition


class Fault(NamedTuple):
    what: str
    corrections: tuple[str, str]


EMPTY = Fault(
    "gave an empty reply",
    (
        "Your reply was empty. Go on with the task: call a tool, or say what the result is.",
        "Empty again. Do not think further. Make the one next call, or write one sentence on where the task stands.",
    ),
)
REPEATING = Fault(
    "repeated the same words over and over",
    (
        "Your reply began to repeat itself, and was cut off. Take the next step in a few words, or with a call.",
        "It repeated itself again. Leave that line of thought. Make one call, or answer in one sentence.",
    ),
)
PROMISE = Fault(
    "said what it would do, and made no call",
    (
        "You said what you would do, but made no call, so nothing happened. Make the call now.",
        "Still no call. Reply with the tool call alone. If nothing is left to do, say only what was done.",
    ),
)
UNKNOWN_TOOL = Fault(
    "called a tool that does not exist",
    (
        "Only these tools exist: {tools}. Choose the one nearest to what you want.",
        "That tool does not exist either. Any program can be run with bash. If no tool fits, say so and stop.",
    ),
)


PLUGIN = Plugin(
    "quality",
    "Sends back replies that are empty, repeat themselves, or promise without acting.",
    stage="assist",
    after=["loop_stop"],
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    monitor = Monitor(agent)
    agent.wrap_model(lambda model: CuttingRepetition(model, monitor.note_a_cut))
    agent.on("turn_start")(monitor.begin_turn)
    agent.on("after_reply")(monitor.look)
    agent.on("before_request")(monitor.before_a_step)
    agent.on("before_stop")(monitor.before_the_end)


class Monitor:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self._cut: Reply | None = None
        self._fault: Fault | None = None
        self._strikes: Counter[Fault] = Counter()  # since the last sound call

    def begin_turn(self, _: UserMessage) -> None:
        self._fault = None
        self._strikes.clear()

    def note_a_cut(self, reply: Reply) -> None:
        self._cut = reply

    def look(self, reply: Reply) -> None:
        self._fault = self._fault_of(reply)
        if not self._fault:
            self._strikes.clear()

    def before_a_step(self, request: Request) -> None:
        agent = self.agent
        if not agent.turn.running:
            return
        if self._fault is UNKNOWN_TOOL and (words := self._correct(spared=2)):  # the result itself says it first
            agent.note(words.format(tools=", ".join(tool.name for tool in request.tools)))
        limit = agent.settings.max_steps
        if limit and agent.turn.steps and (left := limit - agent.turn.steps) == max(1, min(3, limit // 3)):
            steps = "This is your last step" if left == 1 else f"Only {left} steps are left"
            agent.note(f"{steps} before the step limit. Finish what matters most, and say what remains.")
            agent.emit(Notice("quality", "Told the model that the step limit is near."))

    def before_the_end(self, outcome: Outcome) -> str | None:
        return self._correct() if outcome.status == "done" and self._fault else None

    def _fault_of(self, reply: Reply) -> Fault | None:
        if reply.calls:
            return None if any(call.name in self.agent.tools for call in reply.calls) else UNKNOWN_TOOL
        if reply.stop == "refusal":
            return None
        if self._cut and (reply.text, reply.reasoning) == (self._cut.text, self._cut.reasoning):
            return REPEATING
        if not reply.text.strip():
            return EMPTY
        from pith.plugins.reply_checks.promises import ends_with_a_promise

        return PROMISE if self.agent.settings.mode != "plan" and ends_with_a_promise(reply.text) else None

    def _correct(self, spared: int = 0) -> str | None:
        """Words for the model; or after two tries, a stop."""
        fault, self._fault = self._fault, None
        if fault is None:
            return None
        self._strikes[fault] += 1
        if (strike := self._strikes[fault] - spared) < 1:
            return None
        if strike <= len(fault.corrections):
            self.agent.emit(Notice("quality", f"The model {fault.what}; it was told so."))
            return fault.corrections[strike - 1]
        self._strikes.clear()
        self.agent.emit(Notice("quality", f"The model {fault.what} after two corrections.", "warning"))
        self.agent.stop("stopped", f"Stopped: the model {fault.what}, and two corrections did not help.", final=False)
        return None
