"""Searching files with `rg`, or with scan.py where that is missing or cannot take the pattern."""

import asyncio
import os
import re
import shutil
import warnings
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from pith.host import own_python
from pith.host.files import listing, text
from pith.host.git import repository
from pith.plugins.find import scan
from pith.plugins.find.scope import Scope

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


class Search(NamedTuple):
    """`rg` walks a folder in parallel, and only names the files that match. The scope then decides on those."""

    regex: str
    scope: Scope
    rg: list[str] | None

    @classmethod
    async def prepare(cls, regex: str, scope: Scope) -> Self:
        # rg would miss an accented letter in a file that is not Unicode, or that composes it otherwise.
        if not regex.isascii() or not (program := shutil.which("rg")):
            return cls(regex, scope, None)
        rg = [program, "--no-config", "--no-mmap", "--crlf", "--null", "-e", regex]
        async with _running([*rg, os.devnull]) as trial:
            await trial.communicate()
        return cls(regex, scope, rg if trial.returncode == 1 else None)  # 2: it lacks look-around and back-references

    async def hits(self, context: int) -> AsyncGenerator[Hit, None]:
        """In the order of the scope's files. Binary files are skipped."""
        if self.rg:
            command = [*self.rg, "--no-heading", "-Hn", "-j1", f"-C{context}"]
            command += [f"--max-columns={scan.LONGEST_LINE}", "--max-columns-preview", "--"]
        else:
            command = [*own_python.command(scan.__name__), str(context), self.regex]
        files = self.scope.files(await self._walk(exact=False))
        async for batch in _batches(files):
            async with _running([*command, *batch]) as process:
                assert process.stdout
                async for row in process.stdout:
                    if (found := _ROW.fullmatch(row)) and b"\0" not in found[4]:
                        line = text.decode_any(found[4]).content
                        yield Hit(os.fsdecode(found[1]), int(found[2]), found[3] == b":", line)

    async def counts(self, *, exact: bool) -> AsyncGenerator[tuple[str, int], None]:
        """Each file that matches, in order, with the number of its matching lines if `exact`."""
        if (found := await self._walk(exact=exact)) is not None:
            async for file in self.scope.files(found):
                yield file, found[file]
        else:
            async with aclosing(self.hits(0)) as hits:
                for counted in Counter([hit.path async for hit in hits]).items():
                    yield counted

    async def _walk(self, *, exact: bool) -> dict[str, int] | None:
        """The matching files under the scope's folder, hidden ones included. None if `rg` is not to walk it."""
        start = self.scope.start
        if not self.rg or not start.is_dir():
            return None
        command = [*self.rg, "--count" if exact else "--files-with-matches", *_walk_flags(self.scope), "./"]
        async with _running(command, start) as process:
            output, folder = os.fsdecode((await process.communicate())[0]), os.path.join(start, "")
        rows = re.findall(r"\./([^\0]+)\0(\d*)", output)
        return {folder + name: int(number or 1) for name, number in rows}


def _walk_flags(scope: Scope) -> list[str]:
    """With these `rg` skips nothing that a listing has, and little that it lacks."""
    flags = ["--hidden", "--no-ignore-dot", "--no-ignore-global", *(f"--glob=!{name}" for name in listing.NEVER_LISTED)]
    top = repository.top_of(scope.start)
    if not top or (top != scope.start and not listing.inherited_ignores(scope.start)):
        flags += ["--no-require-git", "--no-ignore-parent"]
    if ending := re.fullmatch(r"(?!!).*(\*\.(?:\w+|\{\w+(?:,\w+)+\}))", scope.glob or "", re.ASCII):
        flags += [f"--type-add=wanted:{ending[1]}", "--type=wanted"]  # --glob would bring ignored files back
    return flags


async def _batches(files: AsyncIterator[str]) -> AsyncGenerator[list[str], None]:
    batch = []
    async for file in files:
        # A link may lead anywhere, and what it leads to in the workspace is searched under its own name.
        if not os.path.islink(file):
            batch.append(file)
        if len(batch) == BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


@asynccontextmanager
async def _running(command: Sequence[str], cwd: Path | None = None) -> AsyncIterator[asyncio.subprocess.Process]:
    nothing, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=nothing, stdout=pipe, stderr=nothing, limit=1 << 20, cwd=cwd
    )
    try:
        yield process
    finally:
        if process.stdout and not process.stdout.at_eof():
            with suppress(ProcessLookupError):
                process.kill()
        await process.communicate()
