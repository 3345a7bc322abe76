"""Searching files with `rg`, or with scan.py where that is missing or cannot take the pattern."""

import asyncio
import os
import re
import shutil
import warnings
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import NamedTuple

from pith.host import own_python
from pith.host.files import text
from pith.plugins.find import scan

BATCH = 1000  # files to a command line
_ROW = re.compile(rb"([^\0]+)\0(\d+)([:-])(.*?)\r?\n", re.DOTALL)
_POSIX = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "space": r"\s"}


class Hit(NamedTuple):
    path: str
    number: int
    matched: bool  # or only context
    line: str


def compile_or_quote(pattern: str, ignore_case: bool) -> tuple[str, str]:
    """A pattern that both searchers take, and a remark if it had to be read as plain text."""
    flags = "(?i)" if ignore_case else ""
    regex = flags + re.sub(r"\[:(\w+):\]", lambda name: _POSIX.get(name[1], name[0]), pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(regex)
    except (re.error, RecursionError, OverflowError) as error:
        return flags + re.escape(pattern), f"[Not a valid regular expression ({error}), so searched as plain text.]\n"
    return regex, ""


async def search(regex: str, files: Sequence[str], context: int) -> AsyncGenerator[Hit, None]:
    """Hits in the order of `files`. Binary files are skipped."""
    command = await _rg(regex, context) or [*own_python.command(scan.__name__), str(context), regex]
    # A link may lead anywhere, and what it leads to in the workspace is searched under its own name.
    files = [file for file in files if not os.path.islink(file)]
    for start in range(0, len(files), BATCH):
        process = await _start([*command, *files[start : start + BATCH]])
        assert process.stdout
        try:
            async for row in process.stdout:
                if (found := _ROW.fullmatch(row)) and b"\0" not in found[4]:
                    yield Hit(os.fsdecode(found[1]), int(found[2]), found[3] == b":", text.decode_any(found[4]).content)
        finally:
            if not process.stdout.at_eof():
                with suppress(ProcessLookupError):
                    process.kill()
            await process.communicate()


async def _rg(regex: str, context: int) -> list[str] | None:
    # rg would miss an accented letter in a file that is not Unicode, or that composes it otherwise.
    if not regex.isascii() or not (program := shutil.which("rg")):
        return None
    command = [program, "--no-config", "--no-mmap", "--crlf", "--null", "--no-heading", "-Hn", "-j1", f"-C{context}"]
    command += [f"--max-columns={scan.LONGEST_LINE}", "--max-columns-preview", "-e", regex, "--"]
    trial = await _start([*command, os.devnull])
    await trial.communicate()
    return command if trial.returncode == 1 else None  # 2: it lacks look-around and back-references


async def _start(command: list[str]) -> asyncio.subprocess.Process:
    nothing, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(*command, stdin=nothing, stdout=pipe, stderr=nothing, limit=1 << 20)
