"""The search tool. Its machinery is loaded at the first call."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pith import CodingAgent, Effects, Plugin

if TYPE_CHECKING:
    from pith.plugins.search.finder import Finder


PLUGIN = Plugin("search", "The `search` tool: full-text search of the files and of compacted history.", stage="context")


def setup(agent: CodingAgent) -> None:
    finder: Finder | None = None

    def start_of(path: str | None) -> Path:
        return agent.workspace.resolve(path) if path else agent.workspace.root

    @agent.tool(effects=lambda path, **_: Effects(read_only=True, reads=(start_of(path),)))
    async def search(query: str, path: str | None = None, limit: int = 5) -> str:
        """Find the passages of notes, docs and code that best match some words, and what this session said
        before it was compacted. Use it when you do not know the exact text to grep for.

        Args:
            path: only this folder or file
        """
        nonlocal finder
        from pith.plugins.search.finder import Finder

        finder = finder or Finder(agent)
        return await finder.find(query, start_of(path), limit)

    @agent.on("session_end")
    def close() -> None:
        if finder:
            finder.close()
