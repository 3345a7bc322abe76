"""Servers without a reasoning parser leave `<think>...</think>` at the head of the text. This takes it out."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from pith.core.events import Event, ReasoningDelta, TextDelta
from pith.core.messages import Reply

OPEN, CLOSE = "<think>", "</think>"


class Splitter:
    """Relabels deltas as they come, holding back only what may yet become a tag."""

    def __init__(self) -> None:
        self._at: Literal["start", "thought", "gap", "text"] = "start"
        self._held = ""

    def feed(self, event: Event) -> Iterator[Event]:
        if self._at == "text" or not isinstance(event, TextDelta):
            yield event
            return
        self._held += event.text
        if self._at == "start":
            head = self._held.lstrip()
            if head.startswith(OPEN):
                self._at, self._held = "thought", head.removeprefix(OPEN)
            elif not OPEN.startswith(head):
                self._at = "text"
        if self._at == "thought":
            thought, closed, self._held = self._held.partition(CLOSE)
            if closed:
                self._at = "gap"
            elif (at := thought.rfind("<")) >= 0 and CLOSE.startswith(thought[at:]):
                thought, self._held = thought[:at], thought[at:]
            if thought:
                yield ReasoningDelta(thought)
        if self._at == "gap":
            self._held = self._held.lstrip("\r\n")
            self._at = "text" if self._held else "gap"
        if self._at == "text":
            yield from self.close()

    def close(self) -> Iterator[Event]:
        held, self._held = self._held, ""
        if held:
            yield ReasoningDelta(held) if self._at == "thought" else TextDelta(held)


def split(reply: Reply) -> Reply:
    if (head := reply.text.lstrip()).startswith(OPEN):
        thought, _, text = head.removeprefix(OPEN).partition(CLOSE)
    elif not reply.reasoning and _was_opened_by_the_template(reply.text):
        thought, _, text = reply.text.partition(CLOSE)
    else:
        return reply
    return replace(reply, text=text.lstrip("\r\n"), reasoning=reply.reasoning + thought.strip())


def _was_opened_by_the_template(text: str) -> bool:
    """A closing tag on a line of its own, that is no part of a quotation, a file or a call."""
    before, closed, after = text.partition(CLOSE)
    if not (closed and before.endswith("\n") and after.startswith("\n\n")) or OPEN in before:
        return False
    unclosed = len(re.findall(r"<(tool_call|function)\b", before)) > len(re.findall(r"</(tool_call|function)>", before))
    return before.count("```") % 2 == 0 and not unclosed
