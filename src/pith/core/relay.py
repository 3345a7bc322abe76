"""Listening to a model: its events are passed on as they come, and its reply is returned."""

import asyncio
from contextlib import aclosing

from pith.core.events import ReasoningDelta, Restarted, TextDelta
from pith.core.messages import Reply
from pith.core.model import Model, ModelError, Request
from pith.core.session import Session


async def listen(session: Session, model: Model, request: Request) -> Reply:
    kind: type[TextDelta | ReasoningDelta] = TextDelta
    held = ""  # the end of the text waits, in case the filter needs to see it whole
    shown: list[str] = []
    reply = None

    def show(text: str) -> None:
        if text:
            session.emit(kind(text))
            if kind is TextDelta:
                shown.append(text)

    try:
        async with aclosing(model.stream(request)) as stream:
            async for item in stream:
                if isinstance(item, Reply):
                    reply = item
                elif isinstance(item, TextDelta | ReasoningDelta):
                    if not isinstance(item, kind):
                        show(held)
                        kind, held = type(item), ""
                    ready, held = session.filter.split(held + item.text)
                    show(ready)
                else:
                    if isinstance(item, Restarted):
                        held, shown = "", []
                    session.emit(item)
    except asyncio.CancelledError:
        if shown:
            session.record("reply", Reply("".join(shown), stop="interrupted"))
        raise
    show(held)
    if reply is None:
        raise ModelError(f"The model {model.info.name} ended its stream without a reply.")
    return reply
