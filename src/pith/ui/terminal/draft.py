"""The message being written. A long paste stands in it as a short label."""

from __future__ import annotations

import re

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import History

from pith.common.words import count
from pith.ui.conversation import Line

LONG_PASTE_LINES, LONG_PASTE_CHARACTERS = 6, 800
_LABEL = re.compile(r"\[paste \d+: [\d,]+ \w+\]")


class Draft:
    def __init__(self, history: History, completer: Completer) -> None:
        self.buffer = Buffer(
            history=history, completer=ThreadedCompleter(completer), complete_while_typing=True, tempfile_suffix=".md"
        )
        self._pastes: dict[str, str] = {}

    def paste(self, text: str) -> None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.rstrip("\n").count("\n") + 1
        if lines >= LONG_PASTE_LINES or len(text) >= LONG_PASTE_CHARACTERS:
            size = count(lines, "line") if lines > 1 else count(len(text), "character")
            label = f"[paste {len(self._pastes) + 1}: {size}]"
            self._pastes[label], text = text, label
        self.buffer.insert_text(text)

    def backspace(self) -> None:
        """A label goes as a whole."""
        before = self.buffer.document.text_before_cursor
        self.buffer.delete_before_cursor(next((len(label) for label in self._pastes if before.endswith(label)), 1))

    def take(self) -> Line:
        """Empty the draft into the history."""
        typed = self.buffer.text.strip()
        text = self._unfold(typed)
        if text and self.buffer.history.get_strings()[-1:] != [text]:
            self.buffer.history.append_string(text)
        self.buffer.reset()
        return Line(typed, text)

    def give_back(self, lines: list[Line]) -> None:
        """Put what was never delivered before whatever has been typed since."""
        if lines:
            self.buffer.document = Document(
                "\n".join(filter(None, [*(line.typed for line in lines), self.buffer.text]))
            )

    def edit_outside(self) -> None:
        self.buffer.document = Document(self._unfold(self.buffer.text))
        self.buffer.open_in_editor()

    def _unfold(self, typed: str) -> str:
        return _LABEL.sub(lambda label: self._pastes.get(label[0], label[0]), typed)
