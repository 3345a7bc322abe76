"""Notices calls that repeat and change nothing. It corrects the model twice, and then stops the turn."""

from __future__ import annotations

import asyncio
import os
from collections import Counter, deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pith import Action, Call, CodingAgent, Plugin, Request, Result, UserMessage
from pith.events import Notice
from pith.host.files import listing
from pith.plugins.reply_checks import call_signatures
from pith.plugins.reply_checks.call_signatures import Observed, Signatures

FIRST_CORRECTION = 3  # at this many of the same call, with no wait between them
PATIENT_CORRECTION = 20  # for a call that follows a wait, or that changes files each time
REMEMBERED_STEPS = 60
CORRECTIONS = (
    "You have made {count} {name} calls {likeness}. {advice}",
    "You are going round in a loop: {name}, again. Say in one sentence what you have learned and which assumption "
    "may be wrong. Then try another approach, or answer with what blocks you. One more repeat ends the task.",
)


PLUGIN = Plugin(
    "loop_stop",
    "Corrects a model that repeats a call to no effect, and then stops the turn.",
    stage="assist",
    after=["lint"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    watch = Watch(agent)
    agent.on("turn_start")(watch.begin_turn)
    agent.on("before_tool")(watch.note_effects)
    agent.on("after_tool")(watch.note_result)
    agent.on("before_request")(watch.judge)


class Watch:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self._changing: set[str] = set()  # ids of this step's calls
        self._step: dict[int, Observed] = {}  # by signature
        self._waited = False  # in this step
        self._forget()

    def _forget(self) -> None:
        self._context = self.agent.context
        self._known: set[int] = set()  # each signature of this turn
        self._stale_steps = 0  # in a row, with nothing new
        self._restart_counts()

    def _restart_counts(self) -> None:
        self._signatures = Signatures(self.agent)
        self._recent: deque[set[int]] = deque(maxlen=REMEMBERED_STEPS)  # by step, since the last change or wait
        self._totals: Counter[int] = Counter()  # since the last change
        self._corrections = 0
        self._files: int | None = None

    def begin_turn(self, _: UserMessage) -> None:
        self._step.clear()
        self._forget()

    def note_effects(self, action: Action) -> None:
        if not action.effects.read_only:
            self._changing.add(action.call.id)

    def note_result(self, result: Result, call: Call) -> None:
        self._waited |= call_signatures.waits(call, result)
        if not call_signatures.is_live(call, result):
            observed = self._signatures.observe(call, result)
            self._step[observed.signature] = observed

    async def judge(self, _: Request) -> None:
        """Once a step, so that calls made together count once, and the model has seen each correction."""
        step, changing, waited = self._step, self._changing, self._waited
        self._step, self._changing, self._waited = {}, set(), False
        if self._context is not self.agent.context:  # a fresh attempt
            self._forget()
            return
        if waited:
            self._recent.clear()
        if not step or not self.agent.turn.running:
            return
        new = step.keys() - self._known
        self._known |= new
        ran = {key for key, one in step.items() if one.call.id in changing and _had_effect(one.call, one.result)}
        if new & ran:
            self._restart_counts()
        self._recent.append(set(step))
        self._totals.update(step.keys())
        self._stale_steps = 0 if new else self._stale_steps + 1
        count, total, signature = max((sum(key in s for s in self._recent), self._totals[key], key) for key in step)
        if total == 1 or new:
            return
        excess = total - PATIENT_CORRECTION
        if count > 1 and not (signature in ran and await self._changes_files(step[signature])):
            excess = max(excess, count - FIRST_CORRECTION)
        self._step_in(step[signature], total, excess)

    async def _changes_files(self, observed: Observed) -> bool:
        if not (observed.call.arguments.get("command") and observed.result.status == "ok"):
            return False
        before, self._files = self._files, await asyncio.to_thread(_sizes, self.agent.workspace.root)
        return before != self._files

    def _step_in(self, observed: Observed, count: int, excess: int) -> None:
        if excess < self._corrections:
            return
        call, (likeness, advice) = observed.call, observed.kind.value
        if self._corrections < len(CORRECTIONS):
            words = CORRECTIONS[self._corrections]
            self.agent.note(words.format(name=call.name, count=count, likeness=likeness, advice=advice))
            self.agent.emit(Notice("loop_stop", f"The model is repeating a {call.name} call; it was told so."))
            self._corrections += 1
        elif self._stale_steps >= 2:  # a model that also finds new things is slow, but not stuck
            subject = " ".join(str(next(iter(call.arguments.values()), "")).split())[:80]
            reason = f"Stopped a loop: `{f'{call.name} {subject}'.strip()}` came {count} times {likeness}."
            self.agent.emit(
                Notice("loop_stop", "The model is still repeating itself after two corrections.", "warning")
            )
            self.agent.stop("stopped", reason, final=False)
            self._forget()


def _had_effect(call: Call, result: Result) -> bool:
    """A command that fails may still have changed something; an edit that fails has not."""
    return result.status == "ok" or (result.status == "error" and "command" in call.arguments)


def _sizes(root: Path) -> int:
    """Not times: a command that writes the same bytes again has changed nothing."""
    found = []
    for path in islice(listing.files(root), 20_000):
        with suppress(OSError):
            found.append((path, os.path.getsize(path)))
    return hash(tuple(found))
