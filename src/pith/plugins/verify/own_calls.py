"""Calls that pith makes itself. They pass every phase that a model's call does, and enter the same history."""

import time
from typing import Any, NamedTuple

from pith import Call, CodingAgent, Result
from pith.events import CallFinished, CallOutput, CallStarted, Event

LONGEST_OUTPUT = 400_000  # characters


class CallRun(NamedTuple):
    call: Call  # as it ran, after any rewrite
    result: Result
    output: str  # what a command printed, before it was shortened for the model
    seconds: float

    @property
    def ran(self) -> bool:
        return self.result.status in ("ok", "error")


async def run_call(agent: CodingAgent, name: str, /, **arguments: Any) -> CallRun:
    call, began, printed = Call("", name, arguments), time.monotonic(), list[str]()

    def listen(event: Event) -> None:
        nonlocal began, call
        if isinstance(event, CallStarted):  # not before, since the user may take long to approve it
            began = time.monotonic()
        elif isinstance(event, CallOutput):
            printed.append(event.text)
        elif isinstance(event, CallFinished):
            call = event.call

    stop_listening = agent.listen(listen)
    try:
        result = await agent.call(call)
    finally:
        stop_listening()
    return CallRun(call, result, "".join(printed)[-LONGEST_OUTPUT:], time.monotonic() - began)
