"""All that touches the MCP SDK. It is slow to import, so only server.py does that, on a thread."""

from __future__ import annotations

import asyncio
import base64
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.shared.message import SessionMessage

from pith import Image, Json, Output, ToolSpec
from pith.host.files import images
from pith.plugins.mcp.catalogue import Catalogue, Prompt
from pith.plugins.mcp.pipes import Pipes
from pith.plugins.mcp.settings import McpServer

ABOUT = types.Implementation(name="pith", version=version("pith-agent"))
MOST_PAGES = 200
LARGEST_EVENT = 64 << 20

for _name in ("mcp", "client"):  # with no handler, the SDK's tracebacks would be printed
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def catalogue(self) -> Catalogue:
        client, offers = self._client, self._client.server_capabilities
        tools = await _pages(client.list_tools, "tools") if offers.tools else []
        prompts = []
        with suppress(MCPError):  # some servers claim prompts and have none; their tools are still good
            prompts = await _pages(client.list_prompts, "prompts") if offers.prompts else []
        return Catalogue(
            instructions=client.instructions or "",
            tools=tuple(map(_spec, tools)),
            prompts=tuple(map(_prompt, prompts)),
            has_resources=offers.resources is not None,
        )

    async def call(self, name: str, arguments: Json) -> Output:
        result = await self._client.call_tool(name, arguments)
        text, pictures = _flatten(result.content)
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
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
        """Servers of the stateless revision tell of new tools only when asked to. Older ones just do."""
        tools = self._client.server_capabilities.tools
        if tools and tools.list_changed and self._client.protocol_version >= "2026":
            with suppress(Exception):
                async with self._client.listen(tools_list_changed=True, prompts_list_changed=True) as news:
                    async for _ in news:
                        changed()


@asynccontextmanager
async def connect(server: McpServer, pipes: Pipes | None, changed: Callable[[], None]) -> AsyncIterator[Connection]:
    async def hear(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            changed()

    refusals: list[int] = []

    async def note_refusal(response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.status_code >= 400:
            refusals.append(response.status_code)

    async with AsyncExitStack() as stack:
        transport: Any
        if pipes:
            transport = _over(pipes)
        elif server.type == "sse":
            transport = sse_client(str(server.url), server.headers, 30, 86_400, max_sse_event_size=LARGEST_EVENT)
        else:
            timeout, watchers = httpx2.Timeout(30, read=None), {"response": [note_refusal]}
            http = await asyncio.to_thread(  # it reads the system's certificates
                httpx2.AsyncClient, headers=server.headers, timeout=timeout, event_hooks=watchers
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(str(server.url), http_client=http, max_sse_event_size=LARGEST_EVENT)
        client = Client(transport, message_handler=hear, client_info=ABOUT, cache=None, validate_tool_results=False)
        try:
            await stack.enter_async_context(client)
        except Exception as error:
            if not refusals:
                raise
            cure = "Give its token in `headers`" if refusals[-1] in (401, 403) else "Check its `url` and `type`"
            raise ConnectionError(f"it answered HTTP {refusals[-1]}. {cure}") from error
        yield Connection(client)


def is_an_answer(error: BaseException) -> bool:
    """Did the server itself say no, as against the connection failing?"""
    lost = ConnectionClosedError | SessionNotFoundError | RequestTimeoutError
    return isinstance(error, ValueError) or (isinstance(error, MCPError) and not isinstance(error, lost))


@asynccontextmanager
async def _over(pipes: Pipes) -> AsyncIterator[Any]:
    """The SDK's kind of transport, over a process that is already running."""
    to_client, received = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    sent, from_client = anyio.create_memory_object_stream[SessionMessage](0)

    async def receive() -> None:
        with to_client, suppress(anyio.BrokenResourceError):
            while line := await pipes.lines.get():
                with suppress(ValueError):
                    message = types.jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
                    await to_client.send(SessionMessage(message))

    async def send() -> None:
        async for outgoing in from_client:
            pipes.program.write(outgoing.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async with anyio.create_task_group() as group:
        group.start_soon(receive)
        group.start_soon(send)
        with received, sent, from_client:
            try:
                yield received, sent
            finally:
                group.cancel_scope.cancel()


async def _pages(ask: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    items: list[Any] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= MOST_PAGES:
        page = await ask(cursor=cursors[-1])
        items += getattr(page, field)
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return items


def _spec(tool: types.Tool) -> ToolSpec:
    schema = {key: value for key, value in tool.input_schema.items() if key != "$schema"}
    properties = schema.get("properties")
    schema |= {"type": "object", "properties": properties if isinstance(properties, dict) else {}}
    return ToolSpec(tool.name, (tool.description or tool.title or "").strip()[:2000], schema)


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
    return "\n".join(texts) or "[an image]" * bool(pictures), tuple(pictures)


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
