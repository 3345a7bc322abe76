"""The outline tool, and the outline that begins a read of a file too big to show."""

from __future__ import annotations

import asyncio
import threading
from pathlib import Path

from msgspec.structs import replace

from pith import Call, CodingAgent, Effects, Plugin, Result, ToolError
from pith.host.code import definitions
from pith.host.files.text import LARGEST_FILE, NotText, read_text
from pith.host.tokens import CHARACTERS_PER_TOKEN
from pith.plugins.outline import maps

LEAST_BUDGET = 100
PLUGIN = Plugin(
    "outline",
    "The `outline` tool, and an outline at the start of a file too long to show.",
    stage="context",
    after=["search"],
)


def setup(agent: CodingAgent) -> None:
    workspace = agent.workspace

    def of_file(path: Path, budget: int) -> str:
        found = definitions.find(str(path), agent.filter(read_text(path, LARGEST_FILE)))
        return maps.of_file(found, budget) if found else ""

    @agent.tool(effects=lambda path, budget: Effects(read_only=True, reads=(workspace.resolve(path),)))
    async def outline(path: str = ".", budget: int = 1500) -> str:
        """List a file's definitions or headings with their lines, or map a folder, its most used definitions first.

        Args:
            budget: most tokens to show
        """
        target, stop = workspace.resolve(path), threading.Event()
        name = workspace.show(target)
        budget = min(max(budget, LEAST_BUDGET), agent.output_limit // CHARACTERS_PER_TOKEN)
        try:
            if target.is_dir():
                return await asyncio.to_thread(maps.of_folder, workspace, target, agent.filter, budget, stop)
            if workspace.hidden(target):
                raise NotText("is not to be read")
            return await asyncio.to_thread(of_file, target, budget) or f"No definitions were found in {name}. Read it."
        except OSError as error:
            raise ToolError(f"Cannot outline {name}: {error.strerror}.") from None
        except NotText as error:
            raise ToolError(f"{name} {error}.") from None
        finally:
            stop.set()

    @agent.on("after_tool")
    async def begin_a_big_read_with_its_outline(result: Result, call: Call) -> Result | None:
        if call.name != "read" or result.status != "ok" or "lines_shown" not in result.details:
            return None
        (first, last), total = result.details["lines_shown"], result.details["lines_total"]
        if first > 1 or last in (total, call.arguments.get("limit")):  # it shows all that was wanted
            return None
        lines = result.text.split("\n")
        rows, appended = lines[:last], lines[last + 1 :]  # between them is read's footer
        try:
            budget = min(agent.output_limit // 3 // CHARACTERS_PER_TOKEN, 1500)
            found = await asyncio.to_thread(of_file, workspace.resolve(call.arguments["path"]), budget)
        except (OSError, NotText):
            return None
        if not found:
            return None
        head = f"[Too long to show at once. Its outline, with lines to give as offset:]\n{found}\n[It begins:]"
        room = agent.output_limit - len("\n".join([head, *appended])) - 100
        if not (rows := [row for row in rows if (room := room - len(row) - 1) >= 0]):
            return None
        footer = f"[Lines 1-{len(rows)} of {total}. To go on, read with offset={len(rows) + 1}.]"
        details = result.details | {"lines_shown": [1, len(rows)]}
        return replace(result, text="\n".join([head, *rows, footer, *appended]), details=details)
