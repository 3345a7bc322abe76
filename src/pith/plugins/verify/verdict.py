"""Decides whether a turn of the free loop did what it was asked, by what was seen and not by what the model says."""

from pith import Outcome, Reply, Usage
from pith.plugins.verify import commands, intent, relevance, stubs, summary
from pith.plugins.verify.observed import Observed
from pith.plugins.verify.own_calls import run_call
from pith.plugins.verify.project import Project
from pith.plugins.verify.results import TestRun
from pith.plugins.verify.settings import VerifySettings


async def why_not_done(seen: Observed, outcome: Outcome) -> str:
    """Empty if nothing speaks against it."""
    task = seen.task
    asked = intent.asks_for_an_edit(task) or (
        not intent.asks_for_a_command(task) and bool(stubs.described(Project(seen.agent.workspace), task))
    )
    if not outcome.changed and not seen.acted:
        if asked or intent.asks_to_manage_files(task):
            return "The task asked for a change, and none was made."
        if seen.only_read_files and (intent.asks_for_a_command(task) or intent.asks_to_run_tests(task)):
            return "The task asked for a command, and none was run."
        if intent.claims_a_change(outcome.answer) and not intent.is_no_edit(task):
            return "The model says that it changed something, but it did not."
        return ""
    run = await _current_run(seen, outcome) if asked or outcome.changed else None
    if run and not run.has_no_runner and not intent.wants_a_failing_test(task):
        if failing := _counted(seen, run, outcome):
            which = summary.names([name for name in failing if name]) or f"`{run.command}`"
            return f"Not done: {which} {'fail' if len(failing) > 1 else 'fails'}."
        seen.remark = "Those failures seem to have nothing to do with the task." if run.failures else ""
    fixed_by_a_command = run and run.ok and intent.is_about_tests(task)  # such as one that installs a package
    if asked and not outcome.changed and not fixed_by_a_command:
        return "The task asked for a change, and no file was changed."
    return ""


def _counted(seen: Observed, run: TestRun, outcome: Outcome) -> list[str]:
    """The failing tests that the task was about, or that the turn may have broken."""
    project, before = Project(seen.agent.workspace), seen.baseline.get(run.command)
    if not (before and before.ran_through):
        return relevance.related_afterwards(project, seen.task, run.failures, outcome.changed)
    related = relevance.related(project, seen.task, before.failures)
    return [name for name in run.failures if name in related or name not in before.failures]


async def _current_run(seen: Observed, outcome: Outcome) -> TestRun | None:
    """The tests' result for the files as they are now. If the model has not run them since, pith does."""
    agent, task = seen.agent, seen.task
    if agent.settings_of(VerifySettings).verify:  # which is run next, and decides
        return None
    # Not simply the model's last command, which may run only tests that pass.
    command = commands.named_in(task) or seen.first_failing
    if not command and intent.is_about_tests(task):
        command = commands.of_project(agent.workspace.root, Project(agent.workspace).names)
    command = command or next(reversed(seen.commands), "")
    if command and command not in seen.current and "bash" in agent.tools:
        seen.rerun = command
        try:
            sent = commands.in_folder(agent.workspace, command, seen.commands.get(command, ""))
            await run_call(agent, "bash", command=sent)
        finally:
            seen.rerun = ""
        agent.turn.denied = False  # the work was approved; without the check, it is only reported as unchecked
        # So that the history still ends in the answer
        agent.record("reply", Reply(outcome.answer, usage=Usage(cost=0.0)))
    return seen.current.get(command)
