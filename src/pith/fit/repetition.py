"""Cuts off a reply that has collapsed into saying one thing over and over."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import aclosing

from msgspec.structs import replace

from pith.core.events import ReasoningDelta, Restarted, TextDelta
from pith.core.messages import Reply
from pith.core.model import Model, Request, Stream
from pith.fit import sizes

REPEATED_IN_A_STREAM = 1500  # characters. A table or a banner may repeat for a while, and then go on.
REPEATED_AT_THE_END = 400

LOOKED_AT = 6000  # characters
LEAST_REPEATS = 6
_PROBE = 40


class CuttingRepetition:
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
                        tail, unchecked = tail[-LOOKED_AT:], 0
                        if trimmed(tail, REPEATED_IN_A_STREAM):
                            reply = self._so_far(request, "".join(said[TextDelta]), "".join(said[ReasoningDelta]))
                            break
        if reply is None:
            return
        # History keeps one round only, or the model would take the pattern up again.
        text = None if reply.calls else trimmed(reply.text, REPEATED_AT_THE_END)
        thought = None if reply.calls or reply.text else trimmed(reply.reasoning, REPEATED_AT_THE_END)
        if text or thought:
            reply = replace(reply, text=text or "", reasoning=thought or reply.reasoning)
            self.on_cut(reply)
            yield Restarted()
            if text:
                yield TextDelta(text)
        yield reply

    def _so_far(self, request: Request, text: str, reasoning: str) -> Reply:
        usage = sizes.usage_of_cut(self.info, request, sizes.tokens(text + reasoning))
        return Reply(text, reasoning, usage=usage, model=self.info.name)


def trimmed(text: str, least: int) -> str | None:
    """The text up to where it starts repeating, if its last `least` characters or more do."""
    tail = text[-LOOKED_AT:].rstrip()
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
