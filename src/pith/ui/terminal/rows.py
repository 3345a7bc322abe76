"""Rows of styled text. Only the terminal's own eight colours are used, so they suit its background."""

import os
import re
from collections.abc import Iterable

from rich.cells import cell_len, chop_cells
from rich.color import ColorSystem
from rich.console import Console
from rich.text import Text

from pith.ui.lines import visible

ACCENT = "cyan"
CONSOLE = Console(markup=False, emoji=False, highlight=False, force_terminal=True, color_system="standard")


def literal(text: str, style: str = "") -> Text:
    """The one way in for text from a model, a file or a command. None of it is markup, or acts on the terminal."""
    return Text(visible(text).expandtabs(4), style)


def wrap(text: Text, width: int, first: Text | str = "", rest: Text | str | None = None) -> list[Text]:
    """Break between words. `first` leads the first row, and `rest` (by default, as many spaces) the others."""
    lead = cell_len(str(first))
    room = max(width - lead, 8)
    fits = "\n" not in text.plain and text.cell_len <= room
    pieces = [text] if fits else list(text.wrap(CONSOLE, room, overflow="fold"))
    later = " " * lead if rest is None else rest
    for piece in pieces:
        piece.rstrip()
    return [Text.assemble(later if at else first, piece) for at, piece in enumerate(pieces)]


def chop(line: str, style: str, width: int, first: Text | str = "", rest: Text | str | None = None) -> list[Text]:
    """Like `wrap`, but every space is kept: for code, and for what the user approves."""
    lead = cell_len(str(first))
    later = " " * lead if rest is None else rest
    room, pieces = max(width - lead, 8), [""]
    for word in re.findall(r"[^ ]+ ?| ", literal(line).plain):
        if cell_len(pieces[-1] + word) <= room:
            pieces[-1] += word
        elif cell_len(word) <= room // 3:
            pieces.append(word)
        else:
            pieces[-1:] = chop_cells(pieces[-1] + word, room)
    return [Text.assemble(later if at else first, (piece, style)) for at, piece in enumerate(pieces)]


def crop(text: Text, width: int) -> Text:
    text = text[: 4 * width]
    text.truncate(width, overflow="ellipsis")
    return text


def columns(line: str, width: int) -> list[Text]:
    """A line of a listing, whose last column wraps under itself."""
    line = literal(line).plain
    lead = re.match(r"\s*\S.{0,20}?  +|\s*", line)
    at = lead.end() if lead and lead.end() < width // 2 else 0
    return wrap(Text(line[at:]), width, line[:at])


def seconds(span: float) -> str:
    return f"{span:.1f}s" if span < 10 else f"{span:.0f}s" if span < 60 else f"{span // 60:.0f}m {int(span % 60)}s"


def ansi(rows: Iterable[Text]) -> str:
    colourless = bool(os.environ.get("NO_COLOR"))
    lines = []
    for row in rows:
        parts = []
        for text, style, _ in Text.assemble(row).render(CONSOLE):
            style = style.without_color if style and colourless else style
            parts.append(style.render(text, color_system=ColorSystem.STANDARD) if style else text)
        lines.append("".join(parts))
    return "\n".join(lines)
