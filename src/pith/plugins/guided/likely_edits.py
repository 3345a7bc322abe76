"""With no test to go by, ranks small edits by how much likelier the model is to write them than the code as it is.

The model is not shown the code, which it would copy. It reads it a piece at a time, as if it were writing it.
"""

import asyncio
import math
import re
import time
from collections.abc import Sequence
from itertools import takewhile

from pith.plugins.guided import mutations, prompts
from pith.plugins.guided.asking import Asker
from pith.plugins.guided.candidates import parses
from pith.plugins.guided.checker import Checker, Verdict
from pith.plugins.guided.places import Place
from pith.plugins.guided.reader import Reader
from pith.plugins.guided.scope import Scope
from pith.plugins.guided.small_edits import Edit
from pith.plugins.verify import results
from pith.plugins.verify.project import Project
from pith.plugins.verify.results import TestRun

SECONDS = 45
MOST_PLACES, MOST_EDITS = 3, 6
LEAST_WEIGHT = 0.4  # rarer kinds of edit are so many that some would always look likely
# Natural logarithms: of the edit's own probability, and of its odds against the code
LEAST_LIKELIHOOD, LEAST_ODDS = -2.2, -1.0
COST_OF_RANK = 6  # taken off the odds, times the logarithm of a place's share of the best score
UNLISTED = -6.0  # at most, for a token that is not among the likeliest
WORDS_AFTER = 3  # an edit, that are read with it
_EXIT = re.compile(r"[:{)]\s*(?:continue|break|raise|throw|return(?: None| null| undefined)?;?\s*(?:$|\}))(?!\w)")
_NEGATION = re.compile(r"\bnot\b|!")


async def find(
    asker: Asker, reader: Reader, checker: Checker, scope: Scope, failing: Sequence[str]
) -> tuple[Edit, Verdict] | None:
    """The likeliest that breaks no test. The model's own `failing` tests may be wrong, but must see a difference."""
    project, run = scope.project, checker.baseline
    for edit in await _ranked(asker, reader, scope) if run.passed and asker.gives_probabilities else ():
        if parses(file := edit.place.file, project.text(file), edit.text):
            verdict = await checker.check({file: edit.text}, run, [])
            reaching = [name for name in failing if (await checker.coverage(failing)).runs(name, [edit.place])]
            if verdict.wins and (not reaching or _messages(run, reaching) != _messages(verdict.run, reaching)):
                return edit, verdict
    return None


def _messages(run: TestRun, tests: Sequence[str]) -> list[str]:
    return [re.sub(r"0x\w+", "", results.message(run.failures.get(name, ""))) for name in tests]


async def _ranked(asker: Asker, reader: Reader, scope: Scope) -> list[Edit]:
    project, places = scope.project, await asyncio.to_thread(scope.ranked)
    deadline, found = time.monotonic() + SECONDS, list[tuple[float, Edit]]()
    for place, score in places[:MOST_PLACES]:
        if not (asker.gives_probabilities and await reader.may_read(place)):
            continue
        source, shown = project.text(place.file), project.shown(place.file)
        reading = _Reading(asker, project, place, scope.task)
        # In the order of the text, so that each request extends what the server has read.
        for one in sorted(mutations.of(place.file, source, place.first, place.last), key=lambda one: one.start):
            if one.weight < LEAST_WEIGHT or time.monotonic() > deadline:
                continue
            text = one.applied_to(source)
            old, new = source.split("\n")[one.line - 1], text.split("\n")[one.line - 1]
            is_masked = shown[one.line - 1 : one.line] != [old]
            if not (is_masked or _turns_a_guard_around(old, new, "".join(shown[one.line : one.line + 1]))):
                odds = await reading.odds([*shown[: one.line - 1], new, *shown[one.line :]])
                found.append((odds + COST_OF_RANK * math.log(score / places[0][1]), Edit(place, one.line, text)))
    return [edit for odds, edit in sorted(found, key=lambda pair: -pair[0]) if odds >= LEAST_ODDS][:MOST_EDITS]


def _turns_a_guard_around(old: str, new: str, below: str) -> bool:
    """The model often prefers the opposite condition only because it would not have left early."""
    is_a_guard = re.match(r"\s*if\b", old) and _EXIT.search(old + below)
    return bool(is_a_guard) and len(_NEGATION.findall(old)) != len(_NEGATION.findall(new))


class _Reading:
    def __init__(self, asker: Asker, project: Project, place: Place, task: str) -> None:
        self._asker, self._place = asker, place
        self._prompt = prompts.to_write_again(project, place, task, "")
        self._code = self._as_a_reply(project.shown(place.file))
        self._known: dict[str, dict[str, float]] = {}  # the tokens that may follow each text

    async def odds(self, edited: list[str]) -> float:
        """Most edits are ruled out by their first token. The others are read on, as `if a` may fit until its body."""
        old, new = self._code, self._as_a_reply(edited)
        shared = _shared_length(old, new)
        at = max(word.end() for word in re.finditer(r"\w(?=\W)", old[:shared]))  # where a token is sure to end
        while True:
            (kept_to, kept), (changed_to, changed) = await self._token(old, at), await self._token(new, at)
            if kept_to != changed_to or kept_to > shared or kept_to >= len(old):
                break
            at = kept_to
        if old == new or changed < LEAST_LIKELIHOOD:
            return -math.inf
        rest = min(_shared_length(old[::-1], new[::-1]), len(old) - shared, len(new) - shared)
        words = [word.end() for word in re.finditer(r"\w+|\Z", old[len(old) - rest :])]
        unread = rest - words[:WORDS_AFTER][-1]
        changed += await self._likelihood(new, changed_to, len(new) - unread)
        return changed - kept - await self._likelihood(old, kept_to, len(old) - unread)

    async def _likelihood(self, text: str, at: int, end: int) -> float:
        total = 0.0
        while at < end:
            at, likelihood = await self._token(text, at)
            total += likelihood
        return total

    async def _token(self, text: str, at: int) -> tuple[int, float]:
        """Where the token that starts here ends, and its likelihood. One that the server does not list is guessed."""
        if (before := text[:at]) not in self._known:
            self._known[before] = await self._asker.next_tokens(self._prompt, before)
        tokens = self._known[before]
        if token := max((one for one in tokens if text.startswith(one, at)), key=len, default=""):
            return at + len(token), tokens[token]
        unlisted = re.match(r"(?s) ?(?:\w+|.)", text[at:])
        return at + (unlisted.end() if unlisted else 1), min([*tokens.values(), UNLISTED])

    def _as_a_reply(self, rows: list[str]) -> str:
        return prompts.opened(self._place, [*prompts.bare_lines(self._place, rows).values(), "```"])


def _shared_length(one: str, other: str) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))
