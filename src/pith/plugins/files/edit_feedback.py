"""What `edit` tells the model: what it changed, or why it changed nothing."""

from __future__ import annotations

from pith.host.files import lines
from pith.host.words import count
from pith.plugins.files.closest import closest
from pith.plugins.files.matching import MAX_COUNTED, Ambiguous, Found, InsideToken, NoMatch
from pith.plugins.files.repeats import MIN_DISTINCTIVE, AlreadyMade

EditError = NoMatch | Ambiguous | AlreadyMade


def summary(name: str, before: str, old: str, found: Found, *, replace_all: bool, repeated: bool) -> str:
    report = f"Edited {name}"
    if len(found.changes) > 1:
        report += f" in {len(found.changes)} places"
    if found.forgiven:
        report += f" (old_string matched but for {found.forgiven})"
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


def refusal_with_file(error: EditError, name: str, whole: str) -> str:
    return f"{_reason(error, name)} You had not seen this file. Copy old_string from it:\n{whole}"


def refusal(error: EditError, name: str, shown: str, old: str, new: str) -> str:
    """`shown` and `old` have their secrets masked."""
    message = _reason(error, name)
    if isinstance(error, Ambiguous):
        return message
    if isinstance(error, InsideToken | AlreadyMade):
        first = error.line_number
        rows = lines.split(shown)[first - 1 : first + old.strip("\n").count("\n")]
        return f"{message}\n{_excerpt(rows, first, 32)}"
    if len(new.strip()) > MIN_DISTINCTIVE and new.strip() in lines.to_lf(shown):
        message += " new_string is there, so this edit may already have been made."
    if not (near := closest(shown, old)):
        return f"{message} Read the file, and copy the text from it."
    message += f" The closest lines are:\n{_excerpt(near.lines, near.first, 32)}\n"
    if near.missing:
        message += f"They do not have your line: {near.missing}\n"
    return message + "Copy from them exactly."


def _reason(error: EditError, name: str) -> str:
    if isinstance(error, Ambiguous):
        places = ", ".join(map(str, list(dict.fromkeys(error.line_numbers))[:10]))
        times = len(error.line_numbers)
        return (
            f"Nothing was changed: old_string stands {times}{' or more' if times == MAX_COUNTED else ''} times in "
            f"{name} (lines {places}). Add neighbouring lines to make it unique, or set replace_all to change them all."
        )
    if isinstance(error, InsideToken):
        return (
            f"Nothing was changed: old_string is in {name} only as a part of a longer name, number or operator "
            f"(line {error.line_number}). If you mean that place, quote its whole line."
        )
    if isinstance(error, AlreadyMade):
        return (
            f"Nothing was changed: this edit seems to have been made in {name} already. It would now change line "
            f"{error.line_number}. If you mean that place, quote its whole lines exactly."
        )
    return f"Nothing was changed: old_string is not in {name}."


def _excerpt(rows: list[str], first: int, most: int = 10) -> str:
    rows = [row if len(row) <= 200 else f"{row[:200]} [...]" for row in rows]
    if len(rows) <= most:
        return lines.numbered(rows, first)
    return f"{lines.numbered(rows[:3], first)}\n[...]\n{lines.numbered(rows[-3:], first + len(rows) - 3)}"
