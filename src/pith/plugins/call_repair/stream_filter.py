"""Decides what of a reply's text may be shown while it is still arriving."""

import re
from collections.abc import Iterator

from pith.events import ReasoningDelta, TextDelta

LONGEST_MARKER = 80
THINK_OPENER = re.compile(
    r"\s*+(?:<(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[THINK\]|◁think▷|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>)"
)
THINK_CLOSER = re.compile(r"</(?:\w{1,12}:)?(?:think|thinking|thought|reasoning)>|\[/THINK\]|◁/think▷|<channel\|>")
_END_OF_THOUGHT = re.compile(rf"{THINK_CLOSER.pattern}|<\|end\|>")
# Wider than what counts as a call: holding text back for a moment does no harm.
_POSSIBLE_CALL = re.compile(
    r"(?<!`)(?:```\w*\s*)?(?:</?\s?[|｜‖]|</?(?:\w+:)?(?:tool|TOOL|function|invoke|start_f|think)|\[TOOL_|to=functions"
    r"""|(?:\[\s*)?\{\s*(?:["']?(?:name|type|id)["']?\s?:\s?["'][\w.-]*["'],\s*)*"""
    r"""["']?(?:tool\w*|function\w*|arguments|parameters|args)["']?\s?:"""
    r"|\[\s*[\w.]+\(\w+=|\bcall:\w+\{)|```tool"
)
_PARTIAL_MARKER = re.compile(r"[<\[{◁]|```|`+$|\b(?:to=?\w*|call:?\w*)$")


class StreamFilter:
    """Passes prose on, turns a leading <think> block into reasoning, and holds back everything from a call's start."""

    def __init__(self) -> None:
        self._shown: list[str] = []
        self._pending = ""
        self._thinking = self._has_thought = self._holding = False

    def shown(self) -> str:
        return "".join(self._shown)

    def feed(self, text: str) -> Iterator[TextDelta | ReasoningDelta]:
        if self._holding:
            return
        self._pending += text
        if not (self._shown or self._has_thought) and (opener := THINK_OPENER.match(self._pending)):
            self._pending, self._thinking, self._has_thought = self._pending[opener.end() :], True, True
        if self._thinking:
            closer = _END_OF_THOUGHT.search(self._pending)
            if thought := self._take(closer.start() if closer else self._safe_length()):
                yield ReasoningDelta(thought)
            if not closer:
                return
            self._pending, self._thinking = self._pending[len(closer[0]) :], False
        if self._has_thought and not self._shown:
            self._pending = self._pending.lstrip()
        possible_call = _POSSIBLE_CALL.search(self._pending)
        if possible_call and not self._shown and not self._has_thought and len(self._pending) < LONGEST_MARKER:
            return  # it may yet become the opening of a thought
        self._holding = bool(possible_call)
        end = possible_call.start() if possible_call else self._safe_length()
        visible = len(self._pending[:end].rstrip())  # white space before a call is dropped with it
        if ready := self._take(visible if end - visible < LONGEST_MARKER else end):
            self._shown.append(ready)
            yield TextDelta(ready)

    def _safe_length(self) -> int:
        beginning = _PARTIAL_MARKER.search(self._pending, max(0, len(self._pending) - LONGEST_MARKER))
        if beginning and self._pending[: beginning.start()].endswith("`"):
            return beginning.start() - 1
        return beginning.start() if beginning else len(self._pending)

    def _take(self, length: int) -> str:
        taken, self._pending = self._pending[:length], self._pending[length:]
        return taken
