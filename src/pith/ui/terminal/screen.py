"""The terminal itself: final rows go above the prompt, in the same write that draws the prompt again."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.text import Text

from pith.ui.terminal.rows import ansi

# A terminal that knows these shows nothing of a frame until it has all of it. Others ignore them.
BEGIN_FRAME, END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
_PASTE_END = "\x1b[201~"


class Screen(Vt100_Output):
    def __init__(self, stream: TextIO) -> None:
        # Without cursor reports: they cost a round trip for each printed line, and end up in the draft when late.
        super().__init__(stream, self._measure, os.environ.get("TERM"), enable_cpr=False)
        self._app: Application[None] | None = None
        self._waiting: list[str] = []
        self._in_frame = False
        self._columns = 0  # at the last frame
        self._drawn: list[int] = []  # how wide its rows were, down to the cursor

    @property
    def width(self) -> int:
        """One short of the edge, where terminals disagree on what the cursor does."""
        return max(self.get_size().columns - 1, 10)

    def attach(self, app: Application[None], prepare: Callable[[], list[int]]) -> None:
        """`prepare` runs before each frame, and gives the widths of its rows down to the cursor."""
        self._app = app
        app.before_render += lambda _: self._begin_frame(app, prepare())
        app.after_render += self._end_frame

    def put(self, rows: list[Text]) -> None:
        self._waiting.append(ansi(rows).replace("\n", "\r\n") + "\r\n")
        if self._app and self._app.is_running:
            self._app.invalidate()
        else:
            self.write_pending()

    def write_pending(self) -> None:
        """Write the rows that wait. No prompt may be on the screen."""
        text, self._waiting = "".join(self._waiting), []
        self.write_raw(text)
        self.flush()

    def flush(self) -> None:
        if not self._in_frame:
            with suppress(OSError):  # the window was closed, and a hang-up signal is on its way
                super().flush()

    def _begin_frame(self, app: Application[None], widths: list[int]) -> None:
        self._in_frame = True
        self.write_raw(BEGIN_FRAME)
        columns = self.get_size().columns
        grown = sum(max(width - 1, 0) // columns for width in self._drawn) if columns < self._columns else 0
        if self._waiting or grown:
            app.renderer.erase()
            if grown and _rewraps():  # a narrower window has made the last frame taller than it was drawn
                self.cursor_up(grown)
                self.erase_down()
            self.write_pending()
        self._columns, self._drawn = columns, widths

    def _end_frame(self, _: Application[None]) -> None:
        self._in_frame = False
        self.write_raw(END_FRAME)
        self.flush()

    def _measure(self) -> Size:
        columns = rows = 0
        with suppress(OSError):
            columns, rows = os.get_terminal_size(self.stdout.fileno())
        return Size(rows or 24, columns or 80)


def _rewraps() -> bool:
    """Nearly all terminals do. In these, the rows above the prompt stay where they are, and must not be erased."""
    term = os.environ.get("TERM", "")
    return "TMUX" in os.environ or not ("XTERM_VERSION" in os.environ or term.startswith(("st-", "linux", "vt")))


class CapturedOutput(io.TextIOBase):
    """Stands in for stdout and stderr, so that a plug-in's print or a warning does not tear the prompt."""

    encoding = "utf-8"

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._rest = ""

    def write(self, text: str) -> int:
        *lines, self._rest = (self._rest + text).split("\n")
        for line in lines:
            self._show(line)
        return len(text)

    def fileno(self) -> int:
        return sys.__stderr__.fileno() if sys.__stderr__ else 2


class PasteParser(Vt100Parser):
    """prompt_toolkit copies and searches the whole paste after each kilobyte, so it is handed a paste in one piece."""

    def reset(self, request: bool = False) -> None:
        super().reset(request)
        self._pieces: list[str] = []

    def feed(self, data: str) -> None:
        if self._in_bracketed_paste:
            # The end mark may be split between reads, even between this piece and the one that began the paste.
            recent = self._paste_buffer[-len(_PASTE_END) :] if len(self._pieces) < len(_PASTE_END) else ""
            self._pieces += [data] if data else []
            if _PASTE_END not in recent + "".join(self._pieces[-len(_PASTE_END) :]):
                return
            data, self._pieces = "".join(self._pieces), []
        super().feed(data)
