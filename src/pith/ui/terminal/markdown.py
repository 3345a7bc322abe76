"""Markdown as it streams. A line is drawn once, when it ends, so the cost is linear in the reply's length."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from rich.text import Text

from pith.ui.terminal.rows import ACCENT, CONSOLE, chop, literal, wrap

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

    from pith.ui.terminal.highlight import Highlighter

LONGEST_PARSED = 4000  # characters in a line; a longer one is shown as it is
LONGEST_TABLE = 100  # rows; a longer one is drawn in parts
_FENCE = re.compile(r"( *)(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,}) *([\w+#-]*)")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_ITEM = re.compile(r"( *)([-*+]|\d{1,9}[.)]) +(.*)")
_QUOTE = re.compile(r" {0,3}> ?(.*)")
_UNDER_HEADER = re.compile(r"[ |:]*-[ |:-]*")
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}


class MarkdownStream:
    def __init__(self) -> None:
        self._unfinished: list[str] = []  # pieces of the line that has not ended yet
        self._table: list[str] = []
        self._fence = ""
        self._code: Highlighter | None = None

    def feed(self, text: str, width: int) -> list[Text]:
        """The rows that are now final."""
        *ended, rest = text.split("\n")
        rows = []
        for piece in ended:
            line, self._unfinished = "".join(self._unfinished) + piece, []
            rows += self._take(literal(line.removesuffix("\r")).plain, width)
        self._unfinished += [rest] if rest else []
        return rows

    def finish(self, width: int) -> list[Text]:
        return self.feed("\n" if self._unfinished else "", width) + self._end_table(width)

    def preview(self, width: int) -> list[Text]:
        """The rows that may still change."""
        line = literal("".join(self._unfinished[-LONGEST_PARSED:])[-LONGEST_PARSED:].removesuffix("\r")).plain
        if self._code:
            coloured = self._code.colour(line, whole=False)
            return wrap(coloured, width) if line.strip(" `~") else []
        if self._table or line.lstrip().startswith("|"):
            return [chop(row, "dim", width)[0] for row in filter(None, (*self._table[-20:], line))]
        return _prose(line, width) if line.strip(" `~#") and not _FENCE.match(line) else []

    def _take(self, line: str, width: int) -> list[Text]:
        if self._code:
            mark = line.strip()
            if mark.startswith(self._fence) and not mark.strip(self._fence[0]):
                self._code = None
                return [Text(line, "dim")]
            return [self._code.colour(line)]  # left for the terminal to wrap, so that it is copied as one line
        if line.lstrip().startswith("|"):
            self._table.append(line)
            if len(self._table) < LONGEST_TABLE:
                return []
            header, rows = self._table[:2], self._end_table(width)
            self._table = header if _is_table(header) else []
            return rows
        rows = self._end_table(width)
        if fence := _FENCE.match(line):
            from pith.ui.terminal.highlight import Highlighter

            self._fence, self._code = fence[2], Highlighter(fence[3].lower())
            return [*rows, Text(line, "dim")]
        return rows + _prose(line, width)

    def _end_table(self, width: int) -> list[Text]:
        lines, self._table = self._table, []
        return _table(lines, width) if _is_table(lines) else [row for line in lines for row in _prose(line, width)]


def _prose(line: str, width: int) -> list[Text]:
    if heading := _HEADING.fullmatch(line):
        return wrap(inline(heading[2], f"bold {ACCENT}" if len(heading[1]) <= 2 else "bold"), width)
    if _RULE.fullmatch(line):
        return [Text("─" * min(width, 40), "dim")]
    if item := _ITEM.fullmatch(line):
        marker = item[2] if item[2][0].isdigit() else "•"
        return wrap(inline(item[3]), width, Text(f"{item[1][: width // 2]}{marker} ", ACCENT))
    if quote := _QUOTE.fullmatch(line):
        bar = Text("│ ", "dim")
        return wrap(inline(quote[1], "italic"), width, bar, bar)
    words = line.lstrip(" ")
    indent = " " * min(len(line) - len(words), width // 2)
    # Deeply indented lines are mostly code, in which * and \ mean themselves.
    return wrap(Text(words) if len(indent) >= 4 and "`" not in words else inline(words), width, indent)


def inline(source: str, style: str = "") -> Text:
    """Emphasis, code and links. HTML stays as written, and a link's address is always shown."""
    if len(source) > LONGEST_PARSED or not re.search(r"[*_`~\[]", source):
        return Text(source, style)
    text = Text(style=style)
    styles: list[str] = []
    addresses: list[str] = []
    for token in _parser().parseInline(source)[0].children or ():
        kind = token.type.removesuffix("_open").removesuffix("_close")
        if token.markup == "__":  # far more often __init__ than emphasis
            text.append("__", " ".join(styles))
        elif token.nesting > 0:
            styles.append(_EMPHASIS[kind])
            addresses += [str(token.attrs["href"])] if kind == "link" else []
        elif token.nesting < 0:
            styles.pop()
            if kind == "link" and not text.plain.endswith(address := addresses.pop()):
                text.append_text(literal(f" ({address})", "dim"))
        else:
            text.append(token.content, " ".join([*styles, ACCENT] if kind == "code_inline" else styles))
    return text


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # Not entities, since &#27; would come out as a control code.
    return MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough", "link", "escape"])


def _is_table(lines: list[str]) -> bool:
    return len(lines) > 1 and bool(_UNDER_HEADER.fullmatch(lines[1]))


def _table(lines: list[str], width: int) -> list[Text]:
    from rich import box
    from rich.table import Table

    header, marks, *body = (
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))]
        for line in lines
    )
    if 8 * max(map(len, (header, *body))) > width:  # columns so narrow would lose their text
        return [row for line in lines for row in _prose(line, width)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    for at in range(max(map(len, (header, *body)))):
        to_the_right = at < len(marks) and marks[at].endswith(":") and not marks[at].startswith(":")
        title = inline(header[at] if at < len(header) else "")
        table.add_column(title, justify="right" if to_the_right else "left", overflow="fold")
    for cells in body:
        table.add_row(*(inline(cell.replace("\\|", "|")) for cell in cells))
    drawn = CONSOLE.render_lines(table, CONSOLE.options.update_width(width), pad=False)
    return [Text.assemble(*((piece.text, piece.style or "") for piece in line)) for line in drawn]
