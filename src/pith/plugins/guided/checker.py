"""Runs the approved test command: in the workspace as an ordinary call, and on candidates in the copy."""

import asyncio
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from pith import CodingAgent
from pith.plugins.guided import screen, tracer
from pith.plugins.guided.mutations import Mutation
from pith.plugins.guided.scope import Scope
from pith.plugins.guided.scratch import Scratch
from pith.plugins.verify import relevance
from pith.plugins.verify.project import Changes
from pith.plugins.verify.results import WHOLE_COMMAND, TestRun

LEAST_SECONDS = 5
WORTH_SELECTING = 1.5  # seconds that all the tests take


class Verdict(NamedTuple):
    run: TestRun
    failing: list[str]  # of the tests that were to be fixed
    broken: list[str]  # tests that did not fail before

    @property
    def wins(self) -> bool:
        return not (self.failing or self.broken)

    def with_none_broken(self) -> "Verdict":
        """For code that replaces stubs, which pass a test only by chance."""
        return self if WHOLE_COMMAND in self.broken else Verdict(self.run, [*self.failing, *self.broken], [])


class Checker:
    def __init__(self, agent: CodingAgent, scope: Scope, baseline: TestRun, limit: float) -> None:
        self._agent, self._project, self._task, self.baseline = agent, scope.project, scope.task, baseline
        self._expected = scope.expected
        self._in_workspace = baseline  # the baseline may come to hold a test that only the copy has
        self._quickest = self._limit = limit
        self._scratch: Scratch | None = None
        self._traced: tuple[Changes, tracer.Coverage] | None = None
        self._only_in_copy: list[str] | None = None  # tests that fail there whatever the code, as those that need .git
        # A candidate may loop forever, and need not be waited for much longer than the tests took.
        self._seconds = min(limit, LEAST_SECONDS + 3 * baseline.seconds) if baseline.ran_through else limit

    def judge(self, before: TestRun, after: TestRun, targets: Sequence[str], changes: Changes) -> Verdict:
        """A test that was not seen to pass is not fixed: the run may have crashed, hung or ended early."""
        excused = self._only_in_copy or []
        failing = [name for name in targets if name in after.failures]
        new = {name: text for name, text in after.failures.items() if name not in (*before.failures, *excused)}
        if new and before.hides_tests and after.ran_through:  # these never ran before, so were not broken now
            hidden = relevance.related_afterwards(self._project, self._task, new, changes)
            return Verdict(after, failing + hidden, [])
        if WHOLE_COMMAND in new or not (new or _accounts_for_all(before, after, len(targets) > len(failing), excused)):
            failures = {WHOLE_COMMAND: after.output[-2000:]} | after.failures
            return Verdict(after._replace(failures=failures), [*targets], [WHOLE_COMMAND])
        return Verdict(after, failing, [*new])

    def judge_in_the_workspace(self, run: TestRun, targets: Sequence[str]) -> Verdict:
        self._only_in_copy = []
        return self.judge(self._in_workspace, run, targets, self._project.changes)

    async def check(self, changes: Changes, before: TestRun, targets: Sequence[str]) -> Verdict:
        scratch, command = await self._copy(), self.baseline.command
        if (expected := self._expected) and any(
            expected.is_hard_coded(self._project.original(name) or "", text) for name, text in changes.items()
        ):
            return Verdict(before, list(targets), [])
        if self.baseline.seconds >= WORTH_SELECTING and (selection := self._selection(targets)):
            run = await scratch.test(changes, command, self._seconds, {"PYTEST_ADDOPTS": selection})
            if run.failures.keys() >= set(targets) or run.code is None:
                return Verdict(run, list(targets), [name for name in run.failures if name not in before.failures])
        run = await scratch.test(changes, command, self._seconds)
        verdict = self.judge(before, run, targets, changes)
        if verdict.broken and not verdict.failing and self._only_in_copy is None:
            untouched = await scratch.test({}, command, self._limit)
            self._only_in_copy = [name for name in untouched.failures if name not in self.baseline.failures]
            verdict = self.judge(before, run, targets, changes)
        return verdict

    async def run_all(self, changes: Changes) -> TestRun:
        return await (await self._copy()).test(changes, self.baseline.command, self._seconds)

    async def may_fix(self, changes: Changes, targets: Sequence[str]) -> bool:
        """A quick look at whether one of them passes. Confined, since a blind edit may turn a safety check around."""
        selection = self._selection(targets)
        variables = {"PYTEST_ADDOPTS": f"{selection} --maxfail={len(targets)} --tb=no"} if selection else {}
        seconds = min(self._seconds, 1.5 + 2 * self._quickest) if self.baseline.ran_through else LEAST_SECONDS / 2
        run = await (await self._copy()).test(changes, self.baseline.command, seconds, variables, confined=True)
        if not run.ran_through:
            return False
        self._quickest = min(self._quickest, run.seconds)
        if selection:  # it may take in other tests of the same name
            return len(run.failures) < len(targets)
        return run.failures.keys() <= self.baseline.failures.keys() and not run.failures.keys() >= set(targets)

    async def screen(
        self, failing: Sequence[str], edits: Sequence[tuple[str, Mutation]], seconds: float
    ) -> list[float | None]:
        """As `screen.passes`. It takes tests of different names, which are likelier to show different bugs."""
        tests = [*{re.sub(r"\[.*", "", name).rpartition("::")[2]: name for name in reversed(failing)}.values()]
        tests = tests[-screen.MOST_TESTS :]
        if not (options := self._selection(tests)):
            return []
        copy = await self._copy()
        return await screen.passes(copy, self._project, edits, tests, self.baseline.command, options, seconds)

    async def coverage(self, failing: Sequence[str]) -> tracer.Coverage:
        """Of the project as it is now."""
        project, inherited = self._project, self._agent.workspace.shell.variables
        if WHOLE_COMMAND in failing or not any(name.endswith(tracer.SUFFIXES) for name in project.sources):
            return tracer.Coverage({})
        changes = project.overlay | project.changes
        if not self._traced or self._traced[0] != changes:
            copy, command = await self._copy(), self.baseline.command
            self._traced = changes, await tracer.trace(copy, changes, command, 2 * self._seconds, inherited)
        return self._traced[1]

    async def close(self) -> None:
        if self._scratch:
            await self._scratch.remove()

    async def _copy(self) -> Scratch:
        if not self._scratch:
            self._scratch = Scratch(self._agent, self._project, self._expected)
            await asyncio.to_thread(self._scratch.fill)
        return self._scratch

    def _selection(self, targets: Sequence[str]) -> str:
        """With pytest, the failing tests can be run first and alone, without a change to the approved command."""
        found = [re.match(r"(.+?\.py)::(?:\w+::)*(\w+)", name) for name in targets]
        files, names = ({match[part] for match in found if match} for part in (1, 2))
        if not all(found) or not 0 < len(names) <= 20:
            return ""
        inherited = self._agent.workspace.shell.variables.get("PYTEST_ADDOPTS", "")
        # Naming the files saves collecting all the others.
        known = sorted(files) if files <= set(self._project.names) and "cd " not in self.baseline.command else []
        return f"{inherited} {shlex.join([*known, '-k', ' or '.join(sorted(names))])}"


def _accounts_for_all(before: TestRun, after: TestRun, fixes: bool, excused: Sequence[str]) -> bool:
    """Code that ends the process with 0 leaves no failure, and no count of passing tests either."""
    if after.passed is None:
        names_tests = any(before.failures)
        return not before.passed and not (names_tests and not after.output.strip())
    return after.passed + len(excused) >= (before.passed or 0) + fixes
