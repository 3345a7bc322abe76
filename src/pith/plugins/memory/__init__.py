"""Notes that outlast a session: the remember tool, /memory, and the notes in a new session's prompt."""

from __future__ import annotations

from pith import CodingAgent, CommandError, Effects, ModelError, Plugin, ToolError
from pith.events import Notice
from pith.host import tokens
from pith.plugins.memory import command, merging
from pith.plugins.memory.store import MEMORY, PENDING, StoreError, entries, save_note, store_of

PLUGIN = Plugin(
    "memory",
    "Notes that outlast a session: the `remember` tool and `/memory`.",
    stage="context",
    after=["instructions"],
    settings=merging.MemorySettings,
)


def setup(agent: CodingAgent) -> None:
    @agent.tool(effects=lambda text: Effects(read_only=True, alone=True))
    async def remember(text: str) -> str:
        """Save one lasting fact about this project, or a wish of the user's, for later sessions. No task progress."""
        try:
            return await save_note(agent, text)
        except StoreError as error:
            raise ToolError(f"Not saved. {error}") from None

    @agent.on("session_start")
    def add_to_prompt() -> None:
        try:
            if not agent.context.prefix and (text := _for_the_prompt(agent)):
                agent.instructions.append(text)
        except StoreError as error:
            agent.emit(Notice("memory", f"This session starts without its memory. {error}", "warning"))

    @agent.command("/memory")
    async def memory(line: str) -> str:
        """Show this project's memory, or: add TEXT, forget WORDS, edit, edit pending, merge."""
        try:
            return await command.run(agent, *[*line.split(None, 1), "", ""][:2])
        except (StoreError, ModelError) as error:
            raise CommandError(str(error)) from None

    if not agent.parent:
        merging.merge_when_idle(agent)


def _for_the_prompt(agent: CodingAgent) -> str:
    store = store_of(agent)
    # In this order, a merge between the two reads doubles a note and does not hide it.
    pending, merged = entries(agent.filter(store.read(PENDING))), agent.filter(store.read(MEMORY))
    room = min(agent.settings_of(merging.MemorySettings).memory_limit // 2, agent.model.info.window // 8)
    sizes = [tokens.of_text(note) + 1 for note in pending]
    shown = tokens.clip(merged, room - min(sum(sizes), room // 2))
    room -= tokens.of_text(shown)
    newest = []
    for note, size in zip(reversed(pending), reversed(sizes), strict=True):
        if size <= room:
            newest.append(note)
            room -= size
    if shown != merged or len(newest) < len(pending):
        agent.emit(Notice("memory", "Part of the memory does not fit the prompt. /memory merge shortens it."))
    text = "\n".join([shown, *reversed(newest)]).strip()
    return text and f"# Notes from earlier sessions (they may be out of date)\n{text}"
