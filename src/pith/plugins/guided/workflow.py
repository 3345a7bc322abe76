"""One task: gather, write, check, apply, report. pith takes each step, and the model only writes code."""

import asyncio
from collections.abc import Callable, Sequence

from pith import CodingAgent
from pith.events import Notice
from pith.host.code.languages import language_of
from pith.host.words import one_line
from pith.plugins.guided import reports
from pith.plugins.guided.asking import Asker
from pith.plugins.guided.candidates import as_an_edit
from pith.plugins.guided.change import change
from pith.plugins.guided.checker import Checker
from pith.plugins.guided.expected_output import ExpectedOutput
from pith.plugins.guided.repair import Repair
from pith.plugins.guided.reports import Report
from pith.plugins.guided.scope import Scope
from pith.plugins.guided.scratch import CannotCopy
from pith.plugins.guided.search import Search
from pith.plugins.verify import commands, intent, relevance, results
from pith.plugins.verify.own_calls import CallRun, run_call
from pith.plugins.verify.project import Project, is_test
from pith.plugins.verify.results import TestRun
from pith.plugins.verify.settings import VerifySettings

SECONDS_A_TEST_FILE = 10
MOST_SUSPECTS, CLOSE_SECOND = 5, 0.75  # places, and their least share of the best score
_INTERPRETED = {"python", "javascript", "bash"}


class NotApproved(Exception):
    def __init__(self, refused: CallRun) -> None:
        self.refused = refused


class Workflow:
    def __init__(self, agent: CodingAgent, asker: Asker, approve: Callable[[str], None], *, may_test: bool) -> None:
        self._may_test = may_test
        self._agent, self._asker, self._approve = agent, asker, approve
        self._project = Project(agent.workspace, agent.filter)
        self._verify = agent.settings_of(VerifySettings)
        self._expected: ExpectedOutput | None = None
        self._remark = ""  # why there were no tests to go by

    async def run(self, task: str, recent: Sequence[str]) -> Report | None:
        """None if the task is better left to the free loop."""
        agent, project, earlier = self._agent, self._project, set(self._agent.turn.changed)
        scope = await asyncio.to_thread(Scope, project, task, self._verify.verify, recent)
        self._expected = scope.expected
        wants_a_fix = intent.asks_for_a_fix(task) or intent.is_about_tests(task) or not intent.asks_for_an_edit(task)
        needs_no_place = intent.is_about_tests(task) if scope.is_too_hard else wants_a_fix
        if not (scope.places or scope.expected or (scope.command and needs_no_place)):
            return None
        is_code = not scope.places or any(language_of(place.file) for place in scope.places)
        is_tested = (is_code or scope.expected or intent.is_about_tests(task)) and not intent.wants_a_failing_test(task)
        baseline = await self._baseline(scope.command) if is_tested else None
        if baseline and baseline.ok and intent.says_tests_fail(task) and not intent.asks_for_more_than_a_fix(task):
            return reports.passing_already(baseline)
        may_have_tests = (wants_a_fix or intent.identifiers(task)) and not intent.asks_for_tests(task)
        targets = relevance.related(project, task, baseline.failures) if baseline and may_have_tests else []
        if baseline and scope.unwritten():
            targets = relevance.depending_on(project, baseline.failures, {scope.unwritten()})
        elif baseline and not targets and not intent.to_be_added(task):
            targets = relevance.calling_stubs(project, task, baseline.failures)
        if baseline and earlier:  # a model that stalled in the free loop may have broken tests first
            targets = [*dict.fromkeys(targets + relevance.depending_on(project, baseline.failures, earlier))]
        if baseline and not targets and (scope.expected or not scope.places):
            targets = list(baseline.failures)  # the only guide to the fault that there is
        if not (scope.places or targets):
            return reports.failed(self._remark) if self._remark else None
        if baseline and baseline.code is None and not targets:
            baseline, self._remark = None, f"`{scope.command}` does not finish in time."

        checker = Checker(agent, scope, baseline, self._time_limit(scope.command)) if baseline else None
        search = Search(agent, self._asker, scope, checker)
        fixing = is_code and not scope.stubs and intent.reports_a_bug(task)
        reproduced = False
        try:
            if checker and fixing and not targets:
                targets = await _running_the_suspects(checker, scope)
            if checker and targets:
                await Repair(search, checker).fix(targets)
            elif checker and fixing and "reproduction" in agent.plugins:
                reproduced = await Repair(search, checker).reproduce_and_fix()
            if not (targets or reproduced):
                await change(search, fixing=fixing)
        except CannotCopy as error:
            agent.emit(Notice("guided", f"Cannot test in a copy of the project: {error}.", "warning"))
            return None
        finally:
            if checker:
                await checker.close()

        changes = {name: text for name, text in project.changes.items() if text != project.original(name)}
        if not changes:
            return reports.not_found(search, baseline if targets else None, self._remark)
        search.stop_if_steered()
        for name, text in changes.items():
            await self._apply(name, text)
        verdict = checker.judge_in_the_workspace(await self._test(scope.command), targets) if checker else None
        is_unsure = verdict and verdict.wins and fixing and not (targets or scope.names_the_place)
        if verdict and is_unsure and relevance.depending_on(project, verdict.run.failures, {*changes}):
            return reports.may_still_be_there(verdict.run)
        return reports.applied(verdict, targets, reproduced, search, self._remark, scope.expected)

    async def _baseline(self, command: str) -> TestRun | None:
        agent, settings = self._agent, self._agent.settings
        if not command or not self._may_test or "bash" not in agent.tools:
            return None
        if command == self._verify.verify:
            self._approve(commands.in_folder(agent.workspace, command))
        agent.emit(Notice("guided", f"Testing with `{command}`: now, and on each candidate in a copy of the project."))
        try:
            run = await self._test(command)
        except NotApproved as error:
            if error.refused.result.status == "denied" and (agent.can_ask or settings.mode != "edits"):
                raise
            agent.turn.denied = False  # edits may still be made, as a rule or the mode only rules out the tests
            self._remark = f"`{command}` was not allowed to run."
            return None
        if run.has_no_runner:
            last = one_line(run.output.strip().rpartition("\n")[2], 120)
            self._remark = f"`{command}` ran no tests ({last}). Name the test command in the task."
            return None
        return run

    async def _test(self, command: str) -> TestRun:
        sent = commands.in_folder(self._agent.workspace, command)
        done = await run_call(self._agent, "bash", command=sent, timeout=self._time_limit(command))
        if not done.ran:
            raise NotApproved(done)
        self._approve(sent)
        ran = str(done.call.arguments["command"])  # a hook may have rewritten it
        run = results.of_call(command if ran == sent else ran, done.result, done.output, done.seconds)
        return self._expected.judged(run) if self._expected else run

    def _time_limit(self, command: str) -> float:
        """The bug may be an endless loop, and a few files of tests that need no compiler do not take minutes."""
        settings, project = self._agent.settings, self._project
        if command == self._verify.verify:
            return self._verify.verify_timeout
        tests = sum(map(is_test, project.names))
        is_quick = tests and set(map(language_of, project.sources)) <= _INTERPRETED
        if not is_quick or self._agent.is_set("command_timeout"):
            return settings.command_timeout
        return min(settings.command_timeout, SECONDS_A_TEST_FILE * tests)

    async def _apply(self, name: str, text: str) -> None:
        agent, old = self._agent, self._project.original(name)
        path = agent.workspace.show(self._project.root / name)
        if old:
            old_string, new_string = as_an_edit(old, text)
            done = await run_call(agent, "edit", path=path, old_string=old_string, new_string=new_string)
        else:
            done = await run_call(agent, "write", path=path, content=text)
        if done.result.status != "ok":
            raise NotApproved(done)


async def _running_the_suspects(checker: Checker, scope: Scope) -> list[str]:
    """The failing tests that run the code that a bug report's words point to, whatever they are called."""
    if not (failures := list(checker.baseline.failures)):
        return []
    ranked, coverage = await asyncio.to_thread(scope.ranked), await checker.coverage(failures)
    suspects = [place for place, score in ranked[:MOST_SUSPECTS] if score >= CLOSE_SECOND * ranked[0][1]]
    return [name for name in failures if coverage.runs(name, suspects)]
