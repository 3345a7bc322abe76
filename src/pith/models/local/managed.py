"""A model whose server is started again whenever it is needed, such as after it was idle."""

import asyncio
from contextlib import aclosing

from pith.core.events import Event, Notice
from pith.core.model import ModelError, Request, Stream
from pith.models import formats
from pith.models.http import Key
from pith.models.local import gguf, library
from pith.models.local.installer import SMOKE_TEST, Installer
from pith.models.local.server import Server
from pith.models.probe import Probe
from pith.models.settings import ModelSettings


class ManagedModel:
    def __init__(self, name: str, settings: ModelSettings, installer: Installer) -> None:
        self._model, self._program, emit = installer.model(name), installer.program(), installer.emit
        self._server, self._idle = Server(installer.folders.state / "local"), settings.local_idle
        requested = settings.context_window
        self._requested = requested and min(requested, gguf.shape_of(self._model.path).window)
        running = self._server.ensure(self._program, self._model, self._requested, self._idle, emit)
        self.key = self._server.key()
        key = Key(self.key)
        probe = Probe(running.url, key.headers("chat"), timeout=60).identify()
        self.info = probe.describe(self._model.name, self._requested)
        self._chat = formats.create("chat", running.url, key, self.info, settings)
        if library.is_smoke_test(self._model.name):
            emit(Notice("local", f"This model is {SMOKE_TEST}. `pith local pull` fetches a better one.", "warning"))
        self._session = self._server.open_session()

    async def stream(self, request: Request) -> Stream:
        events: list[Event] = []
        running = await asyncio.to_thread(
            self._server.ensure, self._program, self._model, self._requested, self._idle, events.append
        )
        for event in events:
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
