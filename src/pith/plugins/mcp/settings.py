"""Which servers there are: those in the settings, and those in a trusted project's `.mcp.json`."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from pith import CodingAgent, CommandError, Json, Section
from pith.events import Notice
from pith.host.folders import Folders
from pith.host.project_files import PROJECT_SERVERS, Trust, read_json, server_folders
from pith.host.settings import Seconds

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|cookie", re.IGNORECASE)
_OAUTH_FIELDS = {"clientId": "client_id", "callbackPort": "callback_port", "scopes": "scopes"}  # Claude Code's


class McpServer(Section):
    command: str | None = None
    """The program to start, for a server on stdio."""
    args: list[str] = []
    """Its arguments."""
    env: dict[str, str] = {}
    """Its extra environment. Here and in the other fields, `${NAME}` and `${NAME:-default}` are expanded."""
    cwd: str | None = None
    """The folder to start it in. Left out, the project's, which is also `${PITH_PROJECT_DIR}`."""
    url: str | None = None
    """The address, for a server on HTTP."""
    headers: dict[str, str] = {}
    """Sent with each HTTP request."""
    scopes: list[str] = []
    """The OAuth scopes to log in with. Left out, those that the server suggests."""
    client_id: str | None = None
    """An OAuth client that you registered, for a server that does not let pith register itself."""
    client_secret: str | None = None
    """That client's secret, if it has one."""
    callback_port: Annotated[int, msgspec.Meta(ge=1, le=65535)] | None = None
    """Makes the login's redirect `http://localhost:PORT/callback`."""
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    """The transport. Only the old `sse` needs naming."""
    timeout: Seconds = 120
    """Seconds to wait for the server to start, and for each call."""
    enabled: bool = True
    """False leaves the server out."""


class McpSettings(Section):
    mcp_servers: dict[str, McpServer] = {}
    """MCP servers, each a `[mcp_servers.NAME]` table. They beat those of the same name in `.mcp.json`."""


class Found(NamedTuple):
    server: McpServer
    project: Path  # where its relative paths start
    source: str = ""


def enabled_servers(agent: CodingAgent) -> dict[str, Found]:
    def warn(text: str) -> None:
        agent.emit(Notice("mcp", text, "warning"))

    root = agent.workspace.root
    found = from_project(agent.workspace.origin, root, agent.state(Trust), warn)
    found |= {name: Found(server, root) for name, server in agent.settings_of(McpSettings).mcp_servers.items()}
    return {name: one for name, one in found.items() if one.server.enabled}


def expanded(found: Found, variables: Mapping[str, str]) -> McpServer:
    """With `${NAME}` filled in. Raises ValueError, which says why the server cannot start."""
    server, project = found.server, dict.fromkeys(("PITH_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), str(found.project))
    variables = {**variables, **project}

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
    cwd = os.path.join(found.project, os.path.expanduser(fill(server.cwd or "")))
    if server.command and not os.path.isdir(cwd):
        raise ValueError(f"its `cwd`, {cwd}, is not a folder")
    return replace(
        server,
        cwd=cwd,
        client_id=server.client_id and fill(server.client_id),
        client_secret=server.client_secret and fill(server.client_secret),
        command=server.command and fill(server.command),
        args=list(map(fill, server.args)),
        env={"CLAUDE_PROJECT_DIR": str(found.project)} | {name: fill(text) for name, text in server.env.items()},
        url=url,
        headers={name: fill(text) for name, text in server.headers.items()},
    )


def why_no_login(server: McpServer) -> str | None:
    if not server.url:
        return "it runs on this machine. Give it any key in its `env`"
    if urlsplit(server.url).username or "authorization" in map(str.lower, server.headers):
        return "its `headers` or `url` already hold its credentials"
    return None


def for_login(name: str, found: Found, variables: Mapping[str, str]) -> McpServer:
    try:
        if reason := why_no_login(server := expanded(found, variables)):
            raise ValueError(reason)
    except ValueError as error:
        raise CommandError(f"Cannot log in to {name}: {error}.") from None
    return server


def token_file(folders: Folders, url: str) -> Path:
    """By address, so that a project's server gets no other's tokens by taking its name."""
    return folders.state / "mcp-logins" / f"{hashlib.sha256(url.encode(errors='replace')).hexdigest()[:24]}.json"


def credentials(server: McpServer) -> list[str]:
    """What the server was given to log in with, and may well repeat in an error."""
    named = [*server.env.items(), *server.headers.items(), *re.findall(r"[?&]([^=&]+)=([^&]*)", server.url or "")]
    named.append(("secret", server.client_secret or ""))
    values = (text.split()[-1] for name, text in named if _SECRET_NAME.search(name) and text.strip())
    return [text for text in values if len(text) >= 8]


def from_project(origin: Path, root: Path, trust: Trust, warn: Callable[[str], None]) -> dict[str, Found]:
    """The nearest file wins. They are read in the user's checkout, `origin`, even if `root` is a worktree of it."""
    servers = {}
    for folder in server_folders(origin):
        if not (trust.project if folder == origin else trust.outer_servers):
            continue
        source = os.path.relpath(folder / PROJECT_SERVERS, origin)
        project = Path(os.path.normpath(root / source)).parent
        try:
            file = read_json(folder / PROJECT_SERVERS)
            if file and "mcpServers" not in file:
                raise ValueError('it has no "mcpServers"')
            entries = msgspec.convert(file.get("mcpServers", {}), Json)
        except ValueError as error:
            warn(f"Skipped {source}: {error}.")
            continue
        for name, entry in entries.items():
            try:
                servers[name] = Found(_convert(msgspec.convert(entry, Json)), project, source)
            except ValueError as error:
                warn(f"Skipped the server {name} in {source}: {error}.")
    return servers


def _convert(entry: Json) -> McpServer:
    """Other agents keep fields of their own here, and count `timeout` in milliseconds."""
    known: dict[str, Any] = {key: entry[key] for key in McpServer.__struct_fields__ if entry.get(key) is not None}
    if isinstance(oauth := entry.get("oauth"), dict):
        known |= {ours: oauth[theirs] for theirs, ours in _OAUTH_FIELDS.items() if oauth.get(theirs)}
    if isinstance(known.get("scopes"), str):
        known["scopes"] = known["scopes"].split()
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
