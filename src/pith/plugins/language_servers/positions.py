"""Places in source text, and errors at them."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

from pith.host.words import one_line

MOST_ERRORS = 8


class Position(NamedTuple):
    path: Path
    line: int  # from 1
    column: int = 0  # from 0, in UTF-16 units, as LSP counts


class Problem(NamedTuple):
    line: int
    message: str


def occurrences(path: Path, text: str, name: str) -> list[Position]:
    """The first in each line. Of a name such as `a.b`, the last part is meant."""
    head = re.sub(r"[\w$]*$", "", name)
    pattern = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
    return [
        Position(path, number, len(row[: found.start() + len(head)].encode("utf-16-le", "surrogatepass")) // 2)
        for number, row in enumerate(text.split("\n"), 1)
        if (found := pattern.search(row))
    ]


def introduced(old: str, before: Sequence[Problem], new: str, after: Sequence[Problem]) -> list[Problem]:
    """An error is old if it has moved with its line, or if its line was edited and the message is the same."""

    def with_its_line(text: str) -> Callable[[Problem], Hashable]:
        rows = text.split("\n")
        return lambda one: (one.message, "".join(rows[one.line - 1 : one.line]).strip())

    old_key, new_key = with_its_line(old), with_its_line(new)
    gone = _unmatched(before, old_key, Counter(map(new_key, after)))
    fresh = _unmatched(after, new_key, Counter(map(old_key, before)))
    return sorted(_unmatched(fresh, lambda one: one.message, Counter(one.message for one in gone)))


def listed(problems: Sequence[Problem]) -> str:
    rows = [f"line {one.line}: {one_line(one.message, 300)}" for one in problems[:MOST_ERRORS]]
    return "\n".join(rows + ([f"[{len(problems) - MOST_ERRORS} more]"] if len(problems) > MOST_ERRORS else []))


def _unmatched(
    problems: Sequence[Problem], key: Callable[[Problem], Hashable], others: Counter[Hashable]
) -> list[Problem]:
    left = []
    for one in problems:
        others[key(one)] -= 1
        if others[key(one)] < 0:
            left.append(one)
    return left
