"""What the searches for one task share: the budget of tries and time, asking for a candidate, and the record."""

import re
import time
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

from pith import CodingAgent
from pith.events import Notice
from pith.host.code import comments
from pith.host.words import count, one_line
from pith.plugins.guided import excerpts, likely_edits, prompts
from pith.plugins.guided.asking import Asker
from pith.plugins.guided.candidates import Discarded
from pith.plugins.guided.checker import Checker, Verdict
from pith.plugins.guided.reader import Reader
from pith.plugins.guided.scope import Scope
from pith.plugins.guided.settings import GuidedSettings
from pith.plugins.guided.tries import Tries
from pith.plugins.language_servers.positions import listed
from pith.plugins.language_servers.servers import LanguageServers
from pith.plugins.verify import results
from pith.plugins.verify.settings import VerifySettings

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

    def __init__(self, agent: CodingAgent, asker: Asker, scope: Scope, checker: Checker | None) -> None:
        self.agent, self.asker, self.scope, self.checker = agent, asker, scope, checker
        self.project, self.reader = scope.project, Reader(agent, scope.project)
        self._notes = self._steering()
        settings, attempts = agent.settings_of(GuidedSettings), agent.settings_of(VerifySettings).attempts
        self.at_one_place = settings.guided_tries * attempts
        self._deadline = time.monotonic() + settings.guided_seconds * attempts
        self._allowed = 2 * self.at_one_place
        self._has_guessed = False
        self._had_errors: set[str] = set()
        self.tries = 0
        self.small_edits: list[str] = []  # the lines that pith changed without the model
        self.guessed = ""  # the line that was changed because the model found that likely
        self.documented = ""  # the function whose docstring gave the failing test
        self.unmet = 0  # the model's own tests that the fix does not pass
        self.labels: dict[str, None] = {}  # the places that were tried
        self.broken: dict[str, None] = {}  # the tests that candidates broke

    def may_go_on(self) -> bool:
        settings, turn = self.agent.settings, self.agent.turn
        in_time = time.monotonic() < self._deadline or not self.tries
        steps_left = not settings.max_steps or turn.steps < settings.max_steps
        affordable = not settings.max_cost or (turn.usage.cost or 0) < settings.max_cost
        return turn.running and self.tries < self._allowed and in_time and steps_left and affordable

    def stop_if_steered(self) -> None:
        if self._steering() != self._notes:
            raise Steered

    def count_a_try(self, tries: Tries) -> None:
        self.tries += 1
        self.agent.turn.steps += 1
        self.labels[tries.place.label] = None

    async def candidate(self, tries: Tries) -> str:
        """The file's new text. Raises Discarded."""
        self.count_a_try(tries)
        servers = self.agent.state(LanguageServers) if "language_servers" in self.agent.plugins else None
        if servers:
            servers.start(self.project.root / tries.place.file)  # it loads while the model writes
        try:
            text = await tries.next()
            if servers:
                await self._discard_if_it_has_errors(servers, tries, text)
        except Discarded as fault:
            self.say(tries, one_line(re.split(r"[.:]\s", f"{fault} ")[0].lower(), 120))
            raise
        self.stop_if_steered()
        return text

    async def likely_edit(self, failing: Sequence[str]) -> Step | None:
        """Only once in a task, since it would give the same answer again."""
        if self._has_guessed or not self.checker or "likely_edits" not in self.agent.plugins:
            return None
        self._has_guessed = True
        if not (found := await likely_edits.find(self.asker, self.reader, self.checker, self.scope, failing)):
            return None
        (place, line, text, _), verdict = found
        self.guessed = f"{place.file}:{line}"
        self.agent.emit(Notice("likely_edits", f"The model finds a small edit at {self.guessed} likely."))
        return Step(place.file, text, verdict, "", line)

    def keep(self, step: Step) -> None:
        """A step forward earns more tries."""
        self.project.changes[step.file] = step.text
        self._allowed = max(self._allowed, self.tries + self.at_one_place)
        if not step.by_model:
            self.small_edits.append(f"{step.file}:{step.line}")

    def reject(self, tries: Tries, text: str, verdict: Verdict) -> None:
        names = [name for name in verdict.failing or verdict.broken if name in verdict.run.failures]
        project, names = copy(self.project), names or verdict.broken
        project.changes = project.changes | {tries.place.file: text}  # a traceback counts the candidate's lines
        report = verdict.run.failures[names[0]]
        test = excerpts.failing_test(project.shown, "", results.frames(report, project.root))
        assertion = test[max(test.rfind("assert"), test.rfind("expect("), 0) :].strip()
        crash = _CRASH.search(results.message(report))
        tries.failed(prompts.failure(project, verdict.run, names), assertion, crash[0] if crash else "")
        outcome = "the tests still fail" if verdict.failing else f"it breaks {count(len(verdict.broken), 'test')}"
        self.say(tries, "the tests do not finish" if verdict.run.code is None else outcome)
        self.broken |= dict.fromkeys(name for name in verdict.broken if name and not verdict.failing)

    def say(self, tries: Tries, outcome: str) -> None:
        self.agent.emit(Notice("guided", f"Try {self.tries}, {tries.place.label}: {outcome}."))

    async def _discard_if_it_has_errors(self, servers: LanguageServers, tries: Tries, text: str) -> None:
        """A type checker also rejects some code that works, so tests judge a candidate that is written again."""
        project, file = self.project, tries.place.file
        if (meaning := comments.meaning(file, text)) in self._had_errors:
            return
        unsaved = {project.root / name: changed for name, changed in project.changes.items()}
        if errors := await servers.new_errors(project.root / file, project.text(file), text, unsaved):
            self._had_errors.add(meaning)
            tries.has_errors(text, listed(errors), may_return=bool(self.checker))
            raise Discarded(f"The language server finds {count(len(errors), 'new error')}.")

    def _steering(self) -> int:
        return sum(note.by_user for note in self.agent.notes)
