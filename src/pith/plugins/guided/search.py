"""Samples candidates until one passes its check, or the tries or the time run out."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from copy import copy
from functools import partial
from typing import NamedTuple

from pith import CodingAgent
from pith.events import Notice
from pith.host.words import count, one_line
from pith.plugins.guided import comments, places, prompts
from pith.plugins.guided.asking import Asker
from pith.plugins.guided.candidates import Discarded, Unchanged, parses
from pith.plugins.guided.checker import Checker, Verdict
from pith.plugins.guided.line_rewrites import LineRewrites
from pith.plugins.guided.places import Evidence, Place
from pith.plugins.guided.reproduction import reproduce
from pith.plugins.guided.scope import Scope
from pith.plugins.guided.settings import GuidedSettings
from pith.plugins.guided.small_edits import Edit, SmallEdits
from pith.plugins.guided.tries import Tries
from pith.plugins.language_servers.positions import listed
from pith.plugins.language_servers.servers import LanguageServers
from pith.plugins.verify import intent, results
from pith.plugins.verify.own_calls import run_call
from pith.plugins.verify.project import Project, is_test
from pith.plugins.verify.results import TestRun
from pith.plugins.verify.settings import VerifySettings

COST_OF_A_MISS = 1.0  # taken off a place's score for each failed try, so that the search widens
FIRST_EDITS = 15  # seconds of small edits before the model is asked
LATER_EDITS = 0.4  # and after each of its tries, as a share of that try's time
MOST_QUOTED = 3  # files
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
        self._read: dict[tuple[str, int], bool] = {}
        self._had_errors: set[str] = set()
        self.tries = 0
        self.small_edits: list[str] = []  # the lines that pith changed without the model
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
            self.small_edits += [] if found.by_model else [f"{file}:{found.line}"]
            project.changes[file] = text
            run, failing = verdict.run, verdict.failing
            self._allowed = max(self._allowed, self.tries + self._at_one_place)
        # A part is worth applying only if it stands alone: all that failed in some file of tests now passes.
        if failing and not _test_files(targets) - _test_files(failing):
            project.changes.clear()

    async def change(self, place: Place, context: str, *, fixing: bool, may_stay: bool, checked: bool) -> bool:
        """With no failing test, the first candidate that parses and breaks no test wins."""
        project, checker = self._project, self._checker if checked else None
        tries = Tries(self._agent, self._asker, project, place, f"{self._task}\n\n{context}".strip(), "", fixing=fixing)
        while tries.count < self._at_one_place and self._may_go_on() and await self.may_read(place):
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

    async def reproduce(self, suspects: Sequence[Place]) -> list[str]:
        assert self._checker
        found = await reproduce(self._asker, self._project, self._checker, self._task, suspects, self.may_read)
        said = "It fails, so it will judge the candidates." if found else "It gave none that shows the bug."
        self._agent.emit(Notice("guided", f"No test fails, so the model was asked for one. {said}"))
        return found

    async def _improve(self, scope: Scope, run: TestRun, failing: list[str]) -> Step | None:
        open_places, edits = await self._rank(scope, run, failing)
        seconds: float = FIRST_EDITS
        while open_places and self._may_go_on():
            if edits and (step := await self._best_edit(edits.next_pass(seconds), run, failing)):
                self._agent.emit(Notice("small_edits", f"A small edit at {step.file}:{step.line}: {step.progress}."))
                return step._replace(by_model=False)
            tries = max(open_places, key=lambda one: open_places[one] - COST_OF_A_MISS * one.count)
            began = time.monotonic()
            if tries.count == self._at_one_place or not await self.may_read(tries.place):
                del open_places[tries]
            elif step := await self._ask_the_model(tries, run, failing):
                self._say(tries, step.progress)
                return step
            seconds = (time.monotonic() - began) * LATER_EDITS
        return None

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
        if progress := _progress(run, failing, verdict):
            return Step(tries.place.file, text, verdict, progress)
        self._reject(tries, text, verdict)
        return None

    async def _best_edit(self, edits: AsyncGenerator[Edit, None], run: TestRun, failing: list[str]) -> Step | None:
        """One that fixes only some of the tests may do so by chance, so it waits for a better one."""
        assert self._checker
        checker, found = self._checker, []
        async with aclosing(edits):
            async for place, line, text in edits:
                self.stop_if_steered()
                changes = self._project.changes | {place.file: text}
                if not (parses(place.file, self._project.text(place.file), text) and await self.may_read(place)):
                    continue
                if await checker.may_fix(changes, failing[0]):
                    verdict = await checker.check(changes, run, failing)
                    if progress := _progress(run, failing, verdict):
                        found.append(Step(place.file, text, verdict, progress, line))
                    if verdict.wins:
                        break
        return min(found, key=lambda step: len(step.verdict.failing), default=None)

    async def _rank(
        self, scope: Scope, run: TestRun, failing: list[str]
    ) -> tuple[dict[Tries, float], SmallEdits | None]:
        assert self._checker
        agent, project, files = self._agent, self._project, scope.suspects
        evidence = Evidence(self._task, files, {name: run.failures[name] for name in failing[:20]})
        open_files = files or project.sources
        if len(open_files) > 1 or not all(places.is_short(project, name) for name in open_files):
            evidence = evidence._replace(suspicion=await self._checker.suspicion(project.changes, failing))
        quoted: dict[str, int] = {}  # where the failures are, which the prompt shows
        for report in evidence.reports.values():
            stack = results.frames(report, project.root)
            quoted = dict([*stack[:1], *(frame for frame in stack if is_test(frame[0]))]) | quoted
        for file, line in list(quoted.items())[-MOST_QUOTED:]:
            await self.may_read(Place(file, line, line))
        failure = prompts.failure(project, run, failing)
        ranked = [one for one in await asyncio.to_thread(places.rank, project, evidence) if scope.allows(one[0].file)]
        tries: dict[str | Place, tuple[Tries, float]] = {}
        for place, score in ranked:
            # A short file is shown whole, so its other functions need no tries of their own.
            key = place.file if places.is_short(project, place.file) else place
            if key not in tries:
                suspicion = evidence.suspicion.get(place.file, {})
                lines = partial(LineRewrites, self._asker, project, place, self._task, failure, suspicion)
                may_rewrite = "line_rewrites" in agent.plugins
                tries[key] = (
                    Tries(agent, self._asker, project, place, self._task, failure, lines if may_rewrite else None),
                    score,
                )
        # Not for new behaviour or a wrong test, where an edit that happens to pass would be no answer.
        is_a_fix = not intent.asks_for_more_than_a_fix(self._task) and not any(is_test(one.file) for one, _ in ranked)
        may_edit = is_a_fix and "small_edits" in agent.plugins and agent.workspace.shell.sandbox
        return dict(tries.values()), SmallEdits(project, ranked, evidence.suspicion) if may_edit else None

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
        test = places.failing_test(project.shown, "", results.frames(report, project.root))
        assertion = test[max(test.rfind("assert"), test.rfind("expect("), 0) :].strip()
        crash = _CRASH.search(results.message(report))
        tries.failed(prompts.failure(project, verdict.run, names), assertion, crash[0] if crash else "")
        outcome = "the tests still fail" if verdict.failing else f"it breaks {count(len(verdict.broken), 'test')}"
        self._say(tries, "the tests do not finish" if verdict.run.code is None else outcome)
        self.broken |= dict.fromkeys(name for name in verdict.broken if name and not verdict.failing)

    async def may_read(self, place: Place) -> bool:
        """Through the read tool, so that rules and hooks can refuse it, and secrets in the file are learnt."""
        project = self._project
        if project.original(place.file) is None:  # a new file
            return True
        short = places.is_short(project, place.file)
        if (key := (place.file, 0 if short else place.first)) not in self._read:
            span = {} if short else {"offset": place.first, "limit": place.last - place.first + 1}
            path = self._agent.workspace.show(project.root / place.file)
            self._read[key] = (await run_call(self._agent, "read", path=path, **span)).ran
            project.readable |= {place.file} if self._read[key] else set()
        return self._read[key]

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


def _progress(before: TestRun, failing: list[str], verdict: Verdict) -> str:
    """What a candidate achieves, or "". Any code that ends at all cures a hang, so that alone is nothing."""
    fixed = set(failing) - set(verdict.failing)
    if not (verdict.wins or (fixed and not verdict.broken and before.code is not None)):
        return ""
    rest = f", and {len(verdict.failing)} still fail" if verdict.failing else ""
    return f"it fixes {count(len(fixed), 'test')}{rest}"


def _test_files(tests: Sequence[str]) -> set[str]:
    return {name.partition("::")[0] for name in tests if "::" in name}
