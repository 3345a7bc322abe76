"""One running command: its output, its end, and how to stop it."""

import asyncio
import codecs
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from subprocess import DEVNULL, Popen
from typing import IO

from pith.host.shell.watchdog import GRACE_SECONDS, only_zombies_in


class Process:
    """A command and everything that it started."""

    def __init__(self, child: Popen[bytes], pipe: int, state: IO[bytes], on_output: Callable[[str], None]) -> None:
        self.on_output = on_output
        self.state: tuple[bytes, bytes] | None = None  # its last directory and exports
        self.read_only = False
        self.pid = child.pid  # also its process group's id
        self._state_file = state
        self._pipe: int | None = pipe
        self._gone = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._loop = asyncio.get_running_loop()
        self._ended: asyncio.Future[int] = self._loop.create_future()
        threading.Thread(target=self._await_exit, args=(child,), daemon=True).start()
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._read)

    async def wait(self) -> int:
        """Waits for bash alone: a background child may hold the pipe open for ever."""
        code = await asyncio.shield(self._ended)
        self._drain()
        if not self._state_file.closed:
            with self._state_file as file:
                file.seek(0)
                *saved, _ = file.read(8 << 20).split(b"\0")
            if saved and len(saved) % 2 == 0:
                self.state = saved[-2], saved[-1]
        return 128 - code if code < 0 else code

    async def stop(self) -> None:
        """SIGTERM comes first, so that programs such as git can remove their locks."""
        try:
            deadline = self._loop.time() + GRACE_SECONDS
            self._signal(signal.SIGTERM)
            while self.alive() and not only_zombies_in(self.pid) and self._loop.time() < deadline:
                await asyncio.sleep(0.005)
        finally:
            self._signal(signal.SIGKILL)
            self._drain()
            self._close_pipe()
            self._state_file.close()
        await asyncio.shield(self._ended)

    def detach(self) -> None:
        """Let it outlive pith. Someone must go on reading its output, or its next line would kill it."""
        if self._pipe is not None:
            os.set_blocking(self._pipe, True)
            Popen(
                ["/bin/cat"], stdin=self._pipe, stdout=DEVNULL, stderr=DEVNULL, cwd="/", env={}, start_new_session=True
            )
            self._close_pipe()

    def alive(self) -> bool:
        return self._signal(0)

    def _await_exit(self, child: Popen[bytes]) -> None:
        code = child.wait()
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._ended.set_result, code)

    def _signal(self, number: int) -> bool:
        if not self._gone:  # once the group is gone, its id may be reused
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)
                return True
        self._gone = True
        return False

    def _drain(self) -> None:
        for _ in range(16):  # a pipe's largest capacity, so that a chatty child cannot keep us here
            if not self._read():
                return

    def _read(self) -> bool:
        if self._pipe is None:
            return False
        try:
            data = os.read(self._pipe, 65536)
        except BlockingIOError:
            return False
        if text := self._decoder.decode(data, final=not data):
            self.on_output(text)
        if not data:
            self._close_pipe()
        return bool(data)

    def _close_pipe(self) -> None:
        if self._pipe is not None:
            self._loop.remove_reader(self._pipe)
            os.close(self._pipe)
            self._pipe = None
