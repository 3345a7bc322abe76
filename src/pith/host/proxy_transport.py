"""Transports for other libraries' HTTP clients. Each request, also after a redirect, takes its own proxy."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

import httpx2

from pith.host.addresses import scope
from pith.host.proxies import proxy_for

T = TypeVar("T")


class _Routes(Generic[T]):
    def __init__(self, make: Callable[..., T]) -> None:
        self._make = make
        self.open: dict[str | None, T] = {}

    def to(self, url: httpx2.URL) -> T:
        proxy = None if scope(url.host) == "loopback" else proxy_for(str(url))
        if proxy not in self.open:
            try:
                self.open.setdefault(proxy, self._make(proxy=proxy))
            except (ValueError, httpx2.InvalidURL) as error:  # such as SOCKS4
                raise httpx2.ProxyError(f"HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used: {error}") from None
        return self.open[proxy]


class Transport(httpx2.BaseTransport):
    def __init__(self) -> None:
        self._routes = _Routes(httpx2.HTTPTransport)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return self._routes.to(request.url).handle_request(request)

    def close(self) -> None:
        for transport in self._routes.open.values():
            transport.close()


class AsyncTransport(httpx2.AsyncBaseTransport):
    def __init__(self) -> None:
        self._routes = _Routes(httpx2.AsyncHTTPTransport)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = await asyncio.to_thread(self._routes.to, request.url)  # a new one reads the system's certificates
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._routes.open.values():
            await transport.aclose()
