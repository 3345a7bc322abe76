"""The `[mcp_servers.NAME]` tables."""

from __future__ import annotations

from typing import Literal

from pith import Section
from pith.host.settings import Seconds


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
