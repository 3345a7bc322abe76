import asyncio
import os
import shlex
import tempfile
from pathlib import Path

from pith import CodingAgent, CommandError, Effects, ModelError, Plugin, ToolError
from pith.events import Notice
from pith.host import tokens
from pith.host.files.text import read_text
from pith.plugins.memory import merging
from pith.plugins.memory.store import ARCHIVE, MEMORY, PENDING, MemoryStore, StoreError, entries, save_note, store_of

USAGE = "/memory add TEXT | forget WORDS | edit | edit pending | merge"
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
        """Save one lasting fact about this project, or a user's preference, for later sessions. No task progress."""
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
            return await _run_command(agent, *[*line.split(None, 1), "", ""][:2])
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


async def _run_command(agent: CodingAgent, verb: str, words: str) -> str:
    store = store_of(agent)
    match verb, words:
        case "", _:
            files = [f"{store.folder / name}\n{store.read(name) or '(empty)'}" for name in (MEMORY, PENDING)]
            return "\n\n".join([*files, USAGE])
        case "add", _:
            saved = await save_note(agent, words)
            agent.note(f"The user added this to the project's memory: {words}")
            return saved
        case "forget", _ if words:
            return _forget(store, words)
        case "edit", "" | "pending":
            return await _edit(agent, store, PENDING if words else MEMORY)
        case "merge", "":
            return await merging.merge(agent)
    raise CommandError(f"Use /memory, or {USAGE}")


def _forget(store: MemoryStore, words: str) -> str:
    """What it removes is shown, so that a mistake can be corrected."""
    gone: list[str] = []
    with store.locked():
        for name in (MEMORY, PENDING, ARCHIVE):
            notes = entries(store.read(name))
            if matching := [note for note in notes if words.casefold() in note.casefold()]:
                store.write(name, "\n".join(note for note in notes if note not in matching))
                gone += matching
    if not gone:
        raise CommandError(f"No note holds {words!r}. /memory shows them.")
    return "\n".join(["Forgotten, for new sessions:", *dict.fromkeys(gone)])


async def _edit(agent: CodingAgent, store: MemoryStore, name: str) -> str:
    """The editor gets a copy, so that notes which other sessions add meanwhile are not overwritten."""
    if not (agent.can_ask and os.isatty(0) and os.isatty(1)):
        raise CommandError(f"There is no terminal for an editor. Open {store.folder / name} yourself.")
    from prompt_toolkit.application import in_terminal

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    before = store.read(name)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, name)
        copy.write_text(before and f"{before}\n", encoding="utf-8")
        async with in_terminal():
            process = await asyncio.create_subprocess_shell(f"{editor} {shlex.quote(str(copy))}")
            if await process.wait():
                raise CommandError(f"The editor ({editor}) failed, so nothing was changed. Set EDITOR to choose one.")
        edited = agent.filter(read_text(copy)).strip()
    if edited == before:
        return "Nothing was changed."
    with store.locked():
        arrived = [note for note in entries(store.read(name)) if note not in entries(before)]
        store.write(name, "\n".join([edited, *arrived]))
    return f"Saved {name}. New sessions start with it."
