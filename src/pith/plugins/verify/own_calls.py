"""Calls that pith makes itself. They pass every phase that a model's call does, and enter the same history."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

from pith import Call, CodingAgent, Reply, Result, Usage
from pith.core.calls import close_open_calls, run_calls
from pith.core.messages import new_id
from pith.events import CallFinished, CallOutput, CallStarted, Event, Replied

LONGEST_OUTPUT = 400_000  # characters


class Performed(NamedTuple):
    call: Call  # as it ran, after any rewrite
    result: Result
    output: str  # what a command printed, before it was shortened for the model
    seconds: float

    @property
    def ran(self) -> bool:
        return self.result.status in ("ok", "error")


async def perform(agent: CodingAgent, name: str, /, **arguments: Any) -> Performed:
    call = Call(new_id(), name, arguments)
    began = time.monotonic()
    printed: list[str] = []
    finished: list[CallFinished] = []

    def listen(event: Event) -> None:
        nonlocal began
        if isinstance(event, CallStarted):  # not before, since the user may take long to approve it
            began = time.monotonic()
        elif isinstance(event, CallOutput) and event.call_id == call.id:
            printed.append(event.text)
        elif isinstance(event, CallFinished) and event.call.id == call.id:
            finished.append(event)

    reply = Reply(calls=(call,), usage=Usage(cost=0.0))
    agent.record("reply", reply)
    agent.emit(Replied(reply))
    agent.listen(listen)
    try:
        await run_calls(agent, [call])
        close_open_calls(agent)
    finally:
        agent.listeners.remove(listen)
    return Performed(finished[0].call, finished[0].result, "".join(printed)[-LONGEST_OUTPUT:], time.monotonic() - began)
