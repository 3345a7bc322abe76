"""A project's memory on disk: Markdown files that people may edit, changed under a lock.

A note is always written to its new place before it leaves the old, so a crash can at worst double it.
"""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pith import CodingAgent, Refusal
from pith.events import Notice
from pith.host.files import atomic
from pith.host.files.text import LARGEST_FILE, NotText, read_text
from pith.host.folders import private_folder
from pith.host.git import repository

VERSION = 1
LONGEST_NOTE = 1000
MEMORY = "MEMORY.md"
PENDING = "PENDING_MEMORY.md"
ARCHIVE = "MEMORY_ARCHIVE.md"
_HEADER = re.compile(r"<!-- pith memory, format (\d+) -->\n?")


class StoreError(Exception):
    """The memory cannot be read or saved. The message is for the user."""


class MemoryStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, name: str) -> str:
        """A file without its header. One that a person made needs none."""
        path = self.folder / name
        try:
            text = read_text(path, LARGEST_FILE)
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
        except NotText as error:
            raise StoreError(f"{path} {error}. Fix it, or move it away.") from None
        if (header := _HEADER.search(text)) and int(header[1]) > VERSION:
            raise StoreError(f"{path} is in format {header[1]}; upgrade pith to use it.")
        return _HEADER.sub("", text).strip()

    def write(self, name: str, text: str) -> None:
        """Only under the lock."""
        content = f"<!-- pith memory, format {VERSION} -->\n{_HEADER.sub('', text).strip()}".rstrip() + "\n"
        atomic.write(self.folder / name, content.encode(), 0o600)

    def append(self, name: str, text: str) -> None:
        """Only under the lock."""
        self.write(name, f"{self.read(name)}\n{text}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held for a few writes only, and never while a model or a person thinks."""
        try:
            with open(private_folder(self.folder) / ".lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise StoreError(f"Cannot save the memory in {self.folder}: {error.strerror}.") from None

    def add(self, note: str) -> bool:
        """False if the note is there already."""
        entry = "- " + re.sub(r"\s*\n\s*", "\n  ", note.strip().removeprefix("- "))
        with self.locked():
            if entry in entries(self.read(PENDING)) + entries(self.read(MEMORY)):
                return False
            self.append(PENDING, entry)
        return True


def entries(text: str) -> list[str]:
    """Each line that begins at the margin, with the indented lines under it."""
    return [entry.rstrip() for entry in re.split(r"\n(?=\S)", text) if entry.strip()]


def store_of(agent: CodingAgent) -> MemoryStore:
    workspace = agent.top.workspace
    return MemoryStore(workspace.folders.of_project("memory", repository.main_checkout(workspace.origin)))


async def save_note(agent: CodingAgent, text: str) -> str:
    """Every pending note is added here, so that it passes the text filter and the before_memory hooks."""
    if not 0 < len(text.strip()) <= LONGEST_NOTE:
        raise StoreError(f"A note is one fact, of 1 to {LONGEST_NOTE} characters.")
    checker: CodingAgent | None = agent
    while checker:  # a sub-agent has no more rights than its parent
        verdict = await checker.run_hooks("before_memory", agent.filter(text.strip()))
        if isinstance(verdict, Refusal):
            raise StoreError(verdict.reason)
        text, checker = agent.filter(verdict), checker.parent
    if not text.strip():
        raise StoreError("A hook left nothing of the note.")
    if not store_of(agent).add(text):
        return "That is in the memory already."
    agent.emit(Notice("memory", f"Remembered: {text}"))
    return "Saved for later sessions."


async def save_if_new(agent: CodingAgent, text: str) -> None:
    """For a summary's notes. A failure is only a warning, since it must not end the turn."""
    try:
        store = store_of(agent)
        known = entries(store.read(PENDING)) + entries(store.read(MEMORY))
        if all(missing_from([text], note) for note in known):  # each summary words the same fact anew
            await save_note(agent, text)
    except StoreError as error:
        agent.emit(Notice("memory", f"A note was not saved. {error}", "warning"))


def missing_from(notes: list[str], memory: str) -> list[str]:
    """A note counts as kept if most of its words are, and all of those that look like names or numbers."""
    known = _words(memory)
    missing = []
    for note in notes:
        words = _words(note)
        exact = {word for word in words if re.search(r"[\d_]", word)}
        if not exact <= known or len(words & known) < 0.6 * len(words):
            missing.append(note)
    return missing


def _words(text: str) -> set[str]:
    """Stems, roughly. In scripts without spaces, characters."""
    words = re.findall(r"[\u3040-\u9fff]|\d+|[^\W\d\u3040-\u9fff]{3,}", text.casefold())
    return {word[:5] if word.isalpha() else word for word in words}
