"""One background command, and what it has printed since the model last looked."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from pith import CodingAgent
from pith.host.control_codes import plain
from pith.host.shell.output import first_match
from pith.host.shell.process import Process

MOST_UNREAD = 1_000_000  # characters
MOST_REMEMBERED = 20_000
POLL_SECONDS = 0.05


class Log:
    """The newest output, in bounded memory. It is filtered when read, so a chatty job costs little."""

    def __init__(self, agent: CodingAgent) -> None:
        self._filter = agent.filter
        self._unread = ""
        self._dropped = 0
        self.total = 0
        self.earlier = ""  # the end of what has been read

    def add(self, text: str) -> None:
        self.total += len(text)
        self._dropped += max(len(self._unread) + len(text) - MOST_UNREAD, 0)
        self._unread = (self._unread + text)[-MOST_UNREAD:]

    def peek(self, most: int) -> str:
        """The last whole lines of what is unread, for matching. It may end in half a secret."""
        return plain(self._unread if len(self._unread) <= most else self._unread[-most:].partition("\n")[2])

    def recent(self, *, ended: bool) -> str:
        """For the user: the end of the output, whether or not the model has read it."""
        raw = self._unread[-MOST_REMEMBERED:]
        is_whole = len(raw) == len(self._unread)
        raw = raw if is_whole else raw.partition("\n")[2]
        ready = self._filter(raw) if ended else self._filter.split(raw)[0]
        return self._filter((self.earlier if is_whole else "") + plain(ready)).strip("\n")

    def take(self, *, ended: bool) -> str:
        raw, gap = self._unread, ""
        if self._dropped:
            cut, _, raw = raw.partition("\n" if "\n" in raw[:10_000] else " ")  # it may begin inside a secret
            gap = f"[{self._dropped + len(cut):,} characters of older output were dropped]\n"
        ready, self._unread = (self._filter(raw), "") if ended else self._filter.split(raw)
        self._dropped = 0
        text = self._filter(plain(ready))  # again, since taking colours out may join a secret's halves
        self.earlier = (self.earlier + text)[-MOST_REMEMBERED:]
        return (gap + text).strip("\n")


class Job:
    def __init__(self, number: int, command: str, log: Log, process: Process, on_end: Callable[[Job], None]) -> None:
        self.number, self.command, self.log = number, command, log
        self.ending = ""  # empty while it runs
        self.exit_code: int | None = None  # stays None if it was stopped
        self._process = process
        self._watcher = asyncio.create_task(self._watch(on_end))

    @property
    def status(self) -> str:
        return f"job {self.number} {self.ending or 'is running'}"

    async def wait(self, seconds: float, pattern: str | None = None) -> bool:
        """Until the job ends, the time is up, or its unread output holds `pattern`. True in the last case."""
        clock = asyncio.get_running_loop().time
        deadline, searched = clock() + seconds, 0
        while True:
            if pattern and (new := self.log.total - searched):
                searched = self.log.total
                if first_match(pattern, self.log.peek(new + MOST_REMEMBERED)) is not None:
                    return True
            if self.ending or clock() >= deadline:
                return False
            await asyncio.wait([self._watcher], timeout=POLL_SECONDS)

    async def stop(self) -> None:
        if not self.ending:
            self._watcher.cancel()
            self.ending = "was stopped"
            await self._process.stop()
            with suppress(asyncio.CancelledError):
                await self._watcher

    def detach(self) -> None:
        """Let it run on unwatched."""
        self._watcher.cancel()

    async def _watch(self, on_end: Callable[[Job], None]) -> None:
        code = await self._process.wait()
        while self._process.alive():  # as after `server &`: the shell is gone, but not its child
            await asyncio.sleep(0.2)
        await self._process.stop()  # reads the last of the output
        self.exit_code, self.ending = code, f"ended with exit code {code}"
        on_end(self)
