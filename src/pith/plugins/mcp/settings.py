"""Which servers there are: those in the settings, and those in a trusted project's `.mcp.json`."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from pith import CodingAgent, Json, Section
from pith.events import Notice
from pith.host.project_files import PROJECT_SERVERS, read_json
from pith.host.settings import Seconds

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|cookie", re.IGNORECASE)


class McpServer(Section):
    command: str | None = None
    """The program to start, for a server on stdio."""
    args: list[str] = []
    """Its arguments."""
    env: dict[str, str] = {}
    """Its extra environment. Here and in the other fields, `${NAME}` and `${NAME:-default}` are expanded."""
    url: str | None = None
    """The address, for a server on HTTP."""
    headers: dict[str, str] = {}
    """Sent with each HTTP request."""
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    """The transport. Only the old `sse` needs naming."""
    timeout: Seconds = 120
    """Seconds to wait for the server to start, and for each call."""
    enabled: bool = True
    """False leaves the server out."""


class McpSettings(Section):
    mcp_servers: dict[str, McpServer] = {}
    """MCP servers, each a `[mcp_servers.NAME]` table. They beat those of the same name in `.mcp.json`."""


def enabled_servers(agent: CodingAgent) -> dict[str, McpServer]:
    found = (_from_project(agent) if agent.trusted else {}) | agent.settings_of(McpSettings).mcp_servers
    return {name: server for name, server in found.items() if server.enabled}


def expanded(server: McpServer, variables: Mapping[str, str]) -> McpServer:
    """With `${NAME}` filled in. Raises ValueError, which says why the server cannot start."""

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name not in variables and default is None:
            raise ValueError(f"it needs the variable {name}, which is not set")
        return variables.get(name) or default or ""

    def fill(text: str) -> str:
        return _VARIABLE.sub(value, text)

    if bool(server.command) == bool(server.url):
        raise ValueError("it needs either a `command` or a `url`")
    url = server.url and fill(server.url)
    if url is not None and not url.startswith(("http://", "https://")):
        raise ValueError("its `url` must begin with http:// or https://")
    return replace(
        server,
        command=server.command and fill(server.command),
        args=list(map(fill, server.args)),
        env={name: fill(text) for name, text in server.env.items()},
        url=url,
        headers={name: fill(text) for name, text in server.headers.items()},
    )


def credentials(server: McpServer) -> list[str]:
    """What the server was given to log in with, and may well repeat in an error."""
    named = [*server.env.items(), *server.headers.items(), *re.findall(r"[?&]([^=&]+)=([^&]*)", server.url or "")]
    values = (text.split()[-1] for name, text in named if _SECRET_NAME.search(name) and text.strip())
    return [text for text in values if len(text) >= 8]


def _from_project(agent: CodingAgent) -> dict[str, McpServer]:
    try:
        file = read_json(agent.workspace.origin / PROJECT_SERVERS)
        if file and "mcpServers" not in file:
            raise ValueError('it has no "mcpServers"')
        entries = msgspec.convert(file.get("mcpServers", {}), Json)
    except ValueError as error:
        agent.emit(Notice("mcp", f"Skipped {PROJECT_SERVERS}: {error}.", "warning"))
        return {}
    servers = {}
    for name, entry in entries.items():
        try:
            servers[name] = _convert(msgspec.convert(entry, Json))
        except ValueError as error:
            agent.emit(Notice("mcp", f"Skipped the server {name} in {PROJECT_SERVERS}: {error}.", "warning"))
    return servers


def _convert(entry: Json) -> McpServer:
    """Other agents keep fields of their own here, and count `timeout` in milliseconds."""
    known: dict[str, Any] = {key: entry[key] for key in McpServer.__struct_fields__ if entry.get(key) is not None}
    if entry.get("disabled") is True:
        known["enabled"] = False
    if isinstance(known.get("env"), dict):
        known["env"] = {name: _as_text(value) for name, value in known["env"].items()}
    if isinstance(known.get("args"), list):
        known["args"] = list(map(_as_text, known["args"]))
    server = msgspec.convert(known, McpServer, strict=False)
    return replace(server, timeout=server.timeout / 1000) if server.timeout >= 1000 else server


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
