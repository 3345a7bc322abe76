"""A downloaded document as text.

HTML and PDF are parsed in a child process, since a crafted one can keep a parser busy for ever.
"""

from __future__ import annotations

import asyncio
import codecs
import json
import re
from contextlib import suppress

from pith import ToolError
from pith.host import own_python
from pith.host.shell.escapes import plain

SECONDS = 30.0
_DECLARED = re.compile(rb"""(?i)<(?:meta|\?xml)[^>]{0,200}?(?:charset|encoding)\s*=\s*["']?\s*([\w:-]+)""")
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# As browsers do, take these labels for the larger sets that pages really use.
_SUPERSETS = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
_VAGUE = ("", "application/octet-stream")


async def as_text(body: bytes, media_type: str, charset: str, url: str) -> str:
    if body.lstrip().startswith(b"%PDF-"):
        return await _in_a_child("pdf", body, url)
    text = decode(body, charset)
    pictorial = media_type.startswith(("image/", "audio/", "video/")) and not media_type.endswith("+xml")
    if pictorial or "\0" in text[:4096]:
        raise ToolError(f"{url} is {media_type or 'a file'} ({len(body):,} bytes), not text. Download it with bash.")
    looks_like_html = media_type in _VAGUE and re.match(r"(?i)\s*<(!doctype html|html|head|body)", text)
    if media_type in ("text/html", "application/xhtml+xml") or looks_like_html:
        return await from_html(text, url)
    if media_type.endswith("json") and "\n" not in text.strip():  # one long line cannot be paged or quoted well
        import msgspec

        with suppress(ValueError, RecursionError):
            return msgspec.json.format(text, indent=1)
    return plain(text.replace("\r\n", "\n").replace("\r", "\n"))


async def from_html(html: str, url: str) -> str:
    return await _in_a_child("html", html.encode(errors="replace"), url)


def decode(body: bytes, charset: str) -> str:
    """By the byte order mark, the header, the document's own word, and last by guessing."""
    for mark, name in _MARKS.items():
        if body.startswith(mark):
            return body.decode(name, "replace")
    declared = _DECLARED.search(body[:4096])
    for label in (charset, declared[1].decode() if declared else ""):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(label).name
            if name in ("ascii", "iso8859-1"):  # many servers say so of everything
                with suppress(UnicodeDecodeError):
                    return body.decode()
            return body.decode(_SUPERSETS.get(name, name), "replace")
    with suppress(UnicodeDecodeError):
        return codecs.getincrementaldecoder("utf-8")().decode(body)  # it may have been cut inside a character
    from charset_normalizer import from_bytes

    guess = from_bytes(body[:200_000]).best()
    return body.decode(guess.encoding if guess else "cp1252", "replace")


async def _in_a_child(kind: str, data: bytes, url: str) -> str:
    pipe = asyncio.subprocess.PIPE
    command = (*own_python.command("pith.plugins.web.extractors"), kind)
    child = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", start_new_session=True
    )
    try:
        async with asyncio.timeout(SECONDS):
            output, errors = await child.communicate(json.dumps(url).encode() + b"\n" + data)
    except TimeoutError:
        raise ToolError(f"Reading {url} took over {SECONDS:g} s. Try another source.") from None
    finally:
        if child.returncode is None:
            child.kill()
            await child.wait()
    if child.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise ToolError(f"Cannot read {url} as {kind.upper()}: {cause or 'it is too complex'}")
    return plain(output.decode(errors="replace"))
