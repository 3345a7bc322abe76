"""Notices calls that repeat and change nothing. It corrects the model twice, and then stops the turn."""

import asyncio
import json
import os
import re
from collections import Counter, deque
from contextlib import suppress
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pith import Action, Call, CodingAgent, Plugin, Request, Result
from pith.events import Notice
from pith.host.files import listing
from pith.host.model_sizes import is_known_small

FIRST_CORRECTION = 3  # at this many of the same call, with no wait between them
LATE_CORRECTION = 20  # for a call that follows a wait, or that changes files each time
REMEMBERED_STEPS = 60
CORRECTIONS = (
    "You have made {count} {name} calls {similarity}. {advice}",
    "You are going round in a loop: {name}, again. Say in one sentence what you have learned and which assumption "
    "may be wrong. Then try another approach, or answer with what blocks you. One more repeat ends the task.",
)
_SLEEP = re.compile(r"""\b(?:u?sleep|Start-Sleep|setTimeout)(?:\(|[ \t]+["']?[\d.$-])""")
_SPILL_FILE = re.compile(r"spill/[\w./-]+")
_TEST_SUMMARY = re.compile(r"\b\d+ (?:passed|failed|passing|failing)\b|^Ran \d+ tests?\b", re.MULTILINE)
_DURATION = r"(?:\d++m ?)?\d++(?:\.\d++)? ?(?:[mµn]?s|secs?|seconds)\b"
# What differs between two runs of one failure: how long it took, when it ran, and where in memory or in /tmp.
_RUN_DETAILS = re.compile(
    rf"(?i:\b(?<!retry )(?<!again )(?:in|after|took|time|elapsed|duration|real|user|sys))[ \t:=]++{_DURATION}"
    rf"|[(\t]{_DURATION}|\bduration_ms:? [\d.]++"
    r"|(?:^\[?|\d[T ]|\bat {1,3})\d\d:\d\d:\d\d[.,\d]*+|\bat 0x[0-9a-f]++|/tmp/[\w./-]++",
    re.MULTILINE,
)
_TRY_ANOTHER_STEP = "It will not change by itself. Read that result, then take a different step."

PLUGIN = Plugin(
    "loop_stop",
    "Corrects a model that repeats a call to no effect, and then stops the turn.",
    stage="assist",
    after=["lint"],
    tags=["fit"],
)


class Repeat(Enum):
    """How the calls are alike, and what the model should do instead."""

    IDENTICAL = "with the same arguments and result", _TRY_ANOTHER_STEP
    SAME_OUTCOME = "with the same outcome, apart from timings and temporary names", _TRY_ANOTHER_STEP
    OVERLAPPING_READ = "for lines that were already shown", "Use those lines: make the change, or answer."
    FAILING_EDIT = "and failed each time", "Copy one whole line exactly from the file, or replace the file with write."


class Observed(NamedTuple):
    signature: int
    kind: Repeat
    call: Call
    result: Result


def setup(agent: CodingAgent) -> None:
    detector = LoopDetector(agent)
    agent.on("turn_start")(detector.reset)
    agent.on("branch")(detector.reset)
    agent.on("before_tool")(detector.note_effects)
    agent.on("after_tool")(detector.note_result)
    agent.on("before_request")(detector.check_step)


class LoopDetector:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self.reset()

    def reset(self, _: object = None) -> None:
        self._changing: set[str] = set()  # ids of this step's calls
        self._step: dict[int, Observed] = {}  # by signature
        self._known: set[int] = set()  # each signature of this turn
        self._stale_steps = 0  # in a row, with nothing new
        self._restart_counts()

    def _restart_counts(self) -> None:
        self._first_read: dict[int, int] = {}  # for each line that was shown, the signature of the read
        self._recent: deque[set[int]] = deque(maxlen=REMEMBERED_STEPS)  # by step, since the last change or wait
        self._totals: Counter[int] = Counter()  # since the last change
        self._corrections = 0
        self._files: int | None = None

    def note_effects(self, action: Action) -> None:
        if not action.effects.read_only:
            self._changing.add(action.call.id)

    def note_result(self, result: Result, call: Call) -> None:
        is_polling = result.details.get("running")  # a job or a terminal whose program has not ended
        slept = result.status in ("ok", "error") and _SLEEP.search(str(call.arguments.get("command", "")))
        if is_polling or slept:  # time has passed, so the next call may find something new
            self._recent.clear()
        if not is_polling:
            observed = self._observe(call, result)
            self._step[observed.signature] = observed

    def _observe(self, call: Call, result: Result) -> Observed:
        arguments = json.dumps({k: v for k, v in call.arguments.items() if k != "timeout"}, sort_keys=True)
        text = stable = _SPILL_FILE.sub("", result.text)
        # The numbers of a command that succeeds may be what it was run for, so they always count.
        if result.status != "ok" or ("command" in call.arguments and _TEST_SUMMARY.search(text)):
            stable = _RUN_DETAILS.sub("", text)
        signature = hash((call.name, arguments, stable))
        if is_known_small(self.agent.model.info) and isinstance(name := call.arguments.get("path"), str):
            path = os.path.normpath(self.agent.workspace.shell.cwd / name)
            if call.name == "edit" and result.status in ("error", "refused"):
                return Observed(hash((call.name, path)), Repeat.FAILING_EDIT, call, result)
            if call.name == "read" and result.status == "ok" and not result.images:
                return Observed(self._overlapped(path, text, signature), Repeat.OVERLAPPING_READ, call, result)
        return Observed(signature, Repeat.IDENTICAL if stable == text else Repeat.SAME_OUTCOME, call, result)

    def _overlapped(self, path: str, text: str, signature: int) -> int:
        """A read of which half or more was shown before takes the signature of the read that showed it."""
        rows = [hash((path, row)) for row in text.split("\n")]
        earlier = Counter(self._first_read[row] for row in rows if row in self._first_read)
        if 2 * earlier.total() >= len(rows):
            signature = earlier.most_common(1)[0][0]
        for row in rows:
            self._first_read.setdefault(row, signature)
        return signature

    async def check_step(self, _: Request) -> None:
        """Once a step, so that calls made together count once, and the model has seen each correction."""
        step, changing = self._step, self._changing
        self._step, self._changing = {}, set()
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
        excess = total - LATE_CORRECTION
        if count > 1 and not (signature in ran and await self._changes_files(step[signature])):
            excess = max(excess, count - FIRST_CORRECTION)
        self._correct_or_stop(step[signature], total, excess)

    async def _changes_files(self, observed: Observed) -> bool:
        if not (observed.call.arguments.get("command") and observed.result.status == "ok"):
            return False
        before, self._files = self._files, await asyncio.to_thread(_hash_of_sizes, self.agent.workspace.root)
        return before != self._files

    def _correct_or_stop(self, observed: Observed, count: int, excess: int) -> None:
        if excess < self._corrections:
            return
        call, (similarity, advice) = observed.call, observed.kind.value
        if self._corrections < len(CORRECTIONS):
            words = CORRECTIONS[self._corrections]
            self.agent.note(words.format(name=call.name, count=count, similarity=similarity, advice=advice))
            self.agent.emit(Notice("loop_stop", f"The model is repeating a {call.name} call, and was asked to stop."))
            self._corrections += 1
        elif self._stale_steps >= 2:  # a model that also finds new things is slow, but not stuck
            subject = " ".join(str(next(iter(call.arguments.values()), "")).split())[:80]
            reason = f"Stopped a loop: `{f'{call.name} {subject}'.strip()}` came {count} times {similarity}."
            self.agent.emit(Notice("loop_stop", "The model still repeats itself after two corrections.", "warning"))
            self.agent.stop("stopped", reason, final=False)
            self.reset()


def _had_effect(call: Call, result: Result) -> bool:
    """A command that fails may still have changed something; an edit that fails has not."""
    return result.status == "ok" or (result.status == "error" and "command" in call.arguments)


def _hash_of_sizes(root: Path) -> int:
    """Not times: a command that writes the same bytes again has changed nothing."""
    found = []
    for path in islice(listing.files(root), 20_000):
        with suppress(OSError):
            found.append((path, os.path.getsize(path)))
    return hash(tuple(found))
