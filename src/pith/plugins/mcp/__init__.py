"""MCP servers: their tools, resources and prompts. They start once, and sub-agents share them."""

import asyncio
from contextlib import suppress
from functools import partial

from pith import Call, CodingAgent, CommandError, Effects, Output, Plugin, ToolError
from pith.plugins.mcp import settings
from pith.plugins.mcp.catalogue import prefix
from pith.plugins.mcp.server import Server
from pith.plugins.mcp.tools import ServerTools
from pith.plugins.toolbox.gateway import LateTools

PLUGIN = Plugin(
    "mcp",
    "The tools, resources and prompts of MCP servers.",
    stage="extensions",
    after=["worktree"],
    uses=["gateway"],
    settings=settings.McpSettings,
)
MAX_NAME_LIST = 300  # characters of server names in the prompt


class Servers(list[Server]):
    """Started once, and shared with sub-agents."""


def setup(agent: CodingAgent) -> None:
    servers = agent.top.state(Servers)
    if not agent.parent:
        servers += [Server(agent, name, found) for name, found in settings.enabled_servers(agent).items()]
    by_name = {server.name: ServerTools(agent, server) for server in servers}
    about = "Show the MCP servers; `/mcp [restart|login] NAME` is for one."
    agent.command("/mcp", about)(partial(_command, agent, by_name))
    if not servers:
        return
    agent.top.state(LateTools).expected = True

    @agent.on("before_request")
    def refresh(*_: object) -> None:
        for tools in by_name.values():
            tools.refresh()

    refresh()

    @agent.tool(effects=lambda server, uri: Effects(read_only=not uri))
    async def mcp(server: str, uri: str = "") -> Output:
        """List an MCP server's tools and resources. With a uri, read that resource."""
        if not (tools := by_name.get(server)):
            raise ToolError(f"There is no MCP server {server!r}. The servers are: {', '.join(by_name)}.")
        return await (tools.send(lambda connection: connection.read_resource(uri)) if uri else tools.describe())

    @agent.on("session_start")
    def add_instructions() -> None:
        if "mcp" in agent.tools:
            names = ", ".join(by_name)
            names = names if len(names) <= MAX_NAME_LIST else f"{names[:MAX_NAME_LIST].rpartition(', ')[0]} and others"
            agent.instructions.append(f"MCP servers: {names}. The mcp tool, given a server, lists what it can do.")

    @agent.on("unwrap_call")
    async def wait_for_server(call: Call) -> None:
        """A tool that is not known yet may belong to a server that is still starting."""
        name = str(call.arguments.get("tool")) if call.name == "more" else call.name
        refresh()
        for server in servers:
            if name not in agent.tools and name.startswith(prefix(server.name)):
                await server.ready()
                refresh()

    if agent.parent:
        return
    for server in servers:
        server.on_ready = refresh
        agent.on("session_start")(server.start)
    agent.on("session_end")(lambda: asyncio.gather(*(server.stop() for server in servers)))


async def _command(agent: CodingAgent, by_name: dict[str, ServerTools], words: str) -> str:
    action, _, name = words.partition(" ") if words.startswith(("restart ", "login ")) else ("", "", words)
    name = name.strip()
    if not by_name:
        return "There are no MCP servers. Add one with `pith mcp add`, or in a trusted project's .mcp.json."
    if not name:
        starting = [tools.server.ready() for tools in by_name.values() if tools.server.state == "starting"]
        with suppress(TimeoutError):  # `pith -p /mcp` cannot ask again, so it waits for all
            await asyncio.wait_for(asyncio.gather(*starting, return_exceptions=True), 2 if agent.can_ask else None)
        return "\n".join(tools.status() for tools in by_name.values())
    if not (tools := by_name.get(name)):
        raise CommandError(f"There is no MCP server {name!r}. The servers are: {', '.join(by_name)}.")
    if action == "login":
        if not agent.can_ask:
            raise CommandError(f"Logging in needs someone at a browser. Run `pith mcp login {name}` in a terminal.")
        await tools.server.log_in()
    if action:
        await tools.server.stop()
    try:
        await tools.server.ready()
    except ToolError:
        return tools.status()
    return "\n  ".join([tools.status(), *tools.names, *tools.commands])
