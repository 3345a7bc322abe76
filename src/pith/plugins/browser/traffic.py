"""Which of the browser's connections are let through."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from pith import Call, CodingAgent, ToolError
from pith.host.addresses import literal
from pith.plugins.web.hosts import Gate, HostRefused, host_of, parse_url, port_of

if TYPE_CHECKING:
    from httpx2 import URL

ANNOUNCE_SECONDS = 2  # Playwright's word of a request may come after its connection


class Wish(NamedTuple):
    url: URL
    navigates: bool  # the tab itself is going there
    from_public: bool  # a page of the open internet asked for it


class Traffic:
    """A connection is judged by the request that it serves. One that no page asked for is Chromium's own."""

    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self.gate = Gate(agent)
        self.call: Call | None = None  # between calls, nobody can be asked
        self.blocked: dict[str, ToolError] = {}  # during this call, by host and port
        self.lost_navigation: ToolError | None = None
        self._wishes: dict[tuple[str, int], Wish] = {}
        self._turns: dict[str, asyncio.Lock] = {}  # by host, so that six connections make one question
        self._judges: set[asyncio.Task[list[str]]] = set()
        self._announced = asyncio.Event()

    def begin(self, call: Call) -> None:
        self.call, self.blocked, self.lost_navigation = call, {}, None

    def end(self) -> None:
        """After an interrupt, a question may still be open."""
        self.call = None
        for task in self._judges:
            task.cancel()

    def announce(self, address: str, navigates: bool, page: str) -> None:
        with suppress(ToolError):  # such as data: and blob:, which make no connection
            url = parse_url(address.replace("ws", "http", 1) if address.startswith("ws") else address)
            key = host_of(url), port_of(url)
            if navigates:  # what one page asked for must not speak for the next
                self._wishes.clear()
            self._wishes[key] = Wish(url, navigates, self._is_public(page))
            self._announced.set()

    async def judge(self, host: str, port: int) -> list[str]:
        host = str(literal(host) or host.lower().rstrip("."))
        if not (wish := await self._wish(host, port)):
            return []
        async with self._turns.setdefault(host, asyncio.Lock()):
            try:
                if fault := self.blocked.get(f"{host}:{port}"):
                    raise fault
                return await self.admit(wish)
            except ToolError as error:
                self._block(host, port, error)
                return []

    async def admit(self, wish: Wish) -> list[str]:
        """What a page loads from public hosts needs no question, as there may be dozens."""
        why = "The page goes to another address." if wish.navigates else "The page loads a part from another address."
        part = not wish.navigates
        verdict = self.gate.admit(self.call, wish.url, why, vouched=part, public_only=part and wish.from_public)
        self._judges.add(task := asyncio.create_task(verdict))
        task.add_done_callback(self._judges.discard)
        try:
            return await task
        except HostRefused as refused:
            self._agent.turn.denied |= refused.wants_consent and wish.navigates
            raise

    def unreachable(self, host: str, port: int) -> None:
        self._block(host, port, ToolError(f"Cannot connect to {host}:{port}. Is the server running?"))

    @property
    def judging(self) -> bool:
        return bool(self._judges)

    def _block(self, host: str, port: int, error: ToolError) -> None:
        self.blocked[f"{host}:{port}"] = error
        if (wish := self._wishes.get((host, port))) and wish.navigates:
            self.lost_navigation = error

    def _is_public(self, page: str) -> bool:
        try:
            return self.gate.is_public(host_of(parse_url(page)))
        except ToolError:  # such as about:blank, which any page can open and fill
            return True

    async def _wish(self, host: str, port: int) -> Wish | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(ANNOUNCE_SECONDS):
                while (host, port) not in self._wishes:
                    self._announced.clear()
                    await self._announced.wait()
        return self._wishes.get((host, port))
