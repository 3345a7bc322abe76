"""Files to move, copy or delete, or one to be worked out from others: the model writes a shell command in a fence."""

import asyncio

from pith import CodingAgent, UserMessage
from pith.host.code.languages import language_of
from pith.host.words import fenced, one_line
from pith.plugins.guided import reports
from pith.plugins.guided.asking import Asker, blocks
from pith.plugins.guided.places import Place
from pith.plugins.guided.reader import Reader
from pith.plugins.guided.reports import Report
from pith.plugins.guided.scope import Scope
from pith.plugins.verify import intent
from pith.plugins.verify.own_calls import run_call
from pith.plugins.verify.project import Project

TRIES = 2
LONGEST_TASK = 400  # characters
MOST_LISTED = 40  # files
SHOWN_LINES = 4  # of each named file, which is enough to see its format
LONGEST_REPLY = 200  # tokens
REQUEST = "Write a shell command that does this, in one code block, and nothing else."


async def run(agent: CodingAgent, asker: Asker, task: str) -> Report | None:
    """None leaves the task to the free loop, which then sees any command that was run."""
    is_operation = intent.is_a_file_operation(task)
    if len(task) > LONGEST_TASK or "bash" not in agent.tools or not (is_operation or intent.asks_to_compute(task)):
        return None
    project = Project(agent.workspace, agent.filter)
    scope = await asyncio.to_thread(Scope, project, task, None, ())
    is_data = scope.is_derived and not any(map(language_of, scope.named))
    if not (is_operation or is_data):
        return None
    prompt = "\n\n".join([*await _context(agent, scope, with_lines=not is_operation), task, REQUEST])
    last, problem = "", ""
    for _ in range(TRIES):
        agent.turn.steps += 1
        reply = await asker.ask([UserMessage(prompt + problem)], 0.5 if last else 0, LONGEST_REPLY, bool, "```bash\n")
        command = "".join(blocks(reply)[:1]).strip()
        if command in ("", last) or any(note.by_user for note in agent.notes):
            return None
        done = await run_call(agent, "bash", command=command)
        if not done.ran:
            return None if done.result.details.get("user_reason") else reports.refused(done)
        made = Project(agent.workspace, agent.filter).text(scope.new[0]).strip() if is_data else ""
        if done.result.status == "ok" and agent.turn.changed and (made or not is_data):
            holds = f" {scope.new[0]} holds `{made}`." if made and "\n" not in made and len(made) < 100 else ""
            return Report(f"Ran `{one_line(command, 200)}`.{agent.filter(holds)} Not checked beyond its exit code.")
        if done.result.status == "ok" or agent.turn.changed - {*scope.new}:
            return None  # it may have had effects, which a second command would not know of
        last, problem = command, f"\n\n`{command}` failed:\n{done.result.text[-300:]}"
    return None


async def _context(agent: CodingAgent, scope: Scope, *, with_lines: bool) -> list[str]:
    project, reader = scope.project, Reader(agent, scope.project)
    names = project.names if len(project.names) <= MOST_LISTED else scope.named
    parts = [f"Files in this folder: {', '.join(names)}"] if names else []
    for name in scope.named[:3] if with_lines else ():
        if await reader.may_read(Place(name, 1, SHOWN_LINES)):
            parts.append(
                f"{name} begins:\n" + fenced("\n".join(row[:200] for row in project.shown(name)[:SHOWN_LINES]))
            )
    return parts
