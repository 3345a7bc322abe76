"""When a model stays down, the next one in `fallback` takes over for the rest of the run."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pith import CodingAgent, Model, ModelError, Plugin, Request, Stream
from pith.events import Event, Notice, Restarted
from pith.models import providers
from pith.models.errors import OutOfCredit

PLUGIN = Plugin(
    "fallback", "Switches to the next model in `fallback` when one stays down.", stage="model", after=["compaction"]
)


def setup(agent: CodingAgent) -> None:
    if agent.settings.fallback:
        agent.wrap_model(Fallback(agent).wrap)


class Fallback:
    """It must lie outside the wrappers that shape a request for one model, so that the next gets it afresh."""

    def __init__(self, agent: CodingAgent) -> None:
        self.agent, self.current = agent, agent.model

    def wrap(self, model: Model) -> Model:
        self.current = model
        return _FallingBack(self)

    async def stream(self, request: Request) -> Stream:
        spares = list(self.agent.settings.fallback)
        while True:
            model, began = self.current, False
            spares = [name for name in spares if model.info.name not in (name, providers.split_name(name)[1])]
            try:
                async with aclosing(model.stream(request)) as items:
                    async for item in items:
                        began |= not isinstance(item, Notice)
                        yield item
                return
            except ModelError as error:
                if error.fault not in ("transient", "unreachable") and not isinstance(error, OutOfCredit):
                    raise
                async for notice in self._hand_over(error, spares):
                    yield notice
                if self.current is model:
                    raise
            if began:
                yield Restarted()

    async def _hand_over(self, error: ModelError, spares: list[str]) -> AsyncGenerator[Event, None]:
        down = self.current.info.name
        while spares:
            name = spares.pop(0)
            try:
                spare = await asyncio.to_thread(self.agent.connect, name)
            except ModelError as trouble:
                yield Notice("fallback", f"Cannot fall back on {name}: {trouble}", "warning")
            else:
                yield Notice("fallback", f"{down} is down, so {name} takes over. {error}", "warning")
                self.agent.use_model(spare)
                return


class _FallingBack:
    def __init__(self, fallback: Fallback) -> None:
        self.inner, self.info, self._fallback = fallback.current, fallback.current.info, fallback

    def stream(self, request: Request) -> Stream:
        return self._fallback.stream(request)
