"""Approval of each host that a web tool reaches, and the addresses that it may then connect to."""

from __future__ import annotations

import asyncio
import re
import socket
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pith import Action, Call, CodingAgent, Effects, ToolError
from pith.host.addresses import literal, scope

if TYPE_CHECKING:
    from httpx2 import URL

LOOKUP_SECONDS = 10


class UnknownHost(ToolError):
    pass


def parse_url(text: str) -> URL:
    """The one reading of an address, for the question and for the connection alike."""
    from httpx2 import URL, InvalidURL

    text = text.strip().strip("<>")
    try:
        if not re.match(r"\w+:/|[/.~]", text):
            bare = URL(f"https://{text}")
            text = str(bare) if scope(host_of(bare)) == "public" else f"http://{text}"
        url = URL(text)
        if url.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", host_of(url)) and 0 < port_of(url) < 65536:
            return url
    except (InvalidURL, ValueError):
        pass
    raise ToolError(f"{text[:200]!r} is not an http or https address. For a local file, use read.")


def host_of(url: URL) -> str:
    host = url.raw_host.decode().lower().rstrip(".")
    return str(literal(host) or host)


def port_of(url: URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme in ("https", "wss") else 80


def require_network(agent: CodingAgent) -> None:
    if not agent.settings.network:
        raise ToolError("Not run: the user has switched the network off, with the setting network = false.")


async def resolve(host: str) -> list[str]:
    """A host's addresses, IPv4 first."""
    if literal(host):
        return [host]
    if scope(host) == "loopback":  # whatever a name server may say
        return ["127.0.0.1", "::1"]
    try:
        async with asyncio.timeout(LOOKUP_SECONDS):
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UnknownHost(f"Cannot find the host {host}. Check its spelling; this machine may be offline.") from None
    return sorted(dict.fromkeys(str(entry[4][0]) for entry in found), key=lambda address: ":" in address)


class HostGuard:
    """Remembers what was approved: a public host whole, and any other by its port."""

    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self._approved: set[tuple[str, int]] = set()
        self._approved_unasked: set[tuple[str, int]] = set()
        self._addresses: dict[str, list[str]] = {}  # a name keeps its first answer, so it cannot be rebound

    def mark_approved(self, url: URL) -> None:
        """The call's effects named this host, so it was approved with the call."""
        self._approved.add(_key(host_of(url), port_of(url)))

    def is_public(self, host: str) -> bool:
        return any(scope(address) == "public" for address in self._addresses.get(host, [host]))

    async def approve(
        self, call: Call | None, url: URL, why: str, *, subresource: bool = False, public_only: bool = False
    ) -> list[str]:
        """The addresses to connect to. With no call running, nothing new is approved.

        A page's `subresource` on a public host needs no question, as there may be dozens. Rules may still refuse it.
        """
        host = host_of(url)
        if public_only and not self.is_public(host):
            raise ToolError(f"A public page may not reach the {scope(host)} address {host}.")
        await self._authorize(call, url, host, why, subresource)
        addresses = self._addresses.get(host) or self._addresses.setdefault(host, await resolve(host))
        if scope(host) != "public":
            return addresses
        if public := [address for address in addresses if scope(address) == "public"]:
            return public
        why = f"{host} leads to the {scope(addresses[0])} address {addresses[0]}."
        if public_only:
            raise ToolError(f"{why} A public page may not reach it.")
        await self._authorize(call, url, addresses[0], why, subresource)
        return addresses[:1]

    async def _authorize(self, call: Call | None, url: URL, host: str, why: str, subresource: bool) -> None:
        key, unasked = _key(host, port_of(url)), subresource and scope(host) == "public"
        if key in self._approved or (unasked and key in self._approved_unasked):
            return
        if call is None:
            raise ToolError(f"{host} is not approved yet.")
        tool = replace(self._agent.tools[call.name], preview=lambda **_: f"{why}\n{url}")
        further = replace(call, arguments=call.arguments | {"url": str(url)})
        action = Action(further, tool, Effects(read_only=True, network=(host,)), allowed=unasked)
        if refusal := await self._agent.authorize(action):
            self._agent.turn.denied |= refusal.wants_consent and not subresource
            raise ToolError(f"{why} {refusal.reason}")
        (self._approved_unasked if unasked else self._approved).add(key)


def _key(host: str, port: int) -> tuple[str, int]:
    return host, 0 if scope(host) == "public" else port
