"""The browser's only way out: a SOCKS5 proxy on loopback, which checks each connection.

That covers redirects, frames, workers and WebSockets too. The proxy looks names up itself, so the address that was
checked is the one that is reached.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from ipaddress import ip_address
from typing import NamedTuple

from httpx2 import URL

from pith import Call, CodingAgent, ToolError
from pith.host.addresses import literal
from pith.plugins.web.hosts import HostGuard, host_of, parse_url, port_of

ANNOUNCE_SECONDS = 2  # Playwright's event for a request may come after its connection
CONNECT_SECONDS = 8
_CONNECTED, _REFUSED = b"\x05\x00\x00\x01" + bytes(6), b"\x05\x05\x00\x01" + bytes(6)


class PageRequest(NamedTuple):
    url: URL
    navigates: bool  # the tab itself is going there
    from_public: bool  # a page of the open internet asked for it


class Traffic:
    """A connection is checked by the request that it serves. One that no page asked for is Chromium's own."""

    def __init__(self, agent: CodingAgent) -> None:
        self.guard = HostGuard(agent)
        self.call: Call | None = None  # between calls, nobody can be asked
        self.blocked: dict[str, ToolError] = {}  # during this call, by host and port
        self.navigation_error: ToolError | None = None
        self._requests: dict[tuple[str, int], PageRequest] = {}
        self._locks: dict[str, asyncio.Lock] = {}  # by host, so that six connections make one question
        self._checks: set[asyncio.Task[list[str]]] = set()
        self._announced = asyncio.Event()

    def begin(self, call: Call | None) -> None:
        self.call, self.blocked, self.navigation_error = call, {}, None

    def end(self) -> None:
        """After an interrupt, a question may still be open."""
        self.call = None
        for task in self._checks:
            task.cancel()

    def announce(self, address: str, navigates: bool, page: str) -> None:
        with suppress(ToolError):  # such as data: and blob:, which make no connection
            url = parse_url(address.replace("ws", "http", 1) if address.startswith("ws") else address)
            key = host_of(url), port_of(url)
            if navigates:  # what one page asked for must not count for the next
                self._requests.clear()
            self._requests[key] = PageRequest(url, navigates, self._is_public(page))
            self._announced.set()

    async def addresses_for(self, host: str, port: int) -> list[str]:
        host = str(literal(host) or host.lower().rstrip("."))
        if not (request := await self._announced_request(host, port)):
            return []
        async with self._locks.setdefault(host, asyncio.Lock()):
            try:
                if blocked := self.blocked.get(f"{host}:{port}"):
                    raise blocked
                return await self.approve(request)
            except ToolError as error:
                self.block(host, port, error)
                return []

    async def approve(self, request: PageRequest) -> list[str]:
        part = not request.navigates
        why = "The page loads a part from another address." if part else "The page goes to another address."
        public_only = part and request.from_public
        check = self.guard.approve(self.call, request.url, why, subresource=part, public_only=public_only)
        self._checks.add(task := asyncio.create_task(check))
        task.add_done_callback(self._checks.discard)
        return await task

    def raise_if_navigation_failed(self) -> None:
        if self.navigation_error:
            raise self.navigation_error

    @property
    def checking(self) -> bool:
        return bool(self._checks)

    def block(self, host: str, port: int, error: ToolError) -> None:
        self.blocked[f"{host}:{port}"] = error
        if (request := self._requests.get((host, port))) and request.navigates:
            self.navigation_error = error

    def _is_public(self, page: str) -> bool:
        try:
            return self.guard.is_public(host_of(parse_url(page)))
        except ToolError:  # such as about:blank, which any page can open and fill
            return True

    async def _announced_request(self, host: str, port: int) -> PageRequest | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(ANNOUNCE_SECONDS):
                while (host, port) not in self._requests:
                    self._announced.clear()
                    await self._announced.wait()
        return self._requests.get((host, port))


@asynccontextmanager
async def proxy(traffic: Traffic) -> AsyncIterator[str]:
    """Gives its own address."""
    tunnels: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tunnels.add(tunnel := asyncio.create_task(_serve(traffic, reader, writer)))
        tunnel.add_done_callback(tunnels.discard)
        tunnel.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for tunnel in tunnels:
            tunnel.cancel()
        await asyncio.gather(*tunnels, return_exceptions=True)


async def _serve(traffic: Traffic, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, EOFError, ValueError):
        host, port = await _handshake(reader, writer)
        addresses = await traffic.addresses_for(host, port)
        for address in addresses:
            with suppress(OSError):
                far_reader, far_writer = await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS)
                writer.write(_CONNECTED)
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
                return
        if addresses:
            traffic.block(host, port, ToolError(f"Cannot connect to {host}:{port}. Is the server running?"))
        writer.write(_REFUSED)


async def _handshake(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[str, int]:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(b"\x05\x00")
    version, command, _, form = await reader.readexactly(4)
    if (version, command) != (5, 1):
        raise ValueError("only CONNECT is served")
    if form == 3:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode("ascii")
    else:
        host = str(ip_address(await reader.readexactly(4 if form == 1 else 16)))
    return host, int.from_bytes(await reader.readexactly(2))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
