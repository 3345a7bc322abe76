"""Asks the model for a summary, at the end of the prefix that the server already has."""

import asyncio
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pith import CodingAgent, Message, ModelError, Reply, Request, Result
from pith.events import Event, Notice
from pith.host import tokens
from pith.host.notes import append_note
from pith.plugins.compaction import shorten
from pith.plugins.compaction.planning import CompactionPlan

ASK = """\
Pause the task and call no tool. Older messages are about to be dropped, and your summary will take their place. \
Summarise all the work so far, any earlier summary included, in at most {words} words under these headings: \
Goal, Decisions, Files, What failed, Next step. Keep names, paths and numbers exact."""
FOR_MEMORY = """ \
If you learned a lasting fact about this project or the user's wishes that a later session would need, \
add a last line for it that begins "Remember:"."""
ROOM_TO_THINK = 4096
MOST_NOTES = 3
MOST_RETRIES = 2
_FOR_MEMORY = re.compile(r"(?im)^[-*# ]*remember\**:\**[ \t]*(.*)$")
_CALL = re.compile(r"(?ms)^\s*<tool_call>.*?(</tool_call>|\Z)")  # as a server leaves it when told to parse none
_NOTHING = re.compile(r"(?i)\W*(none|nothing|n/?a|no (new |lasting )+facts?)\b|\W*$")


class Summary(NamedTuple):
    text: str
    notes: list[str]  # for the memory


async def ask(agent: CodingAgent, request: Request, plan: CompactionPlan, scale: float, focus: str) -> Summary | None:
    """None if the model had nothing to say, or there is no room to ask."""
    words = ASK.format(words=max(30, plan.summary_room * 3 // 5))
    words += FOR_MEMORY if "remember" in agent.tools else ""
    words += f" The user wants it to focus on: {focus}" if focus else ""
    window = int(agent.model.info.window * 0.95) - tokens.of_text(words)
    shown = _what_fits(request, plan, window - int(plan.summary_room * max(scale, 1)), scale)
    if not any(isinstance(message, Reply) for message in shown):
        return None

    thinks = agent.model.info.thinking or any(isinstance(m, Reply) and m.reasoning for m in shown)
    left = window - tokens.used(replace(request, messages=tuple(shown)), max(scale, 1))
    wanted = 2 * plan.summary_room + (ROOM_TO_THINK if thinks else 0)
    most = min(wanted, max(left, 64), request.max_output or window)
    messages = append_note(shown, words)
    reply = await _consult(agent, replace(request, messages=messages, may_call=False, max_output=most, schema=None))

    notes = [note.strip() for note in _FOR_MEMORY.findall(reply.text) if not _NOTHING.match(note)]
    text = _FOR_MEMORY.sub("", _CALL.sub("", reply.text)).strip()
    if not text or reply.stop == "refusal":
        return None
    if reply.calls or _CALL.search(reply.text):  # it went on with the task, so these words may not be a summary
        earlier = tokens.clip(plan.sources.history.summary, plan.summary_room * 3 // 4)
        text = f"{earlier}\n{text}".strip()
    return Summary(tokens.clip(text, plan.summary_room), notes[:MOST_NOTES] if reply.stop == "end" else [])


async def _consult(agent: CodingAgent, request: Request) -> Reply:
    """The task can go on without a summary, so one that keeps failing is not waited for as a step would be."""
    deadline, retries = asyncio.timeout(None), 0

    def count_retries(event: Event) -> None:
        nonlocal retries
        if isinstance(event, Notice) and (event.source, event.level) == ("retry", "warning"):
            if (retries := retries + 1) == MOST_RETRIES + 1:
                deadline.reschedule(0)

    stop_listening = agent.listen(count_retries)
    try:
        async with deadline:
            return await agent.consult(request)
    except TimeoutError:
        raise ModelError(f"The request failed {retries} times.") from None
    finally:
        stop_listening()


def _what_fits(request: Request, plan: CompactionPlan, room: int, scale: float) -> Sequence[Message]:
    """All of the messages, else all but the last step, else as many as fit without their output."""
    messages = request.messages
    last = max(at for at, message in enumerate(messages) if not isinstance(message, Result))
    for start in (messages, messages[:last]):
        if tokens.used(replace(request, messages=start), max(scale, 1)) <= room:
            return start
    room = int(room / max(scale, 1)) - tokens.of_prefix(request)
    if len(cached := _longest_start(messages, room)) >= plan.dropped:
        return cached
    return _longest_start(
        shorten.remove_old_output(list(map(shorten.without_server_state, messages)), [], room, False), room
    )


def _longest_start(messages: Sequence[Message], room: int) -> Sequence[Message]:
    """As many of the first messages as fit, with no call parted from its result."""
    end = 0
    for at, message in enumerate(messages):
        if not isinstance(message, Result):
            end = at
        if (room := room - tokens.of_message(message)) < 0:
            return messages[:end]
    return messages
