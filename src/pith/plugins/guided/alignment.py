"""Lines a model's code up with the code that it replaces."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple


class Replacement(NamedTuple):
    start: int  # lines, from 0
    end: int
    rows: list[str]


def anchored(old: list[str], new: list[str], offset: int) -> Replacement:
    """The lines of `old` from the one most like the first of `new` to the one most like its last."""
    filled = [at for at, row in enumerate(new) if row.strip()]
    new = new[filled[0] : filled[-1] + 1]

    def fit(start: int) -> float:
        return similarity(old[start], new[0]) + likeness(old[start : start + len(new)], new)

    start = max(range(len(old)), key=fit)
    ends = range(start, min(len(old), start + len(new) + 3))
    end = max(ends, key=lambda at: similarity(old[at], new[-1]) - 0.05 * abs(at - start - len(new) + 1))
    if similarity(old[end], new[-1]) < 0.5:  # the last lines are new
        end = max(
            (at for at in ends if old[at].strip() and any(similarity(old[at], row) > 0.8 for row in new)),
            default=start,
        )
    return Replacement(offset + start, offset + end + 1, indented(new, old[start : end + 1]))


def indented(new: list[str], like: list[str]) -> list[str]:
    """At the indentation of the lines that they replace, and in their kind of it."""

    def levels(rows: list[str]) -> list[str]:
        return [row[: len(row) - len(row.lstrip())] for row in rows if row.strip()] or [""]

    def unit(found: list[str]) -> str:
        return next((one[len(found[0]) :] for one in found if len(one) > len(found[0])), "")

    theirs, ours = levels(new), levels(like)
    # A signature that runs over several lines is aligned, not indented.
    convert = all(unit(found) in ("\t", "  ", "    ") for found in (theirs, ours))
    rows = []
    for row in new:
        body = row.lstrip()
        indent = row[: len(row) - len(body)]
        if indent.startswith(theirs[0]):
            rest = indent[len(theirs[0]) :]
            indent = ours[0] + (rest.replace(unit(theirs), unit(ours)) if convert else rest)
        else:
            indent = ours[0][: max(0, len(ours[0]) - len(theirs[0]) + len(indent))]
        rows.append(indent + body if body else "")
    return rows


def similarity(one: str, other: str) -> float:
    return SequenceMatcher(None, one.strip()[:200], other.strip()[:200]).ratio()


def likeness(old: list[str], new: list[str]) -> float:
    """The share of the old words that the new lines hold, in order."""
    a, b = (re.findall(r"\w+|\S", "\n".join(rows)) for rows in (old, new))
    return sum(block.size for block in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()) / max(
        len(a), 1
    )
