"""A SOCKS5 proxy on loopback, which is the browser's only way out.

Every connection passes it, those of redirects, frames, workers and WebSockets too. It looks names up
itself, so the address that was judged is the one that is reached.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address

Judge = Callable[[str, int], Awaitable[list[str]]]  # a host and a port in; the addresses that may be tried out
CONNECT_SECONDS = 8
_CONNECTED, _REFUSED = b"\x05\x00\x00\x01" + bytes(6), b"\x05\x05\x00\x01" + bytes(6)


class Proxy:
    def __init__(self, judge: Judge, on_unreachable: Callable[[str, int], None]) -> None:
        self._judge, self._on_unreachable = judge, on_unreachable
        self._server: asyncio.Server | None = None
        self._tunnels: set[asyncio.Task[None]] = set()

    async def start(self) -> str:
        """Gives its own address."""
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        if self._server:
            self._server.close()
        for tunnel in self._tunnels:
            tunnel.cancel()
        await asyncio.gather(*self._tunnels, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tunnel = asyncio.create_task(self._serve(reader, writer))
        self._tunnels.add(tunnel)
        tunnel.add_done_callback(self._tunnels.discard)
        tunnel.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError):
            host, port = await _handshake(reader, writer)
            addresses = await self._judge(host, port)
            for address in addresses:
                try:
                    far_reader, far_writer = await asyncio.wait_for(
                        asyncio.open_connection(address, port), CONNECT_SECONDS
                    )
                except OSError:
                    continue
                writer.write(_CONNECTED)
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
                return
            if addresses:
                self._on_unreachable(host, port)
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
    try:
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
