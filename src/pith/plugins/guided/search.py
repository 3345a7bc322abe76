"""Samples candidates until one passes its check, or the tries or the time run out."""

import re
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from copy import copy
from typing import NamedTuple

from pith import CodingAgent
from pith.events import Notice
from pith.host.words import count, one_line
from pith.plugins.guided import comments, excerpts, likely_edits, prompts, suspects
from pith.plugins.guided.asking import Asker
from pith.plugins.guided.candidates import Discarded, Unchanged, parses
from pith.plugins.guided.checker import Checker, Verdict
from pith.plugins.guided.places import Place
from pith.plugins.guided.progress import gets_further, tests_fixed
from pith.plugins.guided.reader import Reader
from pith.plugins.guided.reproduction import from_examples, gives_an_example, reproduce
from pith.plugins.guided.scope import Scope
from pith.plugins.guided.settings import GuidedSettings
from pith.plugins.guided.small_edits import Edit
from pith.plugins.guided.tries import Tries
from pith.plugins.language_servers.positions import listed
from pith.plugins.language_servers.servers import LanguageServers
from pith.plugins.verify import results
from pith.plugins.verify.project import Project
from pith.plugins.verify.results import TestRun
from pith.plugins.verify.settings import VerifySettings

COST_OF_A_MISS = 1.0  # taken off a place's score for each failed try, so that the search widens
FIRST_EDITS = 15  # seconds of small edits before the model is asked
LATER_EDITS = 0.4  # and after each of its tries, as a share of that try's time
_CRASH = re.compile(r"(?m)^(?!Assertion)\w+Error\b|is not (?:defined|a function)")


class Steered(Exception):
    """The user has said more, so what was tried may no longer be wanted."""


class Step(NamedTuple):
    file: str
    text: str
    verdict: Verdict
    progress: str
    line: int = 0  # if only one has changed
    by_model: bool = True


class Search:
    """What wins is left in `project.changes`."""

    def __init__(self, agent: CodingAgent, asker: Asker, project: Project, checker: Checker | None, task: str) -> None:
        self._agent, self._asker, self._project, self._checker, self._task = agent, asker, project, checker, task
        self._notes = self._steering()
        settings, attempts = agent.settings_of(GuidedSettings), agent.settings_of(VerifySettings).attempts
        self._at_one_place = settings.guided_tries * attempts
        self._deadline = time.monotonic() + settings.guided_seconds * attempts
        self._allowed = 2 * self._at_one_place
        self.reader = Reader(agent, project)
        self._one_is_enough = False  # of the failing tests
        self._has_guessed = False
        self._drafts: list[Step] = []  # new code that fails most tests: writing it again beats mending it
        self._had_errors: set[str] = set()
        self.tries = 0
        self.small_edits: list[str] = []  # the lines that pith changed without the model
        self.guessed = ""  # the line that was changed because the model found that likely
        self.documented = ""  # the function whose docstring gave the failing test
        self.unmet = 0  # the model's own tests that the fix does not pass
        self.labels: dict[str, None] = {}  # the places that were tried
        self.broken: dict[str, None] = {}  # the tests that candidates broke

    async def repair(self, scope: Scope, targets: Sequence[str]) -> None:
        """A candidate that fixes some tests and breaks none is kept, and the search goes on from it."""
        assert self._checker
        project, checker = self._project, self._checker
        run, failing = checker.baseline, list(targets)
        while failing and (found := await self._improve(scope, run, failing)):
            file, text, verdict = found[:3]
            may_suffice = verdict.wins and project.changes and file not in project.changes
            if may_suffice and (await checker.check({file: text}, checker.baseline, targets)).wins:
                project.changes.clear()  # the earlier steps were beside the point
                self.small_edits.clear()
            self._keep(found)
            run, failing = verdict.run, verdict.failing
            self._allowed = max(self._allowed, self.tries + self._at_one_place)
        # A part is applied only in place of stubs, or if all that failed in some file of tests now passes.
        if failing and not scope.stubs and not _test_files(targets) - _test_files(failing):
            project.changes.clear()

    async def change(self, scope: Scope, *, fixing: bool) -> None:
        """A file at a time, each shown what the others have become. The tests can only judge the whole."""
        for place in scope.places:
            if not await self._change(scope, place, fixing):
                self._project.changes.clear()
                return

    async def _change(self, scope: Scope, place: Place, fixing: bool) -> bool:
        """With no failing test, the first candidate that parses and breaks no test wins."""
        project, checker = self._project, self._checker if place is scope.places[-1] else None
        related, is_alone = [*project.changes, *scope.named], len(scope.places) == 1
        may_stay = not is_alone and bool(project.text(place.file)) and place.file not in scope.extended
        tries = Tries(
            self._agent,
            self._asker,
            self.reader,
            project,
            place,
            self._task,
            "",
            fixing=fixing,
            related=related,
            unwritten=place.file == scope.unwritten(),
        )
        while tries.count < self._at_one_place and self._may_go_on() and await self.reader.may_read(place):
            # A model that sees the fault mends it at once. Its later tries change the code only because they must.
            if fixing and is_alone and tries.count == 1 and (step := await self._likely_edit(scope, [])):
                self._keep(step)
                return True
            try:
                text = await self._candidate(tries)
            except Discarded as fault:
                if not (may_stay and isinstance(fault, Unchanged)):
                    continue
                text = project.text(place.file)
            verdict = (
                await checker.check(project.changes | {place.file: text}, checker.baseline, []) if checker else None
            )
            if not verdict or verdict.wins:
                project.changes[place.file] = text
                return True
            self._reject(tries, text, verdict)
        return False

    async def reproduce_and_repair(self, scope: Scope) -> bool:
        """False if no test was found that fails. Some of the model's may be wrong, so a fix need pass only one."""
        assert self._checker
        if found := await from_examples(self.reader, self._checker, scope):
            self.documented = scope.places[0].label
            said = f"No test shows the bug, but an example in the docstring of {self.documented} does."
        elif not gives_an_example(scope.task):
            return False
        else:
            found = await reproduce(self._asker, self.reader, self._checker, scope)
            gave = f"{len(found)} that the code fails" if found else "none that does"
            said = f"No test shows the bug, so the model was asked for some. It gave {gave}."
        self._agent.emit(Notice("guided", said))
        self._one_is_enough = bool(found)
        if found and (step := await self._improve(scope, self._checker.baseline, found)):
            self._keep(step)
            self.unmet = len(step.verdict.failing)
        return bool(found)

    async def _likely_edit(self, scope: Scope, failing: list[str]) -> Step | None:
        if self._has_guessed or not self._checker or "likely_edits" not in self._agent.plugins:
            return None
        self._has_guessed = True
        if not (found := await likely_edits.find(self._asker, self.reader, self._checker, scope, failing)):
            return None
        (place, line, text, _), verdict = found
        self.guessed = f"{place.file}:{line}"
        self._agent.emit(Notice("likely_edits", f"The model finds a small edit at {self.guessed} likely."))
        return Step(place.file, text, verdict, "", line)

    def _keep(self, step: Step) -> None:
        self._project.changes[step.file] = step.text
        if not step.by_model:
            self.small_edits.append(f"{step.file}:{step.line}")

    async def _improve(self, scope: Scope, run: TestRun, failing: list[str]) -> Step | None:
        assert self._checker
        open_places, edits = await suspects.find(
            self._agent, self._asker, self.reader, self._checker, scope, run, failing
        )
        seconds: float = FIRST_EDITS
        may_guess = self._one_is_enough and not self.documented
        while open_places and self._may_go_on():
            if edits and (step := await self._best_edit(edits.next_pass(seconds), run, failing)):
                self._agent.emit(Notice("small_edits", f"A small edit at {step.file}:{step.line}: {step.progress}."))
                return step._replace(by_model=False)
            if may_guess and self.tries == 1 and (step := await self._likely_edit(scope, failing)):
                return step
            tries = max(open_places, key=lambda one: open_places[one] - COST_OF_A_MISS * one.count)
            began = time.monotonic()
            if tries.count == self._at_one_place or not await self.reader.may_read(tries.place):
                del open_places[tries]
            elif step := await self._ask_the_model(tries, run, failing):
                self._say(tries, step.progress)
                return step
            seconds = (time.monotonic() - began) * LATER_EDITS
        drafts, self._drafts = self._drafts, []
        return min(drafts, key=lambda step: len(step.verdict.failing), default=None)

    async def _ask_the_model(self, tries: Tries, run: TestRun, failing: list[str]) -> Step | None:
        assert self._checker
        if lines := tries.line_pass():
            self._count(tries)
            if not (step := await self._best_edit(lines, run, failing)):
                self._say(tries, "no single line that it wrote again helps")
            return step
        try:
            text = await self._candidate(tries)
        except Discarded:
            return None
        verdict = await self._checker.check(self._project.changes | {tries.place.file: text}, run, failing)
        verdict = verdict.with_none_broken() if tries.is_unwritten else verdict
        progress = tests_fixed(run, failing, verdict) or gets_further(self._project, tries.place, run, failing, verdict)
        if progress and tries.is_unwritten and 2 * len(verdict.failing) > len(failing):
            self._drafts.append(Step(tries.place.file, text, verdict, progress))
        elif progress:
            return Step(tries.place.file, text, verdict, progress)
        self._reject(tries, text, verdict)
        return None

    async def _best_edit(self, edits: AsyncGenerator[Edit, None], run: TestRun, failing: list[str]) -> Step | None:
        """One that fixes only some of the tests may do so by chance, so it waits for a better one."""
        assert self._checker
        checker, found = self._checker, []
        async with aclosing(edits):
            async for place, line, text, passes_one in edits:
                self.stop_if_steered()
                changes = self._project.changes | {place.file: text}
                if not (parses(place.file, self._project.text(place.file), text) and await self.reader.may_read(place)):
                    continue
                if passes_one or await checker.may_fix(changes, failing if self._one_is_enough else failing[:1]):
                    verdict = await checker.check(changes, run, failing)
                    if progress := tests_fixed(run, failing, verdict):
                        found.append(Step(place.file, text, verdict, progress, line))
                    if verdict.wins:
                        break
        return min(found, key=lambda step: len(step.verdict.failing), default=None)

    def _count(self, tries: Tries) -> None:
        self.tries += 1
        self._agent.turn.steps += 1
        self.labels[tries.place.label] = None

    async def _candidate(self, tries: Tries) -> str:
        self._count(tries)
        servers = self._agent.state(LanguageServers) if "language_servers" in self._agent.plugins else None
        if servers:
            servers.start(self._project.root / tries.place.file)  # it loads while the model writes
        try:
            text = await tries.next()
            if servers:
                await self._discard_if_it_has_errors(servers, tries, text)
        except Discarded as fault:
            self._say(tries, one_line(re.split(r"[.:]\s", f"{fault} ")[0].lower(), 120))
            raise
        self.stop_if_steered()
        return text

    async def _discard_if_it_has_errors(self, servers: LanguageServers, tries: Tries, text: str) -> None:
        """A type checker also rejects some code that works, so tests judge a candidate that is written again."""
        project, file = self._project, tries.place.file
        if (meaning := comments.meaning(file, text)) in self._had_errors:
            return
        unsaved = {project.root / name: changed for name, changed in project.changes.items()}
        if errors := await servers.new_errors(project.root / file, project.text(file), text, unsaved):
            self._had_errors.add(meaning)
            tries.has_errors(text, listed(errors), may_return=bool(self._checker))
            raise Discarded(f"The language server finds {count(len(errors), 'new error')}.")

    def stop_if_steered(self) -> None:
        if self._steering() != self._notes:
            raise Steered

    def _reject(self, tries: Tries, text: str, verdict: Verdict) -> None:
        names = [name for name in verdict.failing or verdict.broken if name in verdict.run.failures]
        project, names = copy(self._project), names or verdict.broken
        project.changes = project.changes | {tries.place.file: text}  # a traceback counts the candidate's lines
        report = verdict.run.failures[names[0]]
        test = excerpts.failing_test(project.shown, "", results.frames(report, project.root))
        assertion = test[max(test.rfind("assert"), test.rfind("expect("), 0) :].strip()
        crash = _CRASH.search(results.message(report))
        tries.failed(prompts.failure(project, verdict.run, names), assertion, crash[0] if crash else "")
        outcome = "the tests still fail" if verdict.failing else f"it breaks {count(len(verdict.broken), 'test')}"
        self._say(tries, "the tests do not finish" if verdict.run.code is None else outcome)
        self.broken |= dict.fromkeys(name for name in verdict.broken if name and not verdict.failing)

    def _may_go_on(self) -> bool:
        settings, turn = self._agent.settings, self._agent.turn
        in_time = time.monotonic() < self._deadline or not self.tries
        steps_left = not settings.max_steps or turn.steps < settings.max_steps
        affordable = not settings.max_cost or (turn.usage.cost or 0) < settings.max_cost
        return turn.running and self.tries < self._allowed and in_time and steps_left and affordable

    def _steering(self) -> int:
        return sum(note.by_user for note in self._agent.notes)

    def _say(self, tries: Tries, outcome: str) -> None:
        self._agent.emit(Notice("guided", f"Try {self.tries}, {tries.place.label}: {outcome}."))


def _test_files(tests: Sequence[str]) -> set[str]:
    return {name.partition("::")[0] for name in tests if "::" in name}
