"""Output of any length, in bounded memory: the model gets its head and tail, and a file has more."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pith.core.filter import Filter
from pith.core.tools import ToolError
from pith.host.control_codes import ESCAPES, plain
from pith.host.files import atomic
from pith.host.folders import private_folder

LARGEST_SAVED = 4_000_000  # characters
KEPT_DAYS = 14


class Capture:
    """Collects a command's output, filtered before any of it is shown, cut or stored."""

    def __init__(self, text_filter: Filter, folder: Path, limit: int, show: Callable[[str], None]) -> None:
        self._filter, self._folder, self._limit, self._show = text_filter, folder, limit, show
        self._kept: list[str] = []
        self._size = 0
        self._unfiltered = ""

    def add(self, text: str) -> None:
        self._size += len(text)
        # Colours go first: `grep --color` puts them in the middle of a secret.
        self._unfiltered = ESCAPES.sub("", self._unfiltered + text)
        if self._size > LARGEST_SAVED:  # from here on, only the end is of use
            self._unfiltered = self._unfiltered[-self._limit - 16_384 :]
            return
        ready, self._unfiltered = self._filter.split(self._unfiltered)
        if ready:
            self._kept.append(ready)
            self._show(ready)

    def hand_over(self) -> str:
        """In place of `finish`, for a reader that takes over. It must filter this together with what follows."""
        if self._size > LARGEST_SAVED:
            return self._unfiltered.partition("\n")[2]  # it may begin inside a secret
        return "".join(self._kept) + self._unfiltered

    def finish(self) -> str:
        rest = self._filter(self._unfiltered)
        if self._size > LARGEST_SAVED:
            rest = f"\n[output past {LARGEST_SAVED:,} characters was dropped, but for its end]\n{rest[-self._limit :]}"
        if rest:
            self._show(rest)
        # Filtered once more: cleaning may join the halves of a secret, and the command may have made one since.
        text = self._filter(plain("".join(self._kept) + rest))
        return shorten(text.strip("\n"), self._limit, self._folder)


def shorten(text: str, limit: int, folder: Path) -> str:
    """At most about `limit` characters of filtered text, and where to find the rest."""
    if len(text) <= limit:
        return text
    try:
        where = f"read or grep {_save(text, folder)}"
    except OSError as error:
        where = f"they could not be saved: {error.strerror}"
    room = max(limit - len(where) - 60, 100)
    head, tail = text[: room * 2 // 5], text[-room * 3 // 5 :]
    head = head[: head.rfind("\n")] if "\n" in head[-200:] else head
    tail = tail[tail.find("\n") + 1 :] if "\n" in tail[:200] else tail
    first = head.count("\n") + 2
    last = text.count("\n") - tail.count("\n")
    gap = f"lines {first}-{last}" if last >= first else f"{len(text) - len(head) - len(tail):,} characters"
    return f"{head}\n[... {gap} left out; {where} ...]\n{tail}"


def first_match(pattern: str, text: str) -> str | None:
    """The line that holds `pattern`, as plain text or as a regular expression, in any case."""
    import regex  # unlike `re`, it can be stopped

    for expression in (regex.escape(pattern), pattern):
        try:
            found = regex.search(expression, text, regex.IGNORECASE | regex.MULTILINE, timeout=0.5)
        except regex.error:
            continue
        except TimeoutError:
            raise ToolError("That pattern takes too long to match. Give a few plain words.") from None
        if found:
            start = text.rfind("\n", 0, found.start()) + 1
            return text[start:].partition("\n")[0][:200]
    return None


def _save(text: str, folder: Path) -> Path:
    for old in private_folder(folder).iterdir():
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                old.unlink()
    path = folder / f"{os.urandom(4).hex()}.txt"
    atomic.write(path, text[: 2 * LARGEST_SAVED].encode(errors="replace"), 0o600, sync=False)
    return path
