"""Decides whether a message asks for a change of code, and what the whole task is, with what the user adds to it."""

import re
from collections.abc import Callable

from pith import CodingAgent, Outcome, Request, UserMessage
from pith.events import Notice
from pith.host.files.named_files import named_files
from pith.host.words import ends
from pith.plugins.guided import file_commands, prompts, reports
from pith.plugins.guided.asking import Asker
from pith.plugins.guided.reports import Report
from pith.plugins.guided.search import Steered
from pith.plugins.guided.workflow import NotApproved, Workflow
from pith.plugins.verify import commands, intent, stubs, summary
from pith.plugins.verify.project import Project

TASK = "guided.task"
# Characters: one for each token of the window, which is about a quarter of it, within these bounds. A longer task is
# for the free loop, whose compaction can shorten it.
ALWAYS_FITS, LONGEST_TASK = 8000, 20_000


async def run_task(agent: CodingAgent, request: Request, message: str, approve: Callable[[str], None]) -> Report | None:
    """None leaves the message to the free loop."""
    asker = Asker(agent, request)
    task = _without_source_files(agent, message)
    if "file_commands" in agent.plugins:
        steps = agent.turn.steps
        if (report := await file_commands.run(agent, asker, task)) or agent.turn.steps > steps:
            return report
    if len(task) > min(max(agent.model.info.window, ALWAYS_FITS), LONGEST_TASK):
        return None
    if not (stubs.described(Project(agent.workspace, agent.filter), task) or await _is_a_change(asker, task)):
        return None
    task, recent = _with_the_last_turn(agent, task)
    agent.record(TASK, task)
    said, may_test = list[str](), True
    while True:
        heard = _steering(agent)
        try:
            workflow = Workflow(agent, asker, approve, may_test=may_test)
            report = await workflow.run("\n".join([task, *said, *heard]), recent)
        except Steered:
            continue
        except NotApproved as error:
            if not (words := error.refused.result.details.get("user_reason")):
                return reports.refused(error.refused)
            agent.turn.denied = False  # the user has said what to do instead
            if command := commands.named_in(words):
                task = task.replace(commands.named_in(task) or "\0", command)
            may_test &= bool(command) or error.refused.call.name != "bash"
            said.append(words)
            continue
        if report and len(_steering(agent)) > len(heard):  # too late for this task, so the free loop gets it
            agent.emit(Notice("guided", f"{summary.changes(agent.turn.changed)} {report.text}"))
            return None
        return report


def _steering(agent: CodingAgent) -> list[str]:
    return [note.text for note in agent.notes if note.by_user]


async def _is_a_change(asker: Asker, task: str) -> bool:
    if intent.asks_for_an_edit(task) or intent.is_no_edit(task):
        return intent.asks_for_an_edit(task)
    if intent.says_tests_fail(task):
        return True
    shown = ends(task, 500, 500, "\n…\n")
    choice = await asker.ask([UserMessage(prompts.ROUTE.format(task=shown))], 0, 6, lambda code: True)
    return bool(re.match(r"\W*A\b", choice))


def _without_source_files(agent: CodingAgent, message: str) -> str:
    """An attached file of the workspace is shown in the workflow's own way."""
    typed, *attached = message.split("\n\n[attached: ")
    others = [part for part in attached if not named_files(part.partition("]")[0], agent.workspace.root)]
    return "\n\n[attached: ".join([typed, *others])


def _with_the_last_turn(agent: CodingAgent, task: str) -> tuple[str, list[str]]:
    """A message that names nothing, such as "try again" or "handle zero too", goes on from the turn before."""
    ended = agent.records("turn_end", Outcome)
    if not ended or named_files(task, agent.workspace.root) or intent.is_about_tests(task):
        return task, []
    last = "".join(agent.records(TASK, str)[-1:])
    is_new = (intent.asks_for_a_fix(task) or intent.asks_for_more_than_a_fix(task)) and intent.topic(task) - {"again"}
    if last and ended[-1].status != "done" and not (is_new or intent.identifiers(task) - intent.identifiers(last)):
        return f"{last[-2000:]}\n{task}", []
    return task, list(ended[-1].changed[:3])
