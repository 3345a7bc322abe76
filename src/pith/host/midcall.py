"""For a running tool that finds a further effect, such as a redirect's host or the files of a patch."""

from __future__ import annotations

from copy import deepcopy

from msgspec.structs import replace

from pith.core.hooks import Allow, Refusal, Seam
from pith.core.session import Session
from pith.core.tools import Action


async def clear(session: Session, action: Action) -> Refusal | None:
    """Put an action to the same guards that a call meets. It is too late for them to rewrite it."""
    for hook in session.hooks.at["before_tool"]:
        answer = await session.hooks.call("before_tool", hook, replace(action, call=deepcopy(action.call)))
        if isinstance(answer, Refusal):
            return answer
        if isinstance(answer, Allow):
            action = replace(action, allowed=True)
    gates: tuple[Seam, ...] = ("ask_consent", "checkpoint")
    for gate in gates:
        if isinstance(answer := await session.hooks.gate(gate, action), Refusal):
            return answer
    return None
