"""Runs the user's own programs, hooks and MCP servers: outside the sandbox, and in bounded memory."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from pith import CodingAgent
from pith.host.shell.escapes import plain

STDERR_KEPT = 8000  # bytes, at the end
FASTEST_OUTPUT = 16 << 20  # bytes a second
GRACE_SECONDS = 0.5


def environment(agent: CodingAgent) -> dict[str, str]:
    """The user's own, less the keys that commands may not see."""
    return {name: value for name, value in os.environ.items() if name in agent.workspace.shell.environment}


class Program(asyncio.SubprocessProtocol):
    """Unlike asyncio's own Process, it has ended when it exits, even if a child of its holds a pipe open."""

    def __init__(self, on_stdout: Callable[[bytes], None]) -> None:
        self._on_stdout = on_stdout
        self._stderr = b""
        self._exited, self._drained = asyncio.Event(), asyncio.Event()
        self._transport: asyncio.SubprocessTransport

    async def start(self, words: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> None:
        loop = asyncio.get_running_loop()
        await loop.subprocess_exec(lambda: self, *words, cwd=cwd, env=variables, start_new_session=True)

    @property
    def stderr(self) -> str:
        return plain(self._stderr.decode(errors="replace")).strip()

    @property
    def code(self) -> int | None:
        return self._transport.get_returncode()

    def write(self, data: bytes) -> None:
        stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        if not stdin.is_closing():
            stdin.write(data)

    def close_stdin(self) -> None:
        cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0)).close()

    async def wait(self) -> None:
        await self._exited.wait()
        await _within(0.2, self._drained)

    async def stop(self, patience: float = 0) -> None:
        """End it and all that it started: by closing its input, then by asking, then by force."""
        try:
            self.close_stdin()
            await _within(patience, self._exited)
            self._signal(signal.SIGTERM)
            await _within(GRACE_SECONDS, self._exited)
        finally:
            self._signal(signal.SIGKILL)
        await _within(GRACE_SECONDS, self._exited)
        self.release()

    def release(self) -> None:
        """Let go of its pipes. What it left running in the background goes on."""
        self._transport.close()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._transport.get_pid(), number)

    # asyncio calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._on_stdout(data)
        else:
            self._stderr = (self._stderr + data)[-STDERR_KEPT:]
        pipe = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(fd))
        pipe.pause_reading()  # so that a program that never stops printing cannot keep the loop busy
        asyncio.get_running_loop().call_later(len(data) / FASTEST_OUTPUT, pipe.resume_reading)

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()


async def _within(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
