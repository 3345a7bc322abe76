"""/memory: showing, adding, forgetting, editing and merging notes."""

from __future__ import annotations

import asyncio
import os
import shlex
import tempfile
from pathlib import Path

from pith import CodingAgent, CommandError
from pith.host.files.text import read_text
from pith.plugins.memory import merging
from pith.plugins.memory.keeping import keep, notebook_of
from pith.plugins.memory.notebook import ARCHIVE, MEMORY, PENDING, Notebook, entries

USAGE = "/memory add TEXT | forget WORDS | edit | edit pending | merge"


async def obey(agent: CodingAgent, verb: str, words: str) -> str:
    notebook = notebook_of(agent)
    match verb, words:
        case "", _:
            files = [f"{notebook.folder / name}\n{notebook.read(name) or '(empty)'}" for name in (MEMORY, PENDING)]
            return "\n\n".join([*files, USAGE])
        case "add", _:
            saved = await keep(agent, words)
            agent.note(f"The user added this to the project's memory: {words}")
            return saved
        case "forget", _ if words:
            return _forget(notebook, words)
        case "edit", "" | "pending":
            return await _edit(agent, notebook, PENDING if words else MEMORY)
        case "merge", "":
            return await merging.merge(agent, notebook)
    raise CommandError(f"Use /memory, or {USAGE}")


def _forget(notebook: Notebook, words: str) -> str:
    """What it removes is shown, so that a slip can be mended."""
    gone: list[str] = []
    with notebook.locked():
        for name in (MEMORY, PENDING, ARCHIVE):
            notes = entries(notebook.read(name))
            if matching := [note for note in notes if words.casefold() in note.casefold()]:
                notebook.write(name, "\n".join(note for note in notes if note not in matching))
                gone += matching
    if not gone:
        raise CommandError(f"No note holds {words!r}. /memory shows them.")
    return "\n".join(["Forgotten, for new sessions:", *dict.fromkeys(gone)])


async def _edit(agent: CodingAgent, notebook: Notebook, name: str) -> str:
    """The editor gets a copy, so that notes which other sessions add meanwhile are not overwritten."""
    if not (agent.can_ask and os.isatty(0) and os.isatty(1)):
        raise CommandError(f"There is no terminal for an editor. Open {notebook.folder / name} yourself.")
    from prompt_toolkit.application import in_terminal

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    before = notebook.read(name)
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
    with notebook.locked():
        arrived = [note for note in entries(notebook.read(name)) if note not in entries(before)]
        notebook.write(name, "\n".join([edited, *arrived]))
    return f"Saved {name}. New sessions start with it."
