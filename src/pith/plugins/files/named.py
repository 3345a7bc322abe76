import inspect
import os
from contextlib import suppress
from pathlib import Path

from pith import Action, Call, CodingAgent, Output, Plugin, Request, Result, ToolError, UserMessage
from pith.events import Notice
from pith.host.files import lines, text
from pith.host.files.named_files import named_files
from pith.host.model_sizes import is_known_small
from pith.plugins.files.reading import MESSAGE_ROOM, ReadHistory

MAX_FILES = 8
MAX_CONSIDERED = 50
PLUGIN = Plugin(
    "named_files",
    "Sends the files that a task names with its first request.",
    stage="assist",
    needs=["files"],
    after=["guided"],
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    task = ""

    @agent.on("turn_start")
    def remember_task(message: UserMessage) -> None:
        nonlocal task
        task = message.text

    @agent.on("before_request")
    async def attach(request: Request) -> None:
        nonlocal task
        words, task = task, ""
        # Where the task is no longer the last message, another feature has worked on it already.
        is_first = bool(words) and isinstance(request.messages[-1], UserMessage)
        if is_first and agent.turn.running and is_known_small(agent.model.info):
            await _attach(agent, named_files(words, agent.workspace.root)[:MAX_CONSIDERED])


async def _attach(agent: CodingAgent, paths: list[Path]) -> None:
    """Whole files only, which together take no more than one tool result may."""
    room = agent.output_limit - MESSAGE_ROOM
    names: list[str] = []
    for path in paths:
        if len(names) == MAX_FILES or agent.workspace.hidden(path):
            continue
        try:
            data = text.read_bytes(path, limit=4 * max(0, room))
            size = len(lines.numbered(lines.split(text.decode(data).content), 1))
        except (OSError, text.NotText):
            continue
        if size > room or agent.state(ReadHistory).knows_all(path, data):
            continue
        name = agent.workspace.show(path)
        if shown := await _read(agent, Call(os.urandom(6).hex(), "read", {"path": name})):
            agent.note(f"{name}, as read shows it. You need not read it again.\n{shown}")
            names.append(agent.workspace.relative(path))
            room -= len(shown)
    if names and not agent.parent:
        agent.emit(Notice("named_files", f"Gave the model {', '.join(names)}."))


async def _read(agent: CodingAgent, call: Call) -> str | None:
    """What the model would get for this call, with no call in the history. None if a hook refuses or rewrites it."""
    tool = agent.tools.get(call.name)
    if not tool or not inspect.iscoroutinefunction(tool.run):
        return None
    with suppress(ToolError):
        arguments = tool.validate(call.arguments)
        action = Action(call, tool, tool.effects(**arguments))
        if action.effects.read_only and not await agent.authorize(action, checkpoint=False, exact=True):
            output = await tool.run(**arguments)
            result = Result(call.id, call.name, output.text if isinstance(output, Output) else str(output))
            result = await agent.run_hooks("truncate", agent.filter(await agent.run_hooks("after_tool", result, call)))
            return result.text if isinstance(result, Result) else None
    return None
