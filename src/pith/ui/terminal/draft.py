"""The message being written. A long paste stands in it as a short label."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import ThreadedCompleter
from prompt_toolkit.document import Document

from pith import CodingAgent
from pith.host.words import count
from pith.ui.interactive.conversation import Line
from pith.ui.terminal.completer import Completions
from pith.ui.terminal.history import InputHistory

LONG_PASTE_LINES, LONG_PASTE_CHARACTERS = 6, 800
HUGE_ENTRY = 20_000  # characters; drawing more than this after each key is slow
_LABEL = re.compile(r"\[paste \d+: [\d,]+ \w+\]")


class Draft:
    def __init__(self, agent: Callable[[], CodingAgent], warn: Callable[[str], None]) -> None:
        path = agent().workspace.folders.of_project("history", Path.cwd().resolve()).with_suffix(".jsonl")
        self.buffer = Buffer(
            history=InputHistory(path, lambda text: agent().filter(self.unfold(text)), self._fold_if_huge, warn),
            completer=ThreadedCompleter(Completions(agent)),
            complete_while_typing=True,
            tempfile_suffix=".md",
        )
        self._pastes: dict[str, str] = {}

    def fold(self, text: str) -> str:
        """A paste as it stands on the screen."""
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.rstrip("\n").count("\n") + 1
        if lines >= LONG_PASTE_LINES or len(text) >= LONG_PASTE_CHARACTERS:
            size = count(lines, "line") if lines > 1 else count(len(text), "character")
            label = f"[paste {len(self._pastes) + 1}: {size}]"
            self._pastes[label], text = text, label
        return text

    def backspace(self) -> None:
        """A label goes as a whole."""
        before = self.buffer.document.text_before_cursor
        self.buffer.delete_before_cursor(next((len(label) for label in self._pastes if before.endswith(label)), 1))

    def take(self) -> Line:
        """Empty the draft into the history."""
        typed = self.buffer.text.strip()
        text = self.unfold(typed)
        entry = text if len(text) < HUGE_ENTRY else typed
        if entry and self.buffer.history.get_strings()[-1:] != [entry]:
            self.buffer.history.append_string(entry)
        self.buffer.reset()
        return Line(typed, text)

    def restore(self, lines: list[Line]) -> None:
        """Put what was never delivered before whatever has been typed since."""
        if lines:
            texts = [*(line.typed for line in lines), self.buffer.text]
            self.buffer.document = Document("\n".join(filter(None, texts)))

    def edit_outside(self) -> None:
        self.buffer.document = Document(self.unfold(self.buffer.text))
        self.buffer.open_in_editor()

    def unfold(self, typed: str) -> str:
        return _LABEL.sub(lambda label: self._pastes.get(label[0], label[0]), typed)

    def _fold_if_huge(self, entry: str) -> str:
        return entry if len(entry) < HUGE_ENTRY else self.fold(entry)
