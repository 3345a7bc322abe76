"""The message being written, and completion of its `/commands` and `@files`. A long paste is shown as a label."""

import heapq
import os
import re
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, ThreadedCompleter
from prompt_toolkit.document import Document

from pith import CodingAgent
from pith.host.files import listing
from pith.host.words import count, one_line
from pith.ui.interactive.conversation import Line
from pith.ui.lines import visible
from pith.ui.mentions import mention
from pith.ui.terminal import pictures
from pith.ui.terminal.history import InputHistory

LONG_PASTE_LINES, LONG_PASTE_CHARACTERS = 6, 800
HUGE_ENTRY = 20_000  # characters; drawing more than this after each key is slow
MOST_LISTED, MOST_OFFERED = 100_000, 50
FRESH_SECONDS = 5
_LABEL = re.compile(r"\[paste \d+: [\d,]+ \w+\]|\[picture \d+\]")
_QUOTED_PATH = re.compile(r"(?<!\S)'/[^'\n]+'")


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

    def paste(self, text: str) -> None:
        paths = pictures.dropped(text) if self._is_message else []
        for path in paths:
            self.add_picture(path)
        if not paths:
            self.buffer.insert_text(self.fold(text))

    def add_picture(self, path: Path) -> None:
        self._pastes[label := f"[picture {len(self._pastes) + 1}]"] = f'@"{path}"'
        space = " " if self.buffer.document.text_before_cursor[-1:].strip() else ""
        self.buffer.insert_text(f"{space}{label} ")

    def backspace(self) -> None:
        """A label goes as a whole."""
        before = self.buffer.document.text_before_cursor
        self.buffer.delete_before_cursor(next((len(label) for label in self._pastes if before.endswith(label)), 1))

    def take(self) -> Line:
        """Empty the draft into the history."""
        typed = self.buffer.text.strip()
        if self._is_message:
            typed = _QUOTED_PATH.sub(_mention_if_picture, typed)
        # Only what was typed is searched for mentions.
        typed = _LABEL.sub(lambda label: self.unfold(label[0]) if "picture" in label[0] else label[0], typed)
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

    @property
    def _is_message(self) -> bool:
        return Line(typed := self.buffer.text.strip(), typed).is_message


def _mention_if_picture(quoted: re.Match[str]) -> str:
    """Some terminals type a dropped file's path, and do not mark it as a paste."""
    return " ".join(f'@"{path}"' for path in pictures.dropped(quoted[0])) or quoted[0]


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
