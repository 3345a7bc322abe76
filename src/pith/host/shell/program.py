"""Runs a program to its end, outside the sandbox and in bounded memory and time."""

import asyncio
import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import cast

from pith.host.control_codes import plain

BASH = shutil.which("bash") or "/bin/bash"
MAX_STDOUT = 32 << 20
STDERR_TAIL = 8000  # bytes
GRACE_SECONDS = 0.5


class ProgramResult(asyncio.SubprocessProtocol):
    """Unlike asyncio's Process, this sees the exit even while a background child holds a pipe open."""

    def __init__(self) -> None:
        self.code: int | None = None
        self.stdout, self._stderr = bytearray(), b""  # a stdout over MAX_STDOUT was cut
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    @property
    def stderr(self) -> str:
        return plain(self._stderr.decode(errors="replace")).strip()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-STDERR_TAIL:]
        elif len(self.stdout) <= MAX_STDOUT:
            self.stdout += data

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_program(
    argv: Sequence[str], stdin: bytes, timeout: float, cwd: Path, env: Mapping[str, str] | None = None
) -> ProgramResult:
    """A TimeoutError or a cancel ends its process group. After a normal exit, its background children go on."""
    loop = asyncio.get_running_loop()
    transport, result = await loop.subprocess_exec(ProgramResult, *argv, cwd=cwd, env=env, start_new_session=True)
    with closing(transport):
        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        pipe.write(stdin)
        pipe.close()
        try:
            await asyncio.wait_for(result.exited.wait(), timeout)
        except BaseException:
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, PermissionError, TimeoutError):
                    os.killpg(transport.get_pid(), number)
                    await asyncio.wait_for(result.exited.wait(), GRACE_SECONDS)
            raise
        with suppress(TimeoutError):
            await asyncio.wait_for(result.drained.wait(), 0.2)
        result.code = transport.get_returncode()
    return result
