"""Turns a response body into JSON objects. Content-Type is too often wrong, so the first byte tells the format."""

import codecs
import json
from collections.abc import AsyncGenerator, AsyncIterator

import httpx2

from pith.core.messages import Json
from pith.core.model import ModelError

DONE: Json = {"[DONE]": True}
LARGEST_EVENT = 64 << 20
TOO_LARGE = f"The server sent over {LARGEST_EVENT >> 20} MB in one event. Check --base-url."


async def read(body: AsyncIterator[bytes]) -> AsyncGenerator[Json, None]:
    async for head in body:
        if head := head.lstrip(codecs.BOM_UTF8 + b" \t\r\n"):
            break
    else:
        return
    if head.startswith(b"<"):
        raise ModelError("The server answered with a web page, not a model's reply. Check --base-url.", "transient")

    async def pieces() -> AsyncIterator[bytes]:
        yield head
        async for piece in body:
            yield piece
        yield b"\n\n"  # some servers leave the last event unterminated

    async for item in _json_lines(pieces()) if head.startswith(b"{") else _events(pieces()):
        yield item


async def _json_lines(pieces: AsyncIterator[bytes]) -> AsyncIterator[Json]:
    """Ollama's lines, or one document from a server that does not stream. `aiter_lines` would split at U+2028."""
    rest = b""
    async for piece in pieces:
        rest = (rest + piece).lstrip()
        while (end := rest.find(b"\n")) > 0 and (item := _parse(rest[:end].decode(errors="replace"))) is not None:
            rest = rest[end:].lstrip()
            yield item
        if len(rest) > LARGEST_EVENT:
            raise ModelError(TOO_LARGE)
    if (document := _parse(rest.decode(errors="replace"))) is not None:
        yield document


async def _events(pieces: AsyncIterator[bytes]) -> AsyncIterator[Json]:
    headers, request = {"Content-Type": "text/event-stream"}, httpx2.Request("POST", "")
    response = httpx2.Response(200, headers=headers, content=_with_standard_errors(pieces), request=request)
    async for event in httpx2.EventSource(response, LARGEST_EVENT):
        whole = _parse(event.data)
        if event.event == "error":
            yield whole if whole and "error" in whole else {"error": whole or event.data}
        elif whole is not None:
            yield whole
        else:  # the end, a keep-alive, or several events with no blank line between them
            for line in map(str.strip, event.data.split("\n")):
                if (item := DONE if line == "[DONE]" else _parse(line)) is not None:
                    yield item
                elif line.startswith("{"):  # going on would lose a fragment
                    raise ModelError("The reply was cut off, or corrupted in transit.", "transient")


async def _with_standard_errors(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Older llama.cpp builds report an error in an `error:` field, which a standard reader ignores."""
    previous = b"\n"
    async for piece in pieces:
        yield (previous + piece).replace(b"\nerror:", b"\nevent: error\ndata:")[1:]
        previous = piece[-1:] or previous


def _parse(text: str) -> Json | None:
    return as_object(text, strict=False)  # some servers leave control characters unescaped


def as_object(text: str, strict: bool = True) -> Json | None:
    try:  # the standard parser, as only it accepts half a surrogate pair
        value = json.loads(text, strict=strict)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
