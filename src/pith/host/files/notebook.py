"""A Jupyter notebook as text that can be read and edited, and the way back to its JSON.

Each cell begins with a line such as `# %% [code] cell 3`, and a code cell ends with a part of its saved output.
Only cells are taken from the text. Outputs, metadata and all other bytes come from the file.
"""

import json
import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from pith.host.control_codes import plain
from pith.host.files import json_spans, lines, structured
from pith.host.files.json_spans import Span
from pith.host.files.text import Text
from pith.host.words import one_line

OUTPUT = "#out>"
OUTPUT_LINES, OUTPUT_WIDTH = 20, 200  # shown of a cell
HOW_TO_WRITE = "Begin each cell with a line `# %% [code]` or `# %% [markdown]`."
EMPTY = json.dumps({"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1) + "\n"
_KINDS = ("code", "markdown", "raw")
_MARKER = re.compile(r"# %%(?: +\[(\w+)\])?(?: +cell (\d{1,9}))? *")
_RESERVED = rf"\\*(?:# %%(?: |$)|{OUTPUT})"  # a line of source that begins so is shown with one more backslash


class InvalidNotebook(ValueError):
    """The message says what is wrong, as a clause."""


class Cell(NamedTuple):
    kind: str
    source: str  # with \n for \r\n, and no newline at its end
    number: int = 0  # from 1, if its first line gives one


class _StoredCell(msgspec.Struct):
    cell_type: Annotated[str, msgspec.Meta(pattern=r"^[a-z_]+\Z")]  # a later version may add kinds
    source: str | list[str]
    outputs: list[dict[str, Any]] | None = None


class _Stored(msgspec.Struct):
    cells: list[_StoredCell]
    nbformat_minor: int = 0


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def is_json(content: str) -> bool:
    """As against cells."""
    return content.lstrip("\ufeff \t\r\n").startswith("{")


def parses(content: str) -> bool:
    with suppress(InvalidNotebook):
        return _parse(content) is not None
    return False


def validated(content: str) -> str:
    """A whole notebook's JSON, with an id for each cell that needs one."""
    from nbformat import validator

    found = _parse(content := content.removeprefix("\ufeff"))
    _stored(found)
    try:
        with warnings.catch_warnings(action="ignore"):
            changes, found = validator.normalize(found)  # type: ignore[no-untyped-call,unused-ignore]
            error = next(validator.iter_validate(found), None)  # type: ignore[no-untyped-call,unused-ignore]
    except (TypeError, ImportError, RecursionError):
        raise InvalidNotebook("its nbformat, nbformat_minor or a cell's id is not valid") from None
    if error:
        place = "/".join(map(str, error.absolute_path)) or "its top level"
        raise InvalidNotebook(f"{one_line(error.message, 200)}, at {place}")
    return json.dumps(found, indent=1, ensure_ascii=False) + "\n" if changes else content


class Notebook:
    """Stands in for a file's `Text`. `mask` sees an output before it is cut."""

    def __init__(self, file: Text, mask: Callable[[str], str] = str) -> None:
        self._file, self._mask = file, mask
        self._json = file.content if file.content.strip() else EMPTY  # editors create a new one as an empty file
        self._stored = _stored(_parse(self._json))
        self._cells = [
            Cell(cell.cell_type, "".join(cell.source).replace("\r\n", "\n").rstrip("\n"), number)
            for number, cell in enumerate(self._stored.cells, 1)
        ]
        self.encoding, self.mark = file.encoding, file.mark
        self.content = "".join(map(self._show, self._cells, self._stored.cells))

    def encode(self, content: str) -> bytes:
        """The file, with the cells that `content` has."""
        cells, layout = _read_cells(content), json_spans.Layout(self._json)
        array = json_spans.value_at(self._json).member("cells")
        spans, raws = list(array.items()), []
        for cell, old in zip(cells, _originals(cells, self._cells), strict=True):
            if old and old.kind == cell.kind:
                span = spans[old.number - 1]
                raws.append(span.raw if old.source == cell.source else _with_source(span, cell.source, layout))
            else:
                raws.append(layout.dump(self._new_cell(cell, spans[old.number - 1].value if old else {}), 2))
        return self._file.encode(self._json[: array.start] + layout.array(array, raws, 1) + self._json[array.end :])

    def _new_cell(self, cell: Cell, old: dict[str, Any]) -> dict[str, Any]:
        """`old` is the cell that it was, if only its kind changes."""
        if cell.kind not in _KINDS:
            raise InvalidNotebook(f"a cell's kind is code, markdown or raw, not {cell.kind}")
        new = {"cell_type": cell.kind, "metadata": old.get("metadata", {}), "source": _split(cell.source)}
        if self._stored.nbformat_minor >= 5:  # earlier versions forbid an id
            new["id"] = old.get("id") or os.urandom(4).hex()
        if cell.kind == "code":
            new |= {"execution_count": None, "outputs": []}
        elif "attachments" in old:
            new["attachments"] = old["attachments"]
        return dict(sorted(new.items()))

    def _show(self, cell: Cell, stored: _StoredCell) -> str:
        rows = [f"# %% [{cell.kind}] cell {cell.number}"]
        rows += [re.sub(f"(?m)^(?={_RESERVED})", r"\\", cell.source)] if cell.source else []
        output = lines.split(self._mask(plain("".join(map(_output_text, stored.outputs or [])))))
        if (left_out := len(output) - OUTPUT_LINES) > 0:
            output[OUTPUT_LINES // 2 : -OUTPUT_LINES // 2] = [f"[... {left_out} more]"]
        rows += [f"{OUTPUT} {row[:OUTPUT_WIDTH]}{' [...]' if row[OUTPUT_WIDTH:] else ''}".rstrip() for row in output]
        return "\n".join(rows) + "\n"


def _parse(content: str) -> Any:
    try:
        return structured.from_json(content)
    except ValueError as error:
        conflict = re.search(r"(?m)^<{7} ", content)
        raise InvalidNotebook("it has a merge conflict" if conflict else f"its JSON is broken: {error}") from None


def _stored(found: Any) -> _Stored:
    if isinstance(found, dict) and found.get("nbformat", 4) != 4:
        raise InvalidNotebook(f"its nbformat is {found['nbformat']!r:.20}, and not 4")
    try:
        return msgspec.convert(found, _Stored)
    except msgspec.ValidationError as error:
        raise InvalidNotebook(str(error)) from None


def _output_text(output: dict[str, Any]) -> str:
    def joined(value: Any, between: str = "") -> str:
        return between.join(map(str, value)) if isinstance(value, list) else str(value)

    if "ename" in output:
        text = joined(output.get("traceback") or f"{output['ename']}: {output.get('evalue', '')}", "\n")
    elif isinstance(data := output.get("data"), dict):
        unseen = [f"[{kind}]" for kind in data if kind.startswith("image/") or "text/plain" not in data]
        text = " ".join([*unseen, joined(data.get("text/plain", ""))])
    else:
        text = joined(output.get("text", ""))
    return text.removesuffix("\n") + "\n"


def _read_cells(content: str) -> list[Cell]:
    found: list[tuple[re.Match[str], list[str]]] = []
    for row in content.replace("\r\n", "\n").split("\n"):
        if marker := _MARKER.fullmatch(row):
            found.append((marker, []))
        elif row.startswith("# %% ") or (not found and row.strip() and not row.startswith(OUTPUT)):
            raise InvalidNotebook(f"the line `{one_line(row, 60)}` begins no cell. {HOW_TO_WRITE[:-1]}")
        elif found and not row.startswith(OUTPUT):
            found[-1][1].append(re.sub(rf"^\\(?={_RESERVED})", "", row))
    return [Cell(marker[1] or "code", "\n".join(rows).rstrip("\n"), int(marker[2] or 0)) for marker, rows in found]


def _originals(new: list[Cell], old: list[Cell]) -> list[Cell | None]:
    """The cell that each one was: the one with its source, or else its number, or else a similar source."""
    free, found = {cell.number: cell for cell in old}, list[Cell | None]([None] * len(new))

    def unchanged(cell: Cell) -> int:
        return cell.number if free.get(cell.number) == cell else 0

    def moved(cell: Cell) -> int:
        return next((other.number for other in free.values() if other[:2] == cell[:2]), 0)

    def similar(cell: Cell) -> int:
        starts = {other.source[:500]: other.number for other in free.values() if other.kind == cell.kind}
        return next((starts[start] for start in get_close_matches(cell.source[:500], starts, 1)), 0)

    for choose in (unchanged, moved, lambda cell: cell.number, similar):
        for at, cell in enumerate(new):
            found[at] = found[at] or free.pop(choose(cell), None)
    return found


def _with_source(cell: Span, source: str, layout: json_spans.Layout) -> str:
    """Lines that stay are written as they were."""
    old = cell.member("source")
    before = "".join(old.value)
    if "\r\n" in before:
        source = source.replace("\n", "\r\n")
    source += before[len(before.rstrip("\r\n")) :]
    if isinstance(old.value, str):
        return cell.with_part(old, layout.dump(source, 3))
    kept = {item.value: item.raw for item in old.items()}
    return cell.with_part(old, layout.array(old, [kept.get(row) or layout.dump(row, 4) for row in _split(source)], 3))


def _split(source: str) -> list[str]:
    return re.findall(r".*\n|.+", source)
