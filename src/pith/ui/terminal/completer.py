"""Completion of `/commands` and `@files`."""

from __future__ import annotations

import heapq
import os
import re
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from pith import CodingAgent
from pith.host.files import listing
from pith.host.words import one_line
from pith.ui.lines import visible
from pith.ui.mentions import mention

MOST_LISTED, MOST_OFFERED = 100_000, 50
FRESH_SECONDS = 5


class Completions(Completer):
    """Runs in a thread, since a large tree takes a while to list."""

    def __init__(self, agent: Callable[[], CodingAgent]) -> None:
        self._agent = agent
        self._listed: tuple[Path, float, list[str]] | None = None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before, agent = document.text_before_cursor, self._agent()
        if re.fullmatch(r"/[^\s/]*", before):
            for name, command in sorted(agent.commands.items()):
                if name.startswith(before):
                    yield Completion(name, -len(before), visible(name), visible(one_line(command.help, 100)))
        elif typed := re.search(r"(?<![^\s(])@(\S*)$", before[-500:]):
            paths = self._outside(typed[1]) if typed[1].startswith(("/", "~", "../")) else self._inside(typed[1])
            shown = (path for path in paths if not agent.workspace.hidden(agent.workspace.resolve(path)))
            for path in islice(shown, MOST_OFFERED):
                yield Completion(mention(path), -len(typed[0]), visible(path))

    def _inside(self, typed: str) -> list[str]:
        """The best first: by the start of a name or path, then by any part, then by letters in order."""
        wanted = typed.lower().removeprefix("./")
        scattered = re.compile("".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in wanted))
        ranked = []
        for path in self._files():
            low = path.lower()
            if scattered.match(low):
                begins = low.startswith(wanted) or low.rpartition("/")[2].startswith(wanted)
                ranked.append((not begins, wanted not in low, path.startswith("."), path.count("/"), len(path), path))
        return [entry[-1] for entry in heapq.nsmallest(4 * MOST_OFFERED, ranked)]

    def _outside(self, typed: str) -> list[str]:
        folder, slash, start = typed.rpartition("/")
        try:
            entries = list(os.scandir(self._agent().workspace.resolve(folder + slash))) if slash else []
        except OSError:
            return []
        return sorted(f"{folder}/{e.name}{'/' if e.is_dir() else ''}" for e in entries if e.name.startswith(start))

    def _files(self) -> list[str]:
        folder = self._agent().workspace.shell.cwd
        if not self._listed or self._listed[0] != folder or time.monotonic() - self._listed[1] > FRESH_SECONDS:
            skip = len(str(folder).rstrip("/")) + 1
            paths = [path[skip:] for path in islice(listing.files(folder), MOST_LISTED)]
            self._listed = folder, time.monotonic(), [path for path in paths if path.isprintable()]
        return self._listed[2]
