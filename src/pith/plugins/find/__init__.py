import asyncio
import os
import re
from contextlib import aclosing
from functools import cache
from pathlib import Path

from pith import CodingAgent, Effects, Plugin, ToolError
from pith.events import Notice
from pith.host.files import listing
from pith.host.files.patterns import glob_matcher
from pith.host.workspace import Workspace
from pith.plugins.files.reading import missing

MOST_FILES = 200
MOST_MATCHES = 100
LONGEST_LINE = 300
SEARCH_SECONDS = 30
IGNORED = "What .gitignore names is skipped, unless you give it as the path."
PLUGIN = Plugin("finding", "The `glob` and `grep` tools.", stage="tools", after=["bash"], uses=["files"])


def setup(agent: CodingAgent) -> None:
    workspace = agent.workspace

    @cache  # so that each is shown once
    def warn(text: str) -> None:
        agent.emit(Notice("finding", text, "warning"))

    def start_of(pattern: str, path: str) -> tuple[Path, str]:
        """A pattern that leads out of the folder, such as /etc/*.conf, is a path and a pattern."""
        if outside := re.match(r"(?:/|~/|\.\./)(?:[^*?[{]*/)?", pattern):
            return workspace.resolve(Path(path, outside[0])), "/" + pattern[outside.end() :]
        return workspace.resolve(path), pattern

    @agent.tool(effects=lambda pattern, path: Effects(read_only=True, reads=(start_of(pattern, path)[0],)))
    async def glob(pattern: str, path: str = ".") -> str:
        """Find files by name, such as **/*.py."""
        found = await _candidates(workspace, warn, *start_of(pattern, path))
        if not found:
            return f"No files match {pattern}. {IGNORED}"
        names = _fitting([workspace.show(Path(file)) for file in found[:MOST_FILES]], agent.output_limit)
        if more := len(found) - len(names):
            names.append(f"[{more} more. Narrow the pattern or the path.]")
        return "\n".join(names)

    @agent.tool(effects=lambda path, **_: Effects(read_only=True, reads=(workspace.resolve(path),)))
    async def grep(
        pattern: str, path: str = ".", glob: str | None = None, context: int = 0, ignore_case: bool = False
    ) -> str:
        """Search file contents with a regular expression. Gives path:line:text.

        Args:
            glob: only files like this, such as *.py
            context: lines around each match
        """
        from pith.plugins.find import searching

        regex, remark = searching.compile_or_quote(pattern, ignore_case)
        files = await _candidates(workspace, warn, workspace.resolve(path), glob)
        rows: list[str] = []
        matches, previous = 0, None
        try:
            async with (
                asyncio.timeout(SEARCH_SECONDS),
                aclosing(searching.search(regex, files, min(max(context, 0), 20))) as hits,
            ):
                async for hit in hits:
                    if (matches := matches + hit.matched) > MOST_MATCHES:
                        break
                    if context > 0 and previous and previous != (hit.path, hit.number - 1):
                        rows.append("--")
                    previous, mark = (hit.path, hit.number), ":" if hit.matched else "-"
                    line = _clip(agent.filter(hit.line), pattern)
                    rows.append(f"{workspace.show(Path(hit.path))}{mark}{hit.number}{mark}{line}")
        except TimeoutError:
            remark += f"[Stopped after {SEARCH_SECONDS} s. Simplify the pattern, or narrow the path.]\n"
        shown = _fitting(rows, agent.output_limit)
        if matches > MOST_MATCHES or len(shown) < len(rows):
            shown.append("[There are more matches. Narrow the pattern, the path or the glob.]")
        return remark + ("\n".join(shown) or f"No matches in {len(files)} files. {IGNORED}")


async def _candidates(workspace: Workspace, warn: listing.Warn, start: Path, pattern: str | None) -> list[str]:
    if not start.exists():
        raise missing(workspace, start)
    if not start.is_dir():
        if not start.is_file():
            raise ToolError(f"{workspace.show(start)} is not a regular file.")
        return [str(start)]
    wanted = glob_matcher(pattern) if pattern else None
    # `src/*.py` may be meant from the shell's directory even when the path is `src`.
    bases = {len(os.path.join(base, "")) for base in (start, workspace.shell.cwd) if start.is_relative_to(base)}
    found = []
    for count, file in enumerate(listing.files(start, warn)):
        if count % 2000 == 1999:
            await asyncio.sleep(0)  # lets an interrupt in
        if not wanted or any(wanted(file[base:]) for base in bases):
            if not (workspace.hiding and workspace.hidden(Path(file))):
                found.append(file)
    return found


def _fitting(rows: list[str], room: int) -> list[str]:
    room -= 200
    return [row for row in rows if (room := room - len(row) - 1) >= 0]


def _clip(line: str, pattern: str) -> str:
    """Around the pattern's longest word, since the pattern itself could take for ever here."""
    if len(line) <= LONGEST_LINE:
        return line
    word = max(re.findall(r"(?<!\\)\w+", pattern), key=len, default="")
    start = max(0, line.lower().find(word.lower()) - LONGEST_LINE // 3)
    return ("[...] " if start else "") + line[start : start + LONGEST_LINE] + " [...]"
