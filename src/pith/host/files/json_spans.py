"""Where the values of a valid JSON text stand, so that one can be replaced and every other byte kept."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class Span(NamedTuple):
    text: str  # the whole document
    start: int
    end: int
    value: Any

    @property
    def raw(self) -> str:
        return self.text[self.start : self.end]

    def items(self) -> Iterator["Span"]:
        """Of an array. Of an object, its keys and values in turn."""
        at = self.start + 1
        while (at := _skip_gap(self.text, at)) < self.end - 1:
            yield (item := value_at(self.text, at))
            at = item.end

    def member(self, key: str) -> "Span":
        parts = list(self.items())
        return {name.value: value for name, value in zip(parts[::2], parts[1::2], strict=True)}[key]

    def with_part(self, part: "Span", raw: str) -> str:
        return self.text[self.start : part.start] + raw + self.text[part.end : self.end]


def value_at(text: str, at: int = 0) -> Span:
    value, end = _DECODER.raw_decode(text, at := _skip_gap(text, at))
    return Span(text, at, end, value)


class Layout:
    """Writes new values the way a document is written. Depth 1 is a member of its top object."""

    def __init__(self, text: str) -> None:
        first_break = re.match(r"\s*\{[ \t]*(\r\n|\r|\n)\s*?([ \t]*)\S", text)
        self._newline: str = first_break[1] if first_break else ""
        self._indent: str | None = first_break[2] if first_break else None
        self._separators = (",", ": ") if first_break else (", ", ": ") if '": ' in text[:100] else (",", ":")
        self._ascii = text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text))

    def dump(self, value: Any, depth: int) -> str:
        raw = json.dumps(value, indent=self._indent, separators=self._separators, ensure_ascii=self._ascii)
        raw = re.sub("[\ud800-\udfff]", lambda half: f"\\u{ord(half[0]):04x}", raw)
        return raw.replace("\n", self._break(depth))

    def array(self, old: Span, raws: Sequence[str], depth: int) -> str:
        """An array of values that are written already, spaced like the one that it replaces."""
        if not raws:
            return "[]" if old.value else old.raw
        opening, closing = f"[{self._break(depth + 1)}", f"{self._break(depth)}]"
        if items := list(old.items()):
            opening, closing = old.text[old.start : items[0].start], old.text[items[-1].end : old.end]
        gaps = {item.raw: old.text[before.end : item.start] for before, item in pairwise(items)}
        usual = next(iter(gaps.values()), self._separators[0] + opening[1:])
        return opening + raws[0] + "".join(gaps.get(raw, usual) + raw for raw in raws[1:]) + closing

    def _break(self, depth: int) -> str:
        return self._newline + (self._indent or "") * depth


def _skip_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at
