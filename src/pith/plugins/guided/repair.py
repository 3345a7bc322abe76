"""The search for a change that makes failing tests pass."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from pith.events import Notice
from pith.plugins.guided import suspects
from pith.plugins.guided.candidates import Discarded, parses
from pith.plugins.guided.checker import Checker
from pith.plugins.guided.progress import gets_further, tests_fixed
from pith.plugins.guided.reproduction import from_examples, gives_an_example, reproduce
from pith.plugins.guided.search import Search, Step
from pith.plugins.guided.small_edits import Edit
from pith.plugins.guided.tries import Tries
from pith.plugins.verify.results import TestRun

COST_OF_A_MISS = 1.0  # taken off a place's score for each failed try, so that the search widens
FIRST_EDITS = 15  # seconds of small edits before the model is asked
LATER_EDITS = 0.4  # and after each of its tries, as a share of that try's time


class Repair:
    def __init__(self, search: Search, checker: Checker) -> None:
        self._search, self._checker, self._project = search, checker, search.project
        self._one_is_enough = False  # of the failing tests
        self._drafts: list[Step] = []  # new code that fails most tests: writing it again beats mending it

    async def fix(self, targets: Sequence[str]) -> None:
        """A candidate that fixes some tests and breaks none is kept, and the search goes on from it."""
        search, project, checker = self._search, self._project, self._checker
        run, failing = checker.baseline, list(targets)
        while failing and (found := await self._improve(run, failing)):
            file, text, verdict = found[:3]
            may_suffice = verdict.wins and project.changes and file not in project.changes
            if may_suffice and (await checker.check({file: text}, checker.baseline, targets)).wins:
                project.changes.clear()  # the earlier steps were beside the point
                search.small_edits.clear()
            search.keep(found)
            run, failing = verdict.run, verdict.failing
        # A part is applied only in place of stubs, or if all that failed in some file of tests now passes.
        if failing and not search.scope.stubs and not _test_files(targets) - _test_files(failing):
            project.changes.clear()

    async def reproduce_and_fix(self) -> bool:
        """False if no test was found that fails. Some of the model's may be wrong, so a fix need pass only one."""
        search, scope = self._search, self._search.scope
        if found := await from_examples(search.reader, self._checker, scope):
            search.documented = scope.places[0].label
            said = f"No test shows the bug, but an example in the docstring of {search.documented} does."
        elif not gives_an_example(scope.task):
            return False
        else:
            found = await reproduce(search.asker, search.reader, self._checker, scope)
            gave = f"{len(found)} that the code fails" if found else "none that does"
            said = f"No test shows the bug, so the model was asked for some. It gave {gave}."
        search.agent.emit(Notice("guided", said))
        self._one_is_enough = bool(found)
        if found and (step := await self._improve(self._checker.baseline, found)):
            search.keep(step)
            search.unmet = len(step.verdict.failing)
        return bool(found)

    async def _improve(self, run: TestRun, failing: list[str]) -> Step | None:
        search = self._search
        open_places, edits = await suspects.find(search, self._checker, run, failing)
        seconds: float = FIRST_EDITS
        may_guess = self._one_is_enough and not search.documented
        while open_places and search.may_go_on():
            if edits and (step := await self._best_edit(edits.next_pass(seconds), run, failing)):
                search.agent.emit(Notice("small_edits", f"A small edit at {step.file}:{step.line}: {step.progress}."))
                return step._replace(by_model=False)
            if may_guess and search.tries == 1 and (step := await search.likely_edit(failing)):
                return step
            tries = max(open_places, key=lambda one: open_places[one] - COST_OF_A_MISS * one.count)
            began = time.monotonic()
            if tries.count == search.at_one_place or not await search.reader.may_read(tries.place):
                del open_places[tries]
            elif step := await self._ask_the_model(tries, run, failing):
                search.say(tries, step.progress)
                return step
            seconds = (time.monotonic() - began) * LATER_EDITS
        drafts, self._drafts = self._drafts, []
        return min(drafts, key=lambda step: len(step.verdict.failing), default=None)

    async def _ask_the_model(self, tries: Tries, run: TestRun, failing: list[str]) -> Step | None:
        search = self._search
        if lines := tries.line_pass():
            search.count_a_try(tries)
            if not (step := await self._best_edit(lines, run, failing)):
                search.say(tries, "no single line that it wrote again helps")
            return step
        try:
            text = await search.candidate(tries)
        except Discarded:
            return None
        verdict = await self._checker.check(self._project.changes | {tries.place.file: text}, run, failing)
        verdict = verdict.with_none_broken() if tries.is_unwritten else verdict
        progress = tests_fixed(run, failing, verdict) or gets_further(self._project, tries.place, run, failing, verdict)
        if progress and tries.is_unwritten and 2 * len(verdict.failing) > len(failing):
            self._drafts.append(Step(tries.place.file, text, verdict, progress))
        elif progress:
            return Step(tries.place.file, text, verdict, progress)
        search.reject(tries, text, verdict)
        return None

    async def _best_edit(self, edits: AsyncGenerator[Edit, None], run: TestRun, failing: list[str]) -> Step | None:
        """One that fixes only some of the tests may do so by chance, so it waits for a better one."""
        search, project, checker, found = self._search, self._project, self._checker, []
        async with aclosing(edits):
            async for place, line, text, passes_one in edits:
                search.stop_if_steered()
                changes = project.changes | {place.file: text}
                if not (parses(place.file, project.text(place.file), text) and await search.reader.may_read(place)):
                    continue
                if passes_one or await checker.may_fix(changes, failing if self._one_is_enough else failing[:1]):
                    verdict = await checker.check(changes, run, failing)
                    if progress := tests_fixed(run, failing, verdict):
                        found.append(Step(place.file, text, verdict, progress, line))
                    if verdict.wins:
                        break
        return min(found, key=lambda step: len(step.verdict.failing), default=None)


def _test_files(tests: Sequence[str]) -> set[str]:
    return {name.partition("::")[0] for name in tests if "::" in name}
