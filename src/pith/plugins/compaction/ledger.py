"""What compaction must not forget, gathered from the journal: requests, deeds, changed files, the summary."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from pith import Call, Outcome, Record, Reply, Result, UserMessage
from pith.core.agent import Agent
from pith.host.trail import Trail
from pith.host.words import headline, one_line
from pith.plugins.compaction.endings import ending

SUMMARY = "compaction.summary"
MOST_DEEDS = 400
_SHOW_OTHERS_WORK = {"job", "terminal", "agent"}  # the call succeeds even if that work failed


class Deed(NamedTuple):
    """One line of the mechanical digest."""

    key: str  # the call's id, or an answer's text: tells whether the context still has it
    line: str


class Ledger:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._trail = Trail(agent, self._restart)
        self._restart()

    def _restart(self) -> None:
        self.requests: list[UserMessage] = []  # tasks, and what the user typed in mid-turn
        self.current = 0  # where this turn's requests begin
        self.deeds: deque[Deed] = deque(maxlen=MOST_DEEDS)
        self.summary = ""
        self._changed: dict[str, None] = {}
        self._edited: list[str] = []  # in a turn that has not ended, as after a crash
        self._calls: dict[str, Call] = {}

    @property
    def changed(self) -> list[str]:
        """The latest first."""
        now = sorted(self._agent.turn.changed) if self._agent.busy else []
        return list(dict.fromkeys([*reversed(self._edited), *now, *reversed(self._changed)]))

    def catch_up(self) -> None:
        for record in self._trail.news():
            self._enter(record)

    def _enter(self, record: Record) -> None:
        match record.kind:
            case "user":
                self.current = len(self.requests)
                self.requests.append(record.read(UserMessage))
            case "note":
                if (note := record.read(UserMessage)).by_user:
                    self.requests.append(note)
            case "reply":
                reply = record.read(Reply)
                self._calls = {call.id: call for call in reply.calls}
                if reply.text.strip() and not reply.calls:
                    self.deeds.append(Deed(reply.text[:200], f"You answered: {one_line(reply.text, 400)}"))
            case "started":  # as it ran: out of the gateway, and repaired
                call = record.read(Call)
                self._calls[call.id] = call
            case "finished":
                self._finished(record.read(Result))
            case "turn_end":
                self._changed |= dict.fromkeys([*self._edited, *record.read(Outcome).changed])
                self._edited = []
            case kind if kind == SUMMARY:
                self.summary = record.read(str)

    def _finished(self, result: Result) -> None:
        call = self._calls.get(result.call_id, Call(result.call_id, result.name))
        self.deeds.append(Deed(call.id, f"{headline(call)} -> {_upshot(call, result)}"))
        if result.diff.startswith("--- ") and (name := result.diff[4:].partition("\n")[0]) not in self._edited:
            self._edited.append(name)


def _upshot(call: Call, result: Result) -> str:
    if result.status == "unknown":
        return "interrupted; it may have run"
    if "command" in call.arguments or call.name in _SHOW_OTHERS_WORK:
        return f"{'printed' if result.status == 'ok' else result.status}: {ending(result.text, 100)}"
    first = result.text.strip().partition("\n")[0]
    return "ok" if result.status == "ok" else f"{result.status}: {one_line(first, 140)}"
