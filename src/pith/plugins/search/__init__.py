"""The search tool. The index is loaded at the first call."""

from pathlib import Path

from pith import CodingAgent, Effects, Plugin

PLUGIN = Plugin("search", "The `search` tool: full-text search of the files and of compacted history.", stage="context")


def setup(agent: CodingAgent) -> None:
    def start_of(path: str | None) -> Path:
        return agent.workspace.resolve(path) if path else agent.workspace.root

    @agent.tool(effects=lambda path, **_: Effects(read_only=True, reads=(start_of(path),)))
    async def search(query: str, path: str | None = None, limit: int = 5) -> str:
        """Find the passages of notes, docs and code that best match some words, and what this session said
        before it was compacted. Use it when you do not know the exact text to grep for.

        Args:
            path: only this folder or file
        """
        from pith.plugins.search.finder import find

        return await find(agent, query, start_of(path), limit)
