"""What `edit` tells the model: what it changed, or why it changed nothing."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pith.host.files import lines
from pith.host.words import count
from pith.plugins.files.matching import EditError, Found, NoMatch
from pith.plugins.files.repeats import MIN_DISTINCTIVE
from pith.plugins.files.tokens import positions

MAX_LINES = 30  # of old_string that are compared
MAX_WIDTH = 200  # characters of a line that are compared
MAX_ANCHORS = 80  # pieces of old_string that are counted in the file
RAREST_ANCHORS = 8
PLACES_PER_ANCHOR = 25
MIN_SIMILARITY = 0.4


class Closest(NamedTuple):
    first: int  # the number of the first line
    lines: list[str]
    missing: str  # a line of old_string that is not among them, if there is one


def summary(name: str, before: str, old: str, found: Found, *, replace_all: bool, repeated: bool) -> str:
    report = f"Edited {name}"
    if len(found.changes) > 1:
        report += f" in {len(found.changes)} places"
    if found.difference:
        report += f" (old_string matched but for {found.difference})"
    report += "."
    if replace_all and (left := lines.to_lf(before).count(old) - len(found.changes)) > 0:
        report += f" Not changed: {count(left, 'place')} where old_string is a part of a longer name or number."
    if repeated:
        report += " You made this edit before, so what it adds is now there twice."
    return report


def around(shown: str, before: str, change: lines.Change) -> str:
    first = lines.to_lf(before).count("\n", 0, change.start)
    last = first + change.text.rstrip("\n").count("\n")
    return _excerpt(lines.split(shown)[max(0, first - 1) : last + 2], max(1, first))


def advice(error: EditError, shown: str, old: str, new: str) -> str:
    """What follows the reason for a refusal. `shown` and `old` have their secrets masked."""
    if first := error.line_number:
        rows = lines.split(shown)[first - 1 : first + old.strip("\n").count("\n")]
        return f"\n{_excerpt(rows, first, 32)}"
    if not isinstance(error, NoMatch):
        return ""
    message = ""
    if len(new.strip()) > MIN_DISTINCTIVE and new.strip() in lines.to_lf(shown):
        message += " new_string is there, so this edit may already have been made."
    if not (near := closest(shown, old)):
        return f"{message} Read the file, and copy the text from it."
    message += f" The closest lines are:\n{_excerpt(near.lines, near.first, 32)}\n"
    if near.missing:
        message += f"They do not have your line: {near.missing}\n"
    return message + "Copy from them exactly."


def _excerpt(rows: list[str], first: int, most: int = 10) -> str:
    rows = [row if len(row) <= 200 else f"{row[:200]} [...]" for row in rows]
    if len(rows) <= most:
        return lines.numbered(rows, first)
    return f"{lines.numbered(rows[:3], first)}\n[...]\n{lines.numbered(rows[-3:], first + len(rows) - 3)}"


def closest(content: str, old: str) -> Closest | None:
    """The lines that a missed edit likely meant. For linear time, only places near its rarest words are compared."""
    text, have = lines.to_lf(content), lines.split(content)
    wanted = _keys(old.strip().split("\n"))
    compared = wanted[:MAX_LINES]
    features = _features(compared)

    def similarity(start: int) -> float:
        there = _features(_keys(have[max(0, start) : start + len(compared)]))
        return 2 * len(features & there) / max(1, len(features) + len(there))

    best = max(dict.fromkeys(_candidates(text, compared)), key=similarity, default=None)
    if best is None:
        return None
    first = max(0, best - 1)
    present = set(_keys(have[first : best + len(wanted) + 1]))
    if similarity(best) < MIN_SIMILARITY and not present.intersection(filter(None, wanted)):
        return None
    missing = next((line for line in wanted if line and line not in present), "")
    return Closest(first + 1, have[first : best + len(compared) + 1], missing)


def _candidates(text: str, wanted: list[str]) -> Iterator[int]:
    """The index of each line at which `wanted` might begin, in the file's order."""
    words = [(word, row) for row, line in enumerate(wanted) for word in re.findall(r"\w+", line)]
    halves = [(half, row) for word, row in words for half in (word[: len(word) // 2], word[len(word) // 2 :])]
    rows: dict[str, int] = {}
    for anchor, row in [*((line, row) for row, line in enumerate(wanted)), *words, *halves]:
        if anchor:
            rows.setdefault(anchor, row)
    counts = {anchor: count for anchor in islice(rows, MAX_ANCHORS) if (count := text.count(anchor))}
    rarest = sorted(counts, key=lambda anchor: (counts[anchor], -len(anchor)))[:RAREST_ANCHORS]
    places = [(at, rows[anchor]) for anchor in rarest for at in islice(positions(text, anchor), PLACES_PER_ANCHOR)]
    line = previous = 0
    for at, row in sorted(places):
        line += text.count("\n", previous, at)
        previous = at
        yield line - row


def _keys(rows: list[str]) -> list[str]:
    return [row.strip()[:MAX_WIDTH] for row in rows]


def _features(rows: list[str]) -> set[str]:
    """Words tell similar entries apart, and pairs of letters survive a typo."""
    text = "\n".join(rows)
    return {*re.findall(r"\w+", text), *(text[at : at + 2] for at in range(len(text) - 1))}
