"""Parses a document in a child process, since a crafted one can keep a parser busy for ever."""

import json
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pith.host import own_python
from pith.host.shell.program import run_program

SECONDS = 30.0
CPU_SECONDS = 60  # in case pith is killed while it waits
MEMORY = 2 << 30
MAX_TEXT = 5_000_000  # characters


class ParseError(Exception):
    """The message says why, as a clause."""


async def parse(module: str, data: bytes, **options: Any) -> Any:
    """What the function that `module` gives to `serve` returns for this document."""
    request = json.dumps(options).encode() + b"\n" + data
    try:
        result = await run_program(own_python.command(module), request, SECONDS, Path("/"))
    except TimeoutError:
        raise ParseError(f"it took over {SECONDS:g} s") from None
    if result.code:
        raise ParseError(result.stderr.rpartition("\n")[2][:200] or "it is too complex")
    return json.loads(result.stdout.decode(errors="replace"))


def serve(parser: Callable[..., Any]) -> None:
    """The child's side. To refuse a document, the parser raises SystemExit with the reason."""
    for limit, most in ((resource.RLIMIT_CPU, CPU_SECONDS), (resource.RLIMIT_AS, MEMORY)):
        with suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
    options, data = json.loads(sys.stdin.buffer.readline()), sys.stdin.buffer.read()
    sys.stdout.buffer.write(json.dumps(parser(data, **options), ensure_ascii=False).encode(errors="replace"))
