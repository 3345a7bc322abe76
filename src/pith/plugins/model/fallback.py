import asyncio
from contextlib import aclosing
from dataclasses import dataclass

from pith import CodingAgent, Model, ModelError, Plugin, Request, Stream
from pith.events import Notice, Restarted
from pith.models import providers
from pith.models.errors import OutOfCredit

PLUGIN = Plugin(
    "fallback", "Switches to the next model in `fallback` when one stays down.", stage="model", after=["compaction"]
)


def setup(agent: CodingAgent) -> None:
    if agent.settings.fallback:
        agent.wrap_model(lambda model: FallingBack(model, agent))


class FallingBack:
    """It must lie outside the wrappers that shape a request for one model, so that the next gets it afresh."""

    def __init__(self, inner: Model, agent: CodingAgent) -> None:
        self.inner, self.info, self.agent = inner, inner.info, agent
        self.current = agent.state(_Current, lambda: _Current(inner))
        self.current.model = inner

    async def stream(self, request: Request) -> Stream:
        spares, known = list(self.agent.settings.fallback), self.agent.providers
        while True:
            model, began = self.current.model, False
            spares = [name for name in spares if model.info.name not in (name, providers.split_name(name, known)[1])]
            try:
                async with aclosing(model.stream(request)) as items:
                    async for item in items:
                        began |= not isinstance(item, Notice)
                        yield item
                return
            except ModelError as error:
                if error.fault not in ("transient", "unreachable") and not isinstance(error, OutOfCredit):
                    raise
                while spares and self.current.model is model:
                    try:
                        spare = await asyncio.to_thread(self.agent.connect, name := spares.pop(0))
                    except ModelError as failure:
                        yield Notice("fallback", f"Cannot fall back on {name}: {failure}", "warning")
                    else:
                        yield Notice("fallback", f"{model.info.name} is down, so {name} takes over. {error}", "warning")
                        self.agent.use_model(spare)
                if self.current.model is model:
                    raise
            if began:
                yield Restarted()


@dataclass
class _Current:
    """The model inside the newest `FallingBack`, which `use_model` builds anew."""

    model: Model
