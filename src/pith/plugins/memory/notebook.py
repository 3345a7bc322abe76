"""A project's memory on disk: Markdown files that people may edit, changed under a lock.

A note is always written to its new place before it leaves the old, so a crash can at worst double it.
"""

from __future__ import annotations

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pith.host.files import atomic
from pith.host.files.text import LARGEST_FILE, NotText, read_text
from pith.host.folders import private_folder

VERSION = 1
MEMORY = "MEMORY.md"
PENDING = "PENDING_MEMORY.md"
ARCHIVE = "MEMORY_ARCHIVE.md"
_HEADER = re.compile(r"<!-- pith memory, format (\d+) -->\n?")


class NotebookError(Exception):
    """The memory cannot be read or saved. The message is for the user."""


class Notebook:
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
            raise NotebookError(f"Cannot read {path}: {error.strerror}.") from None
        except NotText as error:
            raise NotebookError(f"{path} {error}. Mend it, or move it away.") from None
        if (header := _HEADER.search(text)) and int(header[1]) > VERSION:
            raise NotebookError(f"{path} is in format {header[1]}; upgrade pith to use it.")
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
            raise NotebookError(f"Cannot save the memory in {self.folder}: {error.strerror}.") from None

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
