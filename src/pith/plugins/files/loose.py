"""Matching by tokens, whatever the white space, and fitting the new text to the place found."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from pith.host.files import lines
from pith.host.files.lines import Change
from pith.plugins.files.tokens import positions, spaced_alike, splits_token

# One character for one, so that positions stay the same.
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " ")
    | dict.fromkeys(map(chr, range(0xDC80, 0xDD00)), "\ufffd")
)
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff\u00ad\ufe0f"))
_FOLDED = _LOOKALIKES | _INVISIBLE | {0x2026: "..."}
_MARK = "[\u0300-\u036f\u3099\u309a]"
_WORD = rf"(?:[^\W\u2e80-\u9fff]|{_MARK}|[\u200b\u2060\u00ad])+"
_TOKEN = re.compile(rf"\n\s*|{_WORD}(?:\.{_WORD})*|[-+*/%<>=!&|]+|\S{_MARK}*")
_QUOTED = re.compile(r""""(?:[^"\\\n]|\\.)*"|(?<!\w)'(?:[^'\\\n]|\\.)*'|`[^`\n]*`""")
_SPACES = re.compile(r"[^\S\n]*")
_LINE_END = re.compile(r"[^\S\n]*(?:\n|#|//|$)")
NEARBY = 200  # characters of a match's line that are looked at; a minified line has no end
CHUNK = 256  # characters between two entries of the index
TOKEN_CONTEXT = 8  # characters that show whether a token goes on past a candidate's edge
MIN_BUDGET = 200_000  # characters that may be compared, however short the file


class TooManyCandidates(Exception):
    """The text nearly matches in so many places that comparing them all would take more than linear time."""


class Token(NamedTuple):
    key: str
    start: int
    end: int


class Matcher:
    """Searches a copy of the text that has no white space, and splits only the candidates into tokens."""

    def __init__(self, text: str, strict_spacing: bool) -> None:
        self.text, self.strict_spacing = text, strict_spacing
        chunks = [_compact(text[at : at + CHUNK]) for at in range(0, len(text), CHUNK)]
        self._compact = "".join(chunks)
        self._offsets = list(accumulate(map(len, chunks), initial=0))
        self._indents = re.findall(r"(?m)^[ \t]*(?=\S)", text[:20_000])
        self._budget = max(MIN_BUDGET, len(text))

    def matches(self, old: str, new: str) -> Iterator[Change]:
        """Each place whose tokens, spacing, strings and nesting are those of `old`."""
        text, stripped = self.text, old.strip()
        wanted = _tokens(stripped, 0, len(stripped))
        keys, gaps = [token.key for token in wanted], _gaps(stripped, wanted)
        for start, end in self._candidates(_compact(old)):
            self._budget -= end - start + 20
            if self._budget < 0:
                raise TooManyCandidates
            found = _tokens(text, start, end)
            if [token.key for token in found] != keys or splits_token(text, found[0].start, found[-1].end):
                continue
            self._budget -= NEARBY + len(new)
            start, end = found[0].start, found[-1].end
            alike = spaced_alike(keys, gaps, _gaps(text, found), self.strict_spacing)
            if alike and _agrees_with_its_line(text, start, end, old):
                if change := _fit(text, start, end, old, new, self._indents):
                    yield change

    def _candidates(self, needle: str) -> Iterator[tuple[int, int]]:
        for at in positions(self._compact, needle) if needle else ():
            yield self._position(at + 1) - 1, self._position(at + len(needle))

    def _position(self, count: int) -> int:
        """The length of the shortest beginning of the text that holds `count` characters besides white space."""
        chunk = bisect_left(self._offsets, count) - 1
        start, rest = chunk * CHUNK, count - self._offsets[chunk]
        return start + bisect_left(range(CHUNK), rest, key=lambda n: len(_compact(self.text[start : start + n])))


def _compact(text: str) -> str:
    plain = text if text.isascii() else unicodedata.normalize("NFD", text.translate(_FOLDED))
    return "".join(plain.split())


def _tokens(text: str, start: int, end: int) -> list[Token]:
    """The tokens that overlap a span."""
    found: list[Token] = []
    base = max(0, start - TOKEN_CONTEXT)
    for match in _TOKEN.finditer(text[base : end + TOKEN_CONTEXT].translate(_LOOKALIKES)):
        first, last = base + match.start(), base + match.end()
        key = "\n" if match[0][0] == "\n" else match[0]
        if not key.isascii():
            key = unicodedata.normalize("NFC", key.translate(_INVISIBLE))
        if key and last > start and first < end:
            found += [Token(".", first, last)] * 3 if key == "\u2026" else [Token(key, first, last)]
    return found


def _gaps(text: str, tokens: list[Token]) -> list[bool]:
    return [bool(text[left.end : right.start].translate(_INVISIBLE)) for left, right in pairwise(tokens)]


def _agrees_with_its_line(text: str, start: int, end: int, old: str) -> bool:
    """What is quoted as a whole line must be one, and inside a string white space is content."""
    head = text[max(0, start - NEARBY) : start].rpartition("\n")[2]
    tail = text[end : end + NEARBY].partition("\n")[0]
    indent = _indent(old).rpartition("\n")[2]
    if head.strip() and indent != " " and not head.endswith(indent):
        return False
    if "\n" in _trailing(old) and not _LINE_END.match(text, end):
        return False
    return _strings(head + text[start:end] + tail) == _strings(head + old.strip() + tail)


def _strings(text: str) -> list[str]:
    return _QUOTED.findall(unicodedata.normalize("NFC", text.translate(_FOLDED)))


def _trailing(text: str) -> str:
    return text[len(text.rstrip()) :]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _body(text: str) -> list[str]:
    """The lines, less the blank ones at either edge."""
    return text[_indent(text).rfind("\n") + 1 :].rstrip().split("\n") if text.strip() else []


def _fit(text: str, start: int, end: int, old: str, new: str, indents: list[str]) -> Change | None:
    margin = _trailing(text[max(0, start - NEARBY) : start]).rpartition("\n")[2]
    whole_line = start == len(margin) or text[start - len(margin) - 1] == "\n"
    start -= len(margin) if whole_line else 0
    body = _reindented(_body(old), _body(new), text[start:end].split("\n"), whole_line, indents)
    if body is None:
        return None
    if not whole_line and old[0] == " " and not new.startswith(" "):  # the request takes that space away
        start -= len(margin)
    # The span takes in the line breaks that the request has at its edges, where the file has them too.
    added = (_indent(new).count("\n") if new.strip() else 0) - _indent(old).count("\n")
    for _ in range(-added):
        start -= whole_line and text[start - 1 : start] == "\n"
    end, tail = _fit_end(text, end, old, new)
    return Change(start, end, "\n" * added + "\n".join(body) + tail)


def _fit_end(text: str, end: int, old: str, new: str) -> tuple[int, str]:
    """Where the span ends, and the white space that follows the new text."""
    asked, given = _trailing(old), _trailing(new)
    if "\n" not in asked + given and asked != given:
        spaces = _SPACES.match(text, end)
        return spaces.end() if spaces and asked else end, given
    breaks, kept = asked.count("\n"), given.count("\n")
    blank = re.compile(rf"(?:[^\S\n]*\n){{0,{breaks}}}").match(text, end)
    there = blank[0] if blank else ""
    found = there.count("\n")
    kept = max(kept - (breaks - found), min(kept, found))
    return end + len(there), there if kept == found and _body(new)[-1:] == _body(old)[-1:] else "\n" * kept


def _reindented(
    olds: list[str], news: list[str], found: list[str], whole_line: bool, indents: list[str]
) -> list[str] | None:
    """The new lines as the file would have them, unless the lines found nest otherwise than the old."""
    numbers = [n for n, line in enumerate(olds) if line.strip()]
    filled = [line for line in found if line.strip()]
    if len(numbers) != len(filled):
        return None
    original = dict(zip(numbers, filled, strict=True))
    levels = [(_indent(olds[n]), _indent(line)) for n, line in original.items()]
    # A first line is often quoted from its first word on, and then says nothing about indentation.
    rest_agrees = bool(levels[1:]) and all(asked == real for asked, real in levels[1:])
    first_apart = not whole_line or (not levels[0][0] and (rest_agrees or not _nested_alike(levels)))
    if not _nested_alike(levels[first_apart:]):
        return None

    if [bool(line.strip()) for line in olds] == [bool(line.strip()) for line in found]:
        original = dict(enumerate(found))  # the blank lines correspond too
    reindent = _Reindenter(dict(levels[first_apart:]), olds + news, indents)
    result = [reindent(line) for line in news]
    if news and first_apart:
        result[0] = levels[0][1] + news[0].removeprefix(levels[0][0])
    for tag, i, j, k, _ in lines.align(olds, news):
        for n in range(i, j) if tag == "equal" else ():  # lines that are only context keep their bytes
            if n in original and not (first_apart and (n == 0) != (k + n - i == 0)):
                result[k + n - i] = original[n]
    return result


def _nested_alike(levels: list[tuple[str, str]]) -> bool:
    widths = sorted({(len(asked.expandtabs(4)), len(real.expandtabs(4))) for asked, real in levels})
    return all(a < c and b < d for (a, b), (c, d) in pairwise(widths))


def _step(indents: list[str]) -> int | None:
    """The usual rise from one line's indentation to the next, in columns."""
    rises = Counter(abs(len(b.expandtabs(4)) - len(a.expandtabs(4))) for a, b in pairwise(indents))
    return min(filter(None, rises), key=lambda rise: (-rises[rise], rise), default=None)


class _Reindenter:
    """Turns the request's indentation into the file's."""

    def __init__(self, known: dict[str, str], request: list[str], real: list[str]) -> None:
        self.known = known
        asked = [_indent(line) for line in request if line.strip()[:1] not in ("", "*")]  # /* aligns by one
        sample = [indent for indent in known.values() if indent] or [indent for indent in real if indent]
        self.tabs = 2 * sum("\t" in indent for indent in sample or asked) > len(sample or asked)
        self.scale = 1.0
        if self.tabs or len(known) > 1 or any("\t" in indent for indent in asked):
            asked_step = _step(sorted(known, key=len)) or _step(asked) or 4
            real_step = _step(sorted(known.values(), key=len)) or (4 if self.tabs else _step(real)) or 4
            self.scale = real_step / asked_step
        elif (asked_step := _step(asked) or 0) and (real_step := _step(real) or 0):
            # One level alone may be shifted or scaled. It is scaled if both count the same number of steps.
            if all(a and len(a) * real_step == len(b) * asked_step for a, b in known.items()):
                self.scale = real_step / asked_step

    def __call__(self, line: str) -> str:
        indent = _indent(line)
        if not line.strip() or not self.known:
            return line
        if indent in self.known:
            return self.known[indent] + line.lstrip()
        width = len(indent.expandtabs(4))
        nearest = min(self.known, key=lambda known: abs(len(known.expandtabs(4)) - width))
        rise = (width - len(nearest.expandtabs(4))) * self.scale
        columns = max(0, len(self.known[nearest].expandtabs(4)) + round(rise))
        return ("\t" * (columns // 4) + " " * (columns % 4) if self.tabs else " " * columns) + line.lstrip()
