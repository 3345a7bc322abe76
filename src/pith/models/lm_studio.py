"""LM Studio loads a model when it is first used, with a window that cannot be known before."""

import asyncio
from contextlib import aclosing

from pith.core.events import Notice
from pith.core.model import ModelError, Request, Stream
from pith.host import tokens
from pith.models.formats.wire import WireModel
from pith.models.probe import Probe


class LoadedOnUse:
    """Asks for the window as each reply begins, since an idle model is unloaded and may come back with another."""

    def __init__(self, inner: WireModel, server: Probe) -> None:
        self.inner, self.info, self._server = inner, inner.info, server
        self._reported = self.info.window

    async def stream(self, request: Request) -> Stream:
        asked = False
        try:
            async with aclosing(self.inner.stream(request)) as items:
                async for item in items:
                    if not asked and await self._window_changed():
                        yield Notice(
                            "models", f"LM Studio loaded the model with a window of {self._reported:,} tokens."
                        )
                        if tokens.used(request) > self._reported:  # it may have cut the prompt without saying so
                            advice = "Load the model with a larger context length."
                            raise ModelError(f"The prompt does not fit the model's window. {advice}", "overflow")
                    asked = True
                    yield item
        except ModelError as error:
            if error.fault == "overflow" and not error.window:
                error.window = await asyncio.to_thread(self._server.loaded_window, self.info.name)
            raise

    async def aclose(self) -> None:
        await self.inner.aclose()

    async def _window_changed(self) -> bool:
        window = await asyncio.to_thread(self._server.loaded_window, self.info.name)
        if not window or window == self._reported:
            return False
        self.info.window = self._reported = window
        return True
