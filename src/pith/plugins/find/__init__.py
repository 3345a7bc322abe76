import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from pathlib import Path
from typing import Literal

from pith import CodingAgent, Effects, Plugin
from pith.events import Notice
from pith.host.words import count
from pith.plugins.find.scope import Scope

MOST_FILES = 200
MOST_COUNTED = 5000  # files; putting one to the rules that hide files takes longer than searching it
MOST_MATCHES = 100
LONGEST_LINE = 300
SEARCH_SECONDS = 30
IGNORED = "What .gitignore names is skipped, unless you give it as the path."
MORE = "[There are more matches. Narrow the pattern, the path or the glob.]"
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
        scope = Scope(workspace, warn, *start_of(pattern, path))
        found = [file async for file in scope.files()]
        names = _fitting([workspace.show(Path(file)) for file in found[:MOST_FILES]], agent.output_limit)
        if more := len(found) - len(names):
            names.append(f"[{more} more. Narrow the pattern or the path.]")
        return scope.remark + ("\n".join(names) or f"No files match {pattern}{scope.where}. {IGNORED}")

    @agent.tool(effects=lambda path, **_: Effects(read_only=True, reads=(workspace.resolve(path),)))
    async def grep(
        pattern: str,
        path: str = ".",
        glob: str | None = None,
        context: int = 0,
        ignore_case: bool = False,
        output: Literal["lines", "files", "count"] = "lines",
    ) -> str:
        """Search file contents with a regular expression. Gives path:line:text.

        Args:
            glob: only files like this, such as *.py
            context: lines around each match
        """
        from pith.plugins.find import searching

        regex, remark = searching.compile_or_quote(pattern, ignore_case)
        scope = Scope(workspace, warn, workspace.resolve(path), glob)
        rows: list[str] = []
        matches, previous = 0, None
        try:
            async with asyncio.timeout(SEARCH_SECONDS):
                search = await searching.Search.prepare(regex, scope)
                if output != "lines":
                    rows = await _by_file(agent, search.counts(exact=output == "count"), output == "count")
                else:
                    async with aclosing(search.hits(min(max(context, 0), 20))) as hits:
                        async for hit in hits:
                            if (matches := matches + hit.matched) > MOST_MATCHES:
                                rows.append(MORE)
                                break
                            if context > 0 and previous and previous != (hit.path, hit.number - 1):
                                rows.append("--")
                            previous, mark = (hit.path, hit.number), ":" if hit.matched else "-"
                            line = _clip(agent.filter(hit.line), pattern)
                            rows.append(f"{workspace.show(Path(hit.path))}{mark}{hit.number}{mark}{line}")
        except TimeoutError:
            remark += f"[Stopped after {SEARCH_SECONDS} s. Simplify the pattern, or narrow the path.]\n"
        if len(shown := _fitting(rows, agent.output_limit - len(scope.remark))) < len(rows):
            shown.append(MORE)
        if not shown:
            nothing = f"No files match {glob}" if glob and not await anext(scope.files(), None) else "No matches"
            shown.append(f"{nothing}{scope.where}. {IGNORED}")
        return scope.remark + remark + "\n".join(shown)


async def _by_file(agent: CodingAgent, counts: AsyncGenerator[tuple[str, int], None], counted: bool) -> list[str]:
    """A row for each file. Counts begin with their total, which covers the files that are not shown too."""
    rows, files, total, cut = [], 0, 0, False
    async with aclosing(counts):
        async for file, number in counts:
            if cut := files == (MOST_COUNTED if counted else MOST_FILES):
                break
            files, total = files + 1, total + number
            if files <= MOST_FILES:
                name = agent.workspace.show(Path(file))
                rows.append(f"{name}:{number}" if counted else name)
    if counted and files:
        end = " The count stopped there, and more files match." if cut else ""
        rows.insert(0, f"[{count(total, 'matching line')} in {count(files, 'file')}.{end}]")
    return [*rows, MORE] if cut or files > MOST_FILES else rows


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
