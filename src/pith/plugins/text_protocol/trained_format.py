"""Requests for a chat template that lists tools but leaves calls out of the history.

The template describes the tools as in training. Past calls are written into the replies' text here,
and repair reads new ones from it.
"""

from __future__ import annotations

import json
import re

from msgspec.structs import replace

from pith import Message, Reply, Request, UserMessage
from pith.core.model import CallFormat

GRANITE_MARKER = "<|tool_call|>"
# These follow the user's words, where a small model heeds them. Granite's template has no such line of its own
# when the request has a system message.
INSTRUCTIONS: dict[CallFormat, str] = {
    "hermes": "To change a file or run a command, reply only with a <tool_call>, and wait for its result.",
    "granite": f"To change a file or run a command, respond only with {GRANITE_MARKER} and a JSON list of calls.",
}
_SHOWS_CODE = re.compile(r'```|^\d+\t|\{\s*"name"\s*:', re.MULTILINE)


def describes_a_change(task: str, answer: str) -> bool:
    from pith.plugins.verify import intent  # its patterns take a while to compile

    return bool(_SHOWS_CODE.search(answer)) and intent.asks_for_an_edit(task)


def request(native: Request, style: CallFormat) -> Request:
    messages = [_with_calls_as_text(message, style) for message in native.messages]
    if native.tools and messages and isinstance(first := messages[0], UserMessage):
        messages[0] = replace(first, text=f"{first.text}\n\n{INSTRUCTIONS[style]}")
    return replace(native, messages=tuple(messages))


def _with_calls_as_text(message: Message, style: CallFormat) -> Message:
    if not (isinstance(message, Reply) and message.calls):
        return message
    calls = [json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False) for call in message.calls]
    if style == "granite":
        markup = f"{GRANITE_MARKER}[{', '.join(calls)}]"
    else:
        markup = "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in calls)
    return replace(message, text=f"{message.text}\n{markup}".lstrip(), calls=())
