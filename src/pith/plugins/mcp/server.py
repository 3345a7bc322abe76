"""One MCP server: started in the background, waited for only by the calls that need it, and restarted on demand."""

from __future__ import annotations

import asyncio
import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from pith import CodingAgent, Output, ToolError
from pith.events import Notice
from pith.host.files import stored
from pith.plugins.mcp import settings
from pith.plugins.mcp.catalogue import Catalogue

if TYPE_CHECKING:
    from pith.plugins.mcp.oauth import Login
    from pith.plugins.mcp.sdk import Connection

HEAD_START = 0.3  # seconds that the first request gets before the SDK's import competes with it
RELISTING_PAUSE = 0.5


class Server:
    def __init__(self, agent: CodingAgent, name: str, found: settings.Found) -> None:
        self._agent, self.name, self._found, self.definition = agent, name, found, found.server
        self.state: Literal["stopped", "starting", "ready", "failed"] = "stopped"
        self.error = ""
        self.on_ready: Callable[[], None] = lambda: None  # also when its catalogue changes
        digest = hashlib.sha256(repr((name, found.server, found.project)).encode(errors="replace")).hexdigest()
        self._cache = agent.workspace.folders.cache / "mcp" / f"{digest[:24]}.json"
        self.catalogue = Catalogue()  # cached, so that its tools are known before it has started
        with suppress(ValueError):  # a cache from a newer pith is fetched again
            self.catalogue = stored.read(self._cache, Catalogue, ValueError) or self.catalogue
        self._credentials: list[str] = []
        self._tokens: frozenset[str] = frozenset()  # replaced whole, as tools filter from their own threads
        self._login: Login | None = None
        if found.server.url:
            agent.filter.add(lambda text: _hide(text, self._tokens))
        self._connection: Connection | None = None
        self._task: asyncio.Task[None] | None = None
        self._settled, self._wanted = asyncio.Event(), asyncio.Event()

    def start(self) -> None:
        if self.state in ("stopped", "failed"):
            self.state, self.error = "starting", ""
            self._settled.clear()
            self._task = asyncio.create_task(self._run(self._task))

    async def stop(self) -> None:
        self._connection, self.state = None, "stopped"
        self._settled.set()
        await _cancel(self._task)

    async def ready(self) -> Connection:
        """Wait for it. One that has failed gets another try."""
        self._wanted.set()
        self.start()
        try:
            await asyncio.wait_for(self._settled.wait(), seconds := self.definition.timeout)
        except TimeoutError:
            raise ToolError(f"Not run: the MCP server {self.name} is still starting after {seconds:g} s.") from None
        if not self._connection:
            raise ToolError(f"Not run: the MCP server {self.name} is down: {self.error or 'it was stopped'}")
        return self._connection

    async def log_in(self) -> None:
        login = await self._prepare_login(settings.for_login(self.name, self._found, self._agent.variables))
        await login.log_in(lambda text: self._agent.emit(Notice("mcp", text)))

    async def send(self, request: Callable[[Connection], Awaitable[Output]]) -> Output:
        """A request is never sent twice, whatever becomes of the connection."""
        connection = await self.ready()
        unsure = "It may have done all, part or none of the work."
        try:
            output = await asyncio.wait_for(request(connection), seconds := self.definition.timeout)
        except TimeoutError:
            raise ToolError(f"The MCP server {self.name} gave no answer in {seconds:g} s. {unsure}") from None
        except Exception as error:
            if self._login and (problem := self._login.explain(error)):
                raise ToolError(f"Not run by the MCP server {self.name}: {problem}.") from None
            if connection.is_server_error(error):
                raise ToolError(self._mask(f"The MCP server {self.name} says: {error}")) from None
            if self._connection is connection:
                self._fail(error)
            raise ToolError(f"Lost the MCP server {self.name} in mid-call. {unsure} Cause: {self.error}") from None
        return replace(output, text=self._mask(output.text))

    async def _run(self, previous: asyncio.Task[None] | None) -> None:
        workspace, task, changed = self._agent.workspace, asyncio.current_task(), asyncio.Event()

        def fail(error: BaseException) -> None:
            if self._task is task:  # else the next try has begun
                self._fail(error)

        try:
            await _cancel(previous)
            definition = settings.expanded(self._found, self._agent.variables)
            self._credentials = settings.credentials(definition)
            # The user's environment, less the keys that commands may not see.
            inherited = {name: value for name, value in os.environ.items() if name in workspace.shell.environment}
            definition.env = inherited | definition.env
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), HEAD_START)
            sdk = await asyncio.to_thread(import_module, "pith.plugins.mcp.sdk")
            auth = (await self._prepare_login(definition)).auth if not settings.why_no_login(definition) else None
            async with sdk.connect(definition, auth, changed.set, fail) as connection:
                while True:
                    changed.clear()
                    if (found := await connection.catalogue()) != self.catalogue:
                        self.catalogue = found
                        with suppress(OSError):
                            stored.write(self._cache, found)
                    self._connection, self.state = connection, "ready"
                    self._settled.set()
                    self.on_ready()
                    await changed.wait()
                    await asyncio.sleep(RELISTING_PAUSE)
        except Exception as error:
            fail(error)

    async def _prepare_login(self, definition: settings.McpServer) -> Login:
        def learn(token: str) -> None:
            self._tokens |= {token} if len(token) >= 8 else set()

        oauth = await asyncio.to_thread(import_module, "pith.plugins.mcp.oauth")
        self._login = self._login or oauth.Login(self.name, definition, self._agent.workspace.folders, learn)
        return self._login

    def _fail(self, error: BaseException) -> None:
        """Only the first cause is kept, since the later ones follow from it."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self.state in ("starting", "ready"):
            problem = (self._login and self._login.explain(error)) or str(error)
            reason = " ".join(self._mask(problem).split())[:500] or type(error).__name__
            self._connection, self.state, self.error = None, "failed", reason.rstrip(".") + "."
            self._settled.set()
            self._agent.emit(Notice("mcp", f"The MCP server {self.name} is down: {self.error}", "warning"))

    def _mask(self, text: str) -> str:
        return _hide(text, [*self._credentials, *self._tokens])


def _hide(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text


async def _cancel(task: asyncio.Task[None] | None) -> None:
    if task:
        if not task.cancelling():  # a second cancel would cut the SDK's shutdown short
            task.cancel()
        await asyncio.wait([task], timeout=5)
