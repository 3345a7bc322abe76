"""Finds the lines that a missed edit most likely meant, in time linear in the file's size."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pith.host.files import lines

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


def closest(content: str, old: str) -> Closest | None:
    """Only the places around the rarest lines and words of `old` are compared with it."""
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
    places = [(at, rows[anchor]) for anchor in rarest for at in islice(_positions(text, anchor), PLACES_PER_ANCHOR)]
    line = previous = 0
    for at, row in sorted(places):
        line += text.count("\n", previous, at)
        previous = at
        yield line - row


def _positions(text: str, anchor: str) -> Iterator[int]:
    at = text.find(anchor)
    while at >= 0:
        yield at
        at = text.find(anchor, at + len(anchor))


def _keys(rows: list[str]) -> list[str]:
    return [row.strip()[:MAX_WIDTH] for row in rows]


def _features(rows: list[str]) -> set[str]:
    """Words tell similar entries apart, and pairs of letters survive a typo."""
    text = "\n".join(rows)
    return {*re.findall(r"\w+", text), *(text[at : at + 2] for at in range(len(text) - 1))}
