"""Sends the files that a task names with its first request, which saves a small model the steps of reading them."""

from __future__ import annotations

import inspect
from copy import deepcopy
from pathlib import Path

from pith import Action, Call, CodingAgent, Output, Plugin, Refusal, Request, Result, ToolError, UserMessage
from pith.core.messages import new_id
from pith.events import Notice
from pith.host.files import lines, text
from pith.host.files.named_files import named_files
from pith.host.model_sizes import is_known_small
from pith.plugins.files import reading
from pith.plugins.files.seen import Seen

MAX_FILES = 8
MAX_CONSIDERED = 50


PLUGIN = Plugin(
    "named_files",
    "Sends the files that a task names with its first request.",
    stage="assist",
    after=["guided"],
    profiles=["small"],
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
    seen, room = Seen(agent), agent.output_limit - reading.MESSAGE_ROOM
    names: list[str] = []
    for path in paths:
        if len(names) == MAX_FILES or agent.workspace.hidden(path):
            continue
        try:
            data = text.read_bytes(path, limit=4 * max(0, room))
            size = len(lines.numbered(lines.split(text.decode(data).content), 1))
        except (OSError, text.NotText):
            continue
        sight = seen.current(path, data)
        if size > room or (sight and sight.whole):
            continue
        name = agent.workspace.show(path)
        if shown := await _read(agent, Call(new_id(), "read", {"path": name})):
            agent.note(f"{name}, as read shows it. You need not read it again.\n{shown}")
            names.append(agent.workspace.relative(path))
            room -= len(shown)
    if names and not agent.parent:
        agent.emit(Notice("named_files", f"Gave the model {', '.join(names)}."))


async def _read(agent: CodingAgent, call: Call) -> str | None:
    """What the model would get for this call, through the same hooks. None if one refuses or redirects it."""
    hooks, tool = agent.hooks, agent.tools.get(call.name)
    if not tool or not inspect.iscoroutinefunction(tool.run):
        return None
    try:
        if await hooks.pipe("rewrite_call", deepcopy(call)) != call:
            return None
        arguments = tool.validate(call.arguments)
        action = Action(call, tool, tool.effects(**arguments))
        if not action.effects.read_only:
            return None
        for hook in hooks.at["before_tool"]:
            answer = await hooks.call("before_tool", hook, action)
            if isinstance(answer, Refusal) or (isinstance(answer, Call) and answer != call):
                return None
        if isinstance(await hooks.gate("ask_consent", action), Refusal):
            return None
        output = await tool.run(**arguments)
    except ToolError:
        return None
    result = Result(call.id, call.name, output.text if isinstance(output, Output) else str(output))
    result = await hooks.pipe("truncate", agent.filter(await hooks.pipe("after_tool", result, call)))
    return result.text
