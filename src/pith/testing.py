"""A model that plays a script, for testing tools, hooks and agents."""

from collections.abc import Callable
from typing import Any

from pith.core.events import ReasoningDelta, TextDelta
from pith.core.messages import Call, Reply, new_id
from pith.core.model import ModelError, ModelInfo, Request, Stream

Step = Reply | str | Exception | Callable[[Request], Reply | str]


def call(name: str, /, **arguments: Any) -> Reply:
    """A reply that makes one call."""
    return Reply(calls=(Call(new_id(), name, arguments),))


def together(*replies: Reply) -> Reply:
    """One reply that makes the calls of several."""
    return Reply(calls=tuple(call for reply in replies for call in reply.calls))


class ScriptedModel:
    """Each step is a reply, an answer's text, an error to raise, or a function of the request."""

    def __init__(self, *steps: Step) -> None:
        self.info = ModelInfo("scripted")
        self.steps = list(steps)
        self.requests: list[Request] = []

    async def stream(self, request: Request) -> Stream:
        self.requests.append(request)
        if not self.steps:
            raise ModelError(f"The script has no reply left for request {len(self.requests)}.")
        step = self.steps.pop(0)
        if isinstance(step, Exception):
            raise step
        played = step(request) if callable(step) else step
        reply = Reply(played) if isinstance(played, str) else played
        if reply.reasoning:
            yield ReasoningDelta(reply.reasoning)
        for start in range(0, len(reply.text), 16):
            yield TextDelta(reply.text[start : start + 16])
        yield reply
