"""One server's life: started in the background, waited for only by who needs it, and restarted on demand."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from pith import Output, ToolError
from pith.plugins.mcp import catalogue, definitions
from pith.plugins.mcp.pipes import Pipes
from pith.plugins.mcp.settings import McpServer

if TYPE_CHECKING:
    from pith.plugins.mcp.sdk import Connection

SDK = "pith.plugins.mcp.sdk"
HEAD_START = 0.3  # seconds that the first request gets before the SDK's import competes with it
PATIENCE = 0.3  # seconds for a server to leave by itself
RELISTING_PAUSE = 0.5


class Server:
    def __init__(self, name: str, definition: McpServer, root: Path, cache: Path, variables: Mapping[str, str]) -> None:
        self.name, self.definition = name, definition
        self.state: Literal["stopped", "starting", "ready", "failed"] = "stopped"
        self.fault = ""
        self.on_change: Callable[[], None] = lambda: None  # of its state, or of its catalogue
        self.root = root
        self.environment: Mapping[str, str] = {}  # for its process
        self._variables = variables  # for ${NAME}
        self._cache = catalogue.path_for(cache, (name, definition, root))
        self.catalogue = catalogue.load(self._cache)
        self._credentials: list[str] = []
        self._connection: Connection | None = None
        self._task: asyncio.Task[None] | None = None
        self._settled, self._wanted, self._changed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._spawned = asyncio.Event()

    async def start(self) -> None:
        """Returns as soon as its process exists."""
        if self.state in ("stopped", "failed"):
            self.state, self.fault = "starting", ""
            self._settled.clear()
            self._spawned.clear()
            self._task = asyncio.create_task(self._live(self._task))
        await self._spawned.wait()

    async def stop(self) -> None:
        if task := self._task:
            self._task, self._connection, self.state = None, None, "stopped"
            self._settled.set()
            task.cancel()
            await asyncio.wait([task], timeout=5)

    async def ready(self) -> Connection:
        """Wait for it. One that has failed gets another try."""
        self._wanted.set()
        try:
            async with asyncio.timeout(self.definition.timeout):
                await self.start()
                await self._settled.wait()
        except TimeoutError:
            waited = f"{self.definition.timeout:g} s"
            raise ToolError(f"Not run: the MCP server {self.name} is still starting after {waited}.") from None
        if not self._connection:
            raise ToolError(f"Not run: the MCP server {self.name} is down: {self.fault or 'it was stopped'}")
        return self._connection

    async def use(self, request: Callable[[Connection], Awaitable[Output]]) -> Output:
        """A request is never sent twice, whatever becomes of the connection."""
        connection = await self.ready()
        unsure = "It may have done all, part or none of the work."
        try:
            async with asyncio.timeout(self.definition.timeout):
                output = await request(connection)
        except TimeoutError:
            waited = f"{self.definition.timeout:g} s"
            raise ToolError(f"The MCP server {self.name} gave no answer in {waited}. {unsure}") from None
        except Exception as error:
            if sys.modules[SDK].is_an_answer(error):
                raise ToolError(self._hide(f"The MCP server {self.name} says: {error}")) from None
            if self._connection is connection and self._task:
                self._fail(_reason(error))
                self._task.cancel()
            raise ToolError(f"Lost the MCP server {self.name} in mid-call. {unsure} Cause: {self.fault}") from None
        return replace(output, text=self._hide(output.text))

    async def _live(self, former: asyncio.Task[None] | None) -> None:
        pipes = None
        try:
            if former:
                await asyncio.wait([former])
            definition = definitions.expanded(self.definition, self._variables)
            self._credentials = definitions.credentials(definition)
            pipes = await self._spawn(definition)
            self._spawned.set()
            async with asyncio.TaskGroup() as group:
                if pipes:
                    group.create_task(self._watch(pipes, asyncio.current_task()))
                await self._serve(definition, pipes)
        except Exception as error:
            if self._task is asyncio.current_task():  # else the next try has begun
                self._fail(_reason(error))
        finally:
            if self._task is asyncio.current_task():
                self._spawned.set()
            if pipes:
                await pipes.program.stop(PATIENCE)

    async def _spawn(self, definition: McpServer) -> Pipes | None:
        if not definition.command:
            return None
        pipes = Pipes()
        words = [str(Path(definition.command).expanduser()) if definition.command[0] == "~" else definition.command]
        try:
            await pipes.program.start(words + definition.args, self.root, {**self.environment, **definition.env})
        except OSError as error:
            raise ValueError(f"cannot run {definition.command}: {error.strerror}. Check its `command`") from None
        return pipes

    async def _watch(self, pipes: Pipes, life: object) -> None:
        await pipes.program.wait()
        last_words = " ".join(pipes.program.stderr.split())[-400:]
        if self._task is life:
            self._fail(f"it exited with code {pipes.program.code}: {last_words}".rstrip(": "))
        raise ConnectionError

    async def _serve(self, definition: McpServer, pipes: Pipes | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(HEAD_START):
                await self._wanted.wait()
        sdk = await _import_sdk()
        async with sdk.connect(definition, pipes, self._changed.set) as connection:
            listening = asyncio.create_task(connection.listen(self._changed.set))
            try:
                while True:
                    self._changed.clear()
                    self._adopt(await connection.catalogue(), connection)
                    await self._changed.wait()
                    await asyncio.sleep(RELISTING_PAUSE)
            finally:
                listening.cancel()

    def _adopt(self, found: catalogue.Catalogue, connection: Connection) -> None:
        if found != self.catalogue:
            self.catalogue = found
            catalogue.save(self._cache, found)
        self._connection, self.state = connection, "ready"
        self._settled.set()
        self.on_change()

    def _fail(self, fault: str) -> None:
        """The first cause is the real one."""
        if self.state in ("starting", "ready"):
            self._connection, self.state, self.fault = None, "failed", self._hide(fault).rstrip(".") + "."
            self._settled.set()
            self.on_change()

    def _hide(self, text: str) -> str:
        for credential in self._credentials:
            text = text.replace(credential, "[hidden]")
        return text


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return " ".join(str(error).split())[:400] or type(error).__name__


async def _import_sdk() -> ModuleType:
    """On a thread that pith does not wait for when it exits."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def work() -> None:
        with suppress(Exception):  # it is raised again below
            import_module(SDK)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(done.set)

    threading.Thread(target=work, daemon=True).start()
    await done.wait()
    return import_module(SDK)
