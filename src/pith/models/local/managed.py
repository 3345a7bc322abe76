"""A model whose server is started again whenever it is needed, such as after lunch."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from pith.core.events import Answer, Event, Notice, Question
from pith.core.model import ModelError, Request, Stream
from pith.host.folders import Folders
from pith.models import reach
from pith.models.local import catalogue, gguf
from pith.models.local.offer import ONLY_A_CHECK, Offer
from pith.models.local.server import Server
from pith.models.probe import Probe
from pith.models.settings import ModelSettings


class ManagedModel:
    def __init__(
        self,
        name: str,
        settings: ModelSettings,
        folders: Folders,
        tell: Callable[[Event], None],
        ask: Callable[[Question], Answer | None] | None,
        may_download: bool,
    ) -> None:
        offer = Offer(folders, tell, ask, may_download and settings.mode == "yes")
        self._model, self._program = offer.model(name), offer.program()
        self._server, self._idle = Server(folders.state / "local"), settings.local_idle
        wish = settings.context_window
        self._wish = wish and min(wish, gguf.shape_of(self._model.path).window)
        running = self._server.ensure(self._program, self._model, self._wish, self._idle, tell)
        self.key = self._server.key()
        key = reach.Key(self.key)
        probe = Probe(running.url, key.headers("chat"), patience=60).look()
        self.info = probe.describe(self._model.name, self._wish)
        self._chat = reach.wire("chat", running.url, key, self.info, settings)
        if catalogue.is_only_a_check(self._model.name):
            tell(Notice("local", f"This model is {ONLY_A_CHECK}. `pith local pull` fetches a better one.", "warning"))
        self._session = self._server.open_session()

    async def stream(self, request: Request) -> Stream:
        news: list[Event] = []
        running = await asyncio.to_thread(
            self._server.ensure, self._program, self._model, self._wish, self._idle, news.append
        )
        for event in news:
            yield event
        self._chat.endpoint.url, self.info.window = running.url, min(self.info.window, running.window)
        try:
            async with aclosing(self._chat.stream(request)) as items:
                async for item in items:
                    yield item
        except ModelError as error:
            if error.fault == "unreachable":  # the next try starts it again
                raise ModelError(f"llama-server has stopped. Its log is {self._server.log}.", "transient") from None
            raise
        finally:
            self._server.last_use.touch()

    async def aclose(self) -> None:
        self._session.close()
        await self._chat.aclose()
