"""One language server's process, from its start to its end."""

from __future__ import annotations

import asyncio
import os
import shlex
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pith import Json
from pith.host.files import listing
from pith.host.shell.session import Shell
from pith.host.words import one_line
from pith.plugins.language_servers.programs import Program, Unavailable

if TYPE_CHECKING:
    from pith.plugins.language_servers.client import Client

T = TypeVar("T")
HUNG_SECONDS = 120  # for one job, which may include loading the project
MOST_WATCHED = 20_000  # files


class Server:
    def __init__(self, program: Program, options: Json | None, shell: Shell, warn: Callable[[str], None]) -> None:
        self._name, self._root, self._warn = program.name, shell.root, warn
        self._client: Client
        self._initialized = asyncio.Event()
        self._lock = asyncio.Lock()
        self._stamps: dict[str, int] | None = None
        self._stderr = ""
        self._failure = "has ended"
        self.task = asyncio.create_task(self._live(program, options, shell))

    async def run(self, job: Callable[[Client], Awaitable[T]]) -> T:
        """Jobs run one at a time. Raises Unavailable as soon as the server ends."""
        if not self.task.done():
            work = asyncio.create_task(self._in_turn(job))
            try:
                await asyncio.wait([work, self.task], return_when=asyncio.FIRST_COMPLETED)
            finally:
                work.cancel()
            if work.done() and not work.cancelled():
                return work.result()
        raise Unavailable(f"{self._name} {self._failure}.")

    async def _in_turn(self, job: Callable[[Client], Awaitable[T]]) -> T:
        async with self._lock:
            try:
                async with asyncio.timeout(HUNG_SECONDS):
                    stamps = await asyncio.to_thread(_stamps, self._root)
                    await self._initialized.wait()
                    self._client.files_changed(stamps if self._stamps is None else self._stamps, stamps)
                    self._stamps = stamps
                    return await job(self._client)
            except TimeoutError:
                self._fail(f"gave no answer in {HUNG_SECONDS} s, and was stopped")
                self.task.cancel()
                raise Unavailable(f"{self._name} {self._failure}.") from None

    async def _live(self, program: Program, options: Json | None, shell: Shell) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = f"exec {shlex.join(program.words)}"
            process = await shell.start(command, self._keep_stderr, read_only="except_temp", stdio=theirs.fileno())
            theirs.close()
            try:
                await self._talk(ours, options)
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), 0.2)  # for its last words
                said = one_line(self._stderr.strip().partition("\n")[0], 200).rstrip(".")
                self._fail(f"ended by itself ({said})" if said else "ended by itself")
            except Unavailable as error:
                self._fail(f"did not start. {one_line(str(error), 300).rstrip('.')}")
            finally:
                await process.stop()

    async def _talk(self, connection: socket.socket, options: Json | None) -> None:
        """Returns when the server has closed its output."""
        module = await asyncio.to_thread(import_module, f"{__package__}.client")
        client = self._client = module.Client(self._root)
        reader, writer = await asyncio.open_connection(sock=connection)

        async def initialize() -> None:
            await client.initialize(options)
            self._initialized.set()
            await asyncio.wait([listening])

        listening, starting = asyncio.create_task(client.listen(reader, writer)), asyncio.create_task(initialize())
        with closing(writer), suppress(OSError, EOFError, ValueError):  # a broken connection, or not LSP
            try:
                await next(asyncio.as_completed([listening, starting]))
            finally:
                listening.cancel()
                starting.cancel()

    def _keep_stderr(self, text: str) -> None:
        self._stderr = (self._stderr + text)[-4000:]

    def _fail(self, what: str) -> None:
        self._failure = what
        self._warn(f"{self._name} {what}. This session goes on without it.")


def _stamps(root: Path) -> dict[str, int]:
    """Commands and undo change files too, and most servers rely on their client to say so."""
    stamps = {}
    for path in islice(listing.files(root), MOST_WATCHED):
        with suppress(OSError):
            stamps[path] = os.stat(path).st_mtime_ns
    return stamps
