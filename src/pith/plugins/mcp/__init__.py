"""MCP servers: their tools, resources and prompts. They start once, and sub-agents share them."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from pith import Call, CodingAgent, CommandError, Effects, Output, Plugin, ToolError
from pith.events import Notice
from pith.plugins.mcp import definitions
from pith.plugins.mcp.settings import McpSettings
from pith.plugins.toolbox.gateway import LateTools

if TYPE_CHECKING:
    from pith.plugins.mcp.offers import Offers
    from pith.plugins.mcp.server import Server

LONGEST_ROLL = 300  # characters of server names in the prompt


class Servers(list["Server"]):
    """Started once, and shared with sub-agents."""


PLUGIN = Plugin(
    "mcp",
    "The tools, resources and prompts of MCP servers.",
    stage="extensions",
    after=["worktree"],
    uses=["gateway"],
    settings=McpSettings,
)


def setup(agent: CodingAgent) -> None:
    servers = agent.top.state(Servers, lambda: Servers(_servers(agent)))
    agent.top.state(LateTools).expected |= bool(servers)
    offers: dict[str, Offers] = {}
    agent.command("/mcp", "Show the MCP servers; `/mcp NAME` shows one, and `/mcp restart NAME` restarts it.")(
        partial(_command, agent, offers)
    )
    if not servers:
        return
    from pith.plugins.mcp.offers import Offers

    offers |= {server.name: Offers(agent, server) for server in servers}
    _offer_tools(agent, offers)
    if not agent.parent:
        _look_after(agent, offers)


def _servers(agent: CodingAgent) -> list[Server]:
    if not (defined := definitions.gather(agent)):
        return []
    from pith.plugins.mcp.server import Server

    workspace, variables = agent.workspace, agent.variables
    return [Server(name, one, workspace.root, workspace.folders.cache, variables) for name, one in defined.items()]


def _offer_tools(agent: CodingAgent, offers: dict[str, Offers]) -> None:
    from pith.plugins.mcp.catalogue import prefix

    def refresh(*_: object) -> None:
        for offer in offers.values():
            offer.refresh()

    refresh()
    agent.on("before_request")(refresh)

    @agent.tool(effects=lambda server, uri: Effects(read_only=not uri))
    async def mcp(server: str, uri: str = "") -> Output:
        """List an MCP server's tools and resources. With a uri, read that resource."""
        if server not in offers:
            raise ToolError(f"There is no MCP server {server!r}. The servers are: {', '.join(offers)}.")
        return await offers[server].read(uri) if uri else Output(await offers[server].describe())

    @agent.on("session_start")
    def introduce() -> None:
        if "mcp" in agent.tools:
            names = ", ".join(offers)
            names = names if len(names) <= LONGEST_ROLL else f"{names[:LONGEST_ROLL].rpartition(', ')[0]} and others"
            agent.instructions.append(f"MCP servers: {names}. The mcp tool, given a server, lists what it can do.")

    @agent.on("unwrap_call")
    async def wait_for_its_server(call: Call) -> None:
        """A tool that is not known yet may belong to a server that is still starting."""
        name = str(call.arguments.get("tool")) if call.name == "more" else call.name
        refresh()
        for offer in offers.values():
            if name not in agent.tools and name.startswith(prefix(offer.server.name)):
                await offer.wait()


def _look_after(agent: CodingAgent, offers: dict[str, Offers]) -> None:
    from pith.plugins.hooks import programs

    servers = [offer.server for offer in offers.values()]

    def changed(offer: Offers) -> None:
        offer.refresh()
        if offer.server.state == "failed":
            agent.emit(Notice("mcp", f"The MCP server {offer.server.name} is down: {offer.server.fault}", "warning"))

    @agent.on("session_start")
    async def start() -> None:
        for offer in offers.values():
            offer.server.on_change, offer.server.environment = partial(changed, offer), programs.environment(agent)
        await asyncio.gather(*(server.start() for server in servers))

    @agent.on("session_end")
    async def stop() -> None:
        await asyncio.gather(*(server.stop() for server in servers))


async def _command(agent: CodingAgent, offers: dict[str, Offers], words: str) -> str:
    name = words.removeprefix("restart ").strip()
    if not offers:
        return "There are no MCP servers. Name them in config.toml, or in a trusted project's .mcp.json."
    if not name:
        await _wait_for_all(offers, 2 if agent.can_ask else None)  # `pith -p /mcp` has only this one look
        return "\n".join(_state(offer) for offer in offers.values())
    if name not in offers:
        raise CommandError(f"There is no MCP server {name!r}. The servers are: {', '.join(offers)}.")
    offer = offers[name]
    if name != words:
        await offer.server.stop()
    try:
        await offer.wait()
    except ToolError:
        return _state(offer)
    return "\n  ".join([_state(offer), *offer.tools, *offer.commands])


async def _wait_for_all(offers: dict[str, Offers], seconds: float | None) -> None:
    waits = [asyncio.create_task(offer.wait()) for offer in offers.values() if offer.server.state == "starting"]
    try:
        if waits:
            await asyncio.wait(waits, timeout=seconds)
    finally:
        for wait in waits:
            wait.cancel()
        await asyncio.gather(*waits, return_exceptions=True)


def _state(offer: Offers) -> str:
    server = offer.server
    if server.state != "ready":
        return f"{server.name}: {server.state}" + (f": {server.fault}" if server.state == "failed" else "")
    resources = ", resources" * server.catalogue.has_resources
    return f"{server.name}: ready; tools: {len(offer.tools)}, prompts: {len(offer.commands)}{resources}"
