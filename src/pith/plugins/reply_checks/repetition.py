"""Cuts off a reply that keeps repeating the same text."""

import re
from collections.abc import Callable
from contextlib import aclosing

from msgspec.structs import replace

from pith import Model, Reply, Request, Stream
from pith.events import ReasoningDelta, Restarted, TextDelta
from pith.host import tokens

REPEATED_IN_A_STREAM = 1500  # characters. A banner may repeat for a while, and then go on.
REPEATED_DATA = 40_000  # a grid of 100 by 100 fits
REPEATED_AT_THE_END = 400

CHECKED_TAIL = 6000  # characters
LEAST_REPEATS = 6
_PROBE = 40
_FENCE = re.compile(r"^[ \t>]*(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)
_LITERAL = re.compile(r"\b(?:0x[\da-f]+|\d\w*|none|null|nil|nan|true|false)\b|([\"']).?\1", re.IGNORECASE)
_ROW = re.compile(r"\||    |\t")  # of a table, or of an indented block


class RepetitionLimiter:
    """Left alone, such a reply runs on until the window is full."""

    def __init__(self, inner: Model, on_cut: Callable[[Reply], None]) -> None:
        self.inner, self.info, self.on_cut = inner, inner.info, on_cut

    async def stream(self, request: Request) -> Stream:
        said: dict[type, list[str]] = {TextDelta: [], ReasoningDelta: []}
        tail, kind, unchecked, reply = "", None, 0, None
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                if isinstance(item, Reply):
                    reply = item
                    continue
                yield item
                if isinstance(item, Restarted):
                    said, tail = {TextDelta: [], ReasoningDelta: []}, ""
                elif isinstance(item, TextDelta | ReasoningDelta):
                    said[type(item)].append(item.text)
                    tail, kind = (tail if kind is type(item) else "") + item.text, type(item)
                    if (unchecked := unchecked + len(item.text)) >= 200:
                        tail, unchecked = tail[-CHECKED_TAIL:], 0
                        if not trimmed(tail, REPEATED_IN_A_STREAM):
                            continue
                        if _without_repetition("".join(said[type(item)]), REPEATED_IN_A_STREAM, REPEATED_DATA):
                            prose, reasoning = "".join(said[TextDelta]), "".join(said[ReasoningDelta])
                            usage = tokens.usage_of_cut(self.info, request, tokens.of_text(prose + reasoning))
                            reply = Reply(prose, reasoning, usage=usage, model=self.info.name)
                            break
                        unchecked = -REPEATED_IN_A_STREAM  # data: reading all of it again so soon would be quadratic
        if reply is None:
            return
        # History keeps one round only, or the model would take the pattern up again.
        of_data = REPEATED_AT_THE_END if reply.stop == "length" else REPEATED_DATA
        text = None if reply.calls else _without_repetition(reply.text, REPEATED_AT_THE_END, of_data)
        thought = None if reply.calls or reply.text else trimmed(reply.reasoning, REPEATED_AT_THE_END)
        if text or thought:
            reply = replace(reply, text=text or "", reasoning=thought or reply.reasoning)
            self.on_cut(reply)
            yield Restarted()
            if text:
                yield TextDelta(text)
        yield reply


def _without_repetition(text: str, of_prose: int, of_data: int) -> str | None:
    """As `trimmed`, but data may repeat for longer than prose, since it often does so with good reason."""
    if (kept := trimmed(text, of_prose)) is None:
        return None
    repeated = text.rstrip()[len(kept) :]
    return None if len(repeated) < of_data and _is_data(kept, repeated[:CHECKED_TAIL]) else kept


def _is_data(before: str, repeated: str) -> bool:
    """Code in a block, rows of a table, or literals with separators between them."""
    if _FENCE.search(repeated):  # whole blocks, one after another
        return False
    opener = ""
    for marks, info in _FENCE.findall(before):
        if not opener:
            opener = marks
        elif marks.startswith(opener) and not info.strip():
            opener = ""
    rows = repeated.split("\n")[1:-1]
    if opener or (any(rows) and all(map(_ROW.match, rows))):
        return True
    rest = _LITERAL.sub("", repeated)[10:-10]  # either end may be half a literal
    return len(set(repeated)) > 1 and bool(rest) and not any(map(str.isalpha, rest))


def trimmed(text: str, least: int) -> str | None:
    """The text up to where it starts repeating, if its last `least` characters or more do."""
    tail = text[-CHECKED_TAIL:].rstrip()
    probe, end = tail[-_PROBE:], len(tail) - 1
    for _ in range(8):  # the probe may also stand several times within one round
        if (at := tail.rfind(probe, 0, end)) < 0:
            return None
        period, end = len(tail) - len(probe) - at, at + len(probe) - 1
        span = max(least, period * LEAST_REPEATS)
        if span <= len(tail) and tail[-span:-period] == tail[-span + period :]:
            whole = text.rstrip()
            start = len(whole) - span
            while start and whole[start - 1] == whole[start - 1 + period]:
                start -= 1
            return whole[: start + period]
    return None
