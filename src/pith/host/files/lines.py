"""Lines, their endings, and diffs. Only \\n, \\r\\n and (in a file with no \\n) \\r end a line."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

SLOWEST_COMPARISON = 4_000_000  # lines times lines; past it, difflib could take minutes


class Change(NamedTuple):
    """A span of the text as `to_lf` gives it, and what takes its place."""

    start: int
    end: int
    text: str


def to_lf(text: str) -> str:
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def split(text: str) -> list[str]:
    """A file's lines, without their endings."""
    return to_lf(text).removesuffix("\n").split("\n") if text else []


def numbered(lines: Sequence[str], first: int) -> str:
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))


def align(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """difflib's opcodes, in bounded time."""
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    a, b = old[head : len(old) - tail], new[head : len(new) - tail]
    if head:
        yield "equal", 0, head, 0, head
    if len(a) * len(b) > SLOWEST_COMPARISON:
        yield "replace", head, head + len(a), head, head + len(b)
    else:
        for tag, i, j, k, m in SequenceMatcher(None, a, b).get_opcodes():
            yield tag, head + i, head + j, head + k, head + m
    if tail:
        yield "equal", len(old) - tail, len(old), len(new) - tail, len(new)


def apply(content: str, changes: Sequence[Change]) -> str:
    """Make changes, given in order. Old lines keep their endings, and new ones take their neighbour's."""
    ending = re.compile(r"\r?\n" if "\n" in content else r"\r")
    crlf = [match.start() - n for n, match in enumerate(re.finditer("\r\n", content))]
    usual = Counter(ending.findall(content, 0, 65536)).most_common(1)
    pieces, done, has_cr = [], 0, "\r" in content
    for change in changes:
        start, end = (at + bisect_left(crlf, at) for at in (change.start, change.end))
        old, text = content[start:end], change.text
        if "\n" in text and has_cr:
            after = ending.search(content, end)
            endings = ending.findall(old)
            endings.append(after[0] if after else endings[-1] if endings else usual[0][0] if usual else "\n")
            text = _with_endings(ending.split(old), endings, text.split("\n"))
        pieces += [content[done:start], text]
        done = end
    return "".join(pieces) + content[done:]


def _with_endings(old: list[str], endings: list[str], new: list[str]) -> str:
    chosen: list[str] = []
    for _, i, j, k, m in align(old, new):
        chosen += [endings[max(0, min(i + offset, j - 1))] for offset in range(m - k)]
    return "".join(line + ending for line, ending in zip(new, [*chosen[:-1], ""], strict=True))


def diff(old: str, new: str, name: str) -> str:
    """A unified diff, for eyes."""
    a, b = split(old), split(new)
    matcher = SequenceMatcher(None, "", "")
    matcher.opcodes = list(align(a, b))  # type: ignore[attr-defined]
    out = []
    for group in matcher.get_grouped_opcodes(3):
        i, j, k, m = group[0][1], group[-1][2], group[0][3], group[-1][4]
        out.append(f"@@ -{i + (j > i)},{j - i} +{k + (m > k)},{m - k} @@")
        for tag, i, j, k, m in group:
            if tag == "equal":
                out += [f" {line}" for line in a[i:j]]
            else:
                out += [f"-{line}" for line in a[i:j]] + [f"+{line}" for line in b[k:m]]
    return "\n".join([f"--- {name}", f"+++ {name}", *out]) if out else ""
