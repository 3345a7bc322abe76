"""All that touches the MCP SDK. It is slow to import, so only server.py does that, on a thread."""

import asyncio
import base64
import json
import logging
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from pith import Image, Json, Output, ToolSpec, __version__
from pith.host.control_codes import plain
from pith.host.files import images
from pith.host.proxy_transport import AsyncTransport
from pith.host.shell.program import BASH
from pith.plugins.mcp import repair
from pith.plugins.mcp.catalogue import Catalogue, Prompt
from pith.plugins.mcp.settings import McpServer

ABOUT = types.Implementation(name="pith", version=__version__)
MAX_PAGES = 200
MAX_EVENT = 64 << 20
# The SDK does not show its process. So a shell reports the exit code, and ends what the server left running.
_LAUNCHER = r"""trap : TERM PIPE
{ trap : TERM PIPE; (exec "${@:3}"); printf "\0exit %d\n" $? >&2; kill -- -$$; } |
(trap "" TERM; exec "$1" -ISc "$2")"""
# The SDK is slow over each line, so an answer would wait behind a flood of stray output or log messages.
_ONLY_MESSAGES = """
import sys
for line in sys.stdin.buffer:
    if b'"jsonrpc"' in line and (b'"id"' in line or b'"notifications/message"' not in line):
        sys.stdout.buffer.write(line)
        sys.stdout.flush()
"""

repair.accept_broken_text()
for _name in ("mcp", "client"):  # with no handler, the SDK's tracebacks would be printed
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def catalogue(self) -> Catalogue:
        client, capabilities = self._client, self._client.server_capabilities
        tools = await _pages(client.list_tools, "tools") if capabilities.tools else []
        prompts = []
        with suppress(MCPError, ValueError):  # some servers claim prompts and have none; their tools are still good
            prompts = await _pages(client.list_prompts, "prompts") if capabilities.prompts else []
        return Catalogue(
            instructions=client.instructions or "",
            tools=tuple(ToolSpec(tool.name, tool.description, tool.input_schema) for tool in tools),
            prompts=tuple(map(_prompt, prompts)),
            has_resources=capabilities.resources is not None,
        )

    async def call(self, name: str, arguments: Json) -> Output:
        result = await self._client.call_tool(name, arguments)
        text, pictures = _flatten(result.content)
        if result.structured_content is not None and not _repeats(result.structured_content, result.content):
            text = f"{text}\n{json.dumps(result.structured_content, ensure_ascii=False)}".lstrip("\n")
        return Output(text or "(no output)", pictures, failed=bool(result.is_error))

    async def list_resources(self) -> Output:
        found = await _pages(self._client.list_resources, "resources")
        with suppress(MCPError):
            found += await _pages(self._client.list_resource_templates, "resource_templates")
        rows = (f"{getattr(r, 'uri', None) or r.uri_template}: {(r.description or r.name)[:120]}" for r in found)
        return Output("\n".join(rows))

    async def read_resource(self, uri: str) -> Output:
        text, pictures = _flatten((await self._client.read_resource(uri)).contents)
        return Output(text or "(empty)", pictures)

    async def prompt(self, name: str, arguments: dict[str, str]) -> Output:
        result = await self._client.get_prompt(name, arguments)
        return Output(*_flatten(message.content for message in result.messages))

    async def listen(self, changed: Callable[[], None]) -> None:
        """Servers of the stateless revision announce new tools only when asked to. Older ones just do."""
        tools = self._client.server_capabilities.tools
        if tools and tools.list_changed and self._client.protocol_version >= "2026":
            with suppress(Exception):
                async with self._client.listen(tools_list_changed=True, prompts_list_changed=True) as changes:
                    async for _ in changes:
                        changed()

    def is_server_error(self, error: Exception) -> bool:
        """Did the server itself say no, as against the connection failing?"""
        lost = ConnectionClosedError | SessionNotFoundError | RequestTimeoutError
        return isinstance(error, ValueError) or (isinstance(error, MCPError) and not isinstance(error, lost))


def http_client(
    headers: dict[str, str] | None = None, timeout: httpx2.Timeout | None = None, auth: httpx2.Auth | None = None
) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(headers=headers, timeout=timeout or 30, auth=auth, transport=AsyncTransport())


@asynccontextmanager
async def connect(
    server: McpServer, auth: httpx2.Auth | None, changed: Callable[[], None], on_exit: Callable[[Exception], None]
) -> AsyncIterator[Connection]:
    async def on_message(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            changed()

    error_statuses: list[int] = []

    async def on_response(response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.status_code >= 400:
            error_statuses.append(response.status_code)

    async with AsyncExitStack() as stack:
        transport: Any
        if server.command:
            transport = _stdio(server, on_exit)
        elif server.type == "sse":
            transport = sse_client(
                str(server.url), server.headers, 30, 86_400, http_client, auth, max_sse_event_size=MAX_EVENT
            )
        else:
            http = http_client(server.headers, httpx2.Timeout(30, read=None), auth)
            http.event_hooks["response"].append(on_response)
            await stack.enter_async_context(http)
            transport = streamable_http_client(str(server.url), http_client=http, max_sse_event_size=MAX_EVENT)
        client = Client(
            transport,
            message_handler=on_message,
            client_info=ABOUT,
            cache=None,
            validate_tool_results=False,
            middleware=[repair.tool_lists],
        )
        try:
            await stack.enter_async_context(client)
        except Exception as error:
            if not error_statuses:
                raise
            advice = "Give its token in `headers`" if error_statuses[-1] in (401, 403) else "Check its `url` and `type`"
            raise ConnectionError(f"it answered HTTP {error_statuses[-1]}. {advice}") from error
        connection = Connection(client)
        stack.callback(asyncio.create_task(connection.listen(changed)).cancel)
        yield connection


@asynccontextmanager
async def _stdio(server: McpServer, on_exit: Callable[[Exception], None]) -> AsyncIterator[Any]:
    loop, (reader, writer), tail = asyncio.get_running_loop(), os.pipe(), b""

    def read_stderr() -> None:
        nonlocal tail
        tail = (tail + os.read(reader, 65536))[-8000:]
        if ended := re.search(rb"\0exit (\d+)\n", tail):
            code, output = int(ended[1]), plain(tail[: ended.start()].decode(errors="replace")).strip()
            advice = ". Check its `command`" if code in (126, 127) else ""
            on_exit(ConnectionError(f"it exited with code {code}: {output[-400:]}".rstrip(": ") + advice))

    command = [os.path.expanduser(str(server.command)), *server.args]
    arguments = ["--norc", "-pc", _LAUNCHER, "bash", sys.executable, _ONLY_MESSAGES, *command]
    launch = StdioServerParameters(command=BASH, args=arguments, env=server.env, cwd=server.cwd)
    with open(reader), open(writer, "w") as errlog:
        loop.add_reader(reader, read_stderr)
        try:
            async with stdio_client(launch, errlog) as streams:
                yield streams
        finally:
            loop.remove_reader(reader)


async def _pages(ask: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    items: list[Any] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= MAX_PAGES:
        page = await ask(cursor=cursors[-1])
        items += getattr(page, field)
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return items


def _repeats(data: object, blocks: list[Any]) -> bool:
    """Whether the blocks already hold this data. The SDKs wrap a plain result in an object with one key."""
    texts = [block.text for block in blocks if isinstance(block, types.TextContent)]
    values = list(map(_parsed, texts))
    forms = [*texts, *values, texts, values, [block.model_dump(by_alias=True, exclude_none=True) for block in blocks]]
    inner = list(data.values()) if isinstance(data, dict) and len(data) == 1 else []
    return bool(blocks) and any(value in forms for value in (data, *inner))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _prompt(prompt: types.Prompt) -> Prompt:
    arguments = prompt.arguments or []
    required = tuple(argument.name for argument in arguments if argument.required)
    return Prompt(prompt.name, prompt.description or "", tuple(argument.name for argument in arguments), required)


def _flatten(blocks: Iterable[Any]) -> tuple[str, tuple[Image, ...]]:
    texts, pictures = [], []
    for block in blocks:
        block = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(block, types.TextContent | types.TextResourceContents):
            texts.append(block.text)
        elif isinstance(block, types.ResourceLink):
            texts.append(f"[resource {block.uri}: {block.description or block.name}]")
        elif isinstance(content := _unpack(block), Image):
            pictures.append(content)
        else:
            texts.append(content)
    return "\n".join(texts) or ("[an image]" if pictures else ""), tuple(pictures)


def _unpack(block: Any) -> Image | str:
    kind = block.mime_type or "binary data"
    try:
        data = base64.b64decode(block.blob if isinstance(block, types.BlobResourceContents) else block.data)
        if kind.startswith("text/") or kind.endswith(("json", "xml")):
            return data.decode(errors="replace")
        return images.from_bytes(data) or f"[{kind}, {len(data):,} bytes, not shown]"
    except images.ImageTooLarge:
        return f"[{kind}, too large to show]"
    except ValueError:
        return f"[{kind}, damaged]"
