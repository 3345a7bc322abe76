"""Asks the model, once, whether it meant to make the calls that were kept as words."""

from __future__ import annotations

import re
from typing import NamedTuple

from pith import Call, CodingAgent, Outcome, Reply
from pith.events import Notice
from pith.host.words import headline, some

QUESTION = (
    "Your reply contains a tool call as text ({calls}). It was not run. Look at what the user asked for. "
    "If you were only showing, quoting or explaining the call, answer SHOW. "
    "If the task needs it to be run now, answer RUN. Answer with that one word."
)
_RUN = re.compile(r"\W*run[^\w\n]*(?:\n|$)", re.IGNORECASE)


class _Question(NamedTuple):
    calls: list[Call]
    answer: str  # the reply that held them


class Confirmation:
    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self._held: list[Call] = []
        self._open: _Question | None = None
        agent.on("turn_start")(self._reset)
        agent.on("after_reply")(self._after_reply)
        agent.on("before_stop")(self._before_stop)

    @property
    def is_open(self) -> bool:
        return self._open is not None

    def hold(self, calls: list[Call]) -> None:
        self._held = calls

    def confirmed_by(self, text: str) -> list[Call]:
        return self._open.calls if self._open and _RUN.match(text) else []

    def _reset(self, _: object = None) -> None:
        self._held, self._open = [], None

    def _after_reply(self, reply: Reply) -> None:
        if reply.calls:
            self._reset()

    def _before_stop(self, outcome: Outcome) -> str | None:
        agent, held, question = self._agent, self._held, self._open
        self._reset()
        if outcome.status != "done":
            return None
        if question:  # the user wants the reply itself, and not the answer to our question
            agent.turn.answer = question.answer or outcome.answer
            return None
        if not held:
            return None
        calls = some([headline(call, 80) for call in held], 5)
        agent.emit(Notice("repair", f"Not run, since it may be a quotation or a sample: {calls}"))
        if agent.turn.steps == agent.settings.max_steps:
            return None
        self._open = _Question(held, outcome.answer)
        return QUESTION.format(calls=calls)
