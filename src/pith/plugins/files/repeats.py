"""Keeps an edit that is sent again from changing a second place that only resembles the first."""

import hashlib
from pathlib import Path

from pith import CodingAgent, Value
from pith.host.files import lines
from pith.host.files.lines import Change
from pith.plugins.files.matching import EditError, Found

RECORD = "files.edited"
MIN_DISTINCTIVE = 20  # characters; a shorter new_string may be in the file by chance


class PastEdit(Value):
    path: str
    request: str  # a digest of old_string without its white space
    place: str  # a digest of the lines that it changed, as they were


def check(agent: CodingAgent, path: Path, content: str, old: str, new: str, found: Found) -> tuple[PastEdit, bool]:
    """The record of this edit, and whether it adds its lines a second time.

    An old_string that was replaced before never matches inside its own replacement, and matches inexactly
    only on the same lines as then, as after an undo. Exact whole lines always match.
    """
    text, first = lines.to_lf(content), found.changes[0]
    start, end = _line_span(text, first)
    edit = PastEdit(str(path), _digest("".join(old.split())), _digest(text[start:end]))
    in_own_result = any(_is_inside_replacement(text, change) for change in found.changes)
    if not (found.difference or in_own_result):
        return edit, False
    past = [one for one in agent.records(RECORD, PastEdit) if (one.path, one.request) == (edit.path, edit.request)]
    if not found.difference and text[start:end].strip("\n") == text[first.start : first.end].strip("\n"):
        return edit, bool(past)
    made = (in_own_result or edit not in past) if past else found.difference and _occurs_elsewhere(text, new, first)
    if made:
        line = text.count("\n", 0, first.start) + 1
        reason = f"this edit seems to have been made in {{name}} already. It would now change line {line}."
        raise EditError(f"{reason} If you mean that place, quote its whole lines exactly.", line)
    return edit, False


def _line_span(text: str, change: Change) -> tuple[int, int]:
    end = text.find("\n", change.end - 1)
    return text.rfind("\n", 0, change.start + 1) + 1, len(text) if end < 0 else end


def _is_inside_replacement(text: str, change: Change) -> bool:
    size = len(change.text)
    return size > change.end - change.start and change.text in text[max(0, change.end - size) : change.start + size]


def _occurs_elsewhere(text: str, new: str, change: Change) -> bool:
    """Whole lines of new_string, exactly, show an edit that was made outside this session."""
    rows = new.replace("\r\n", "\n").strip("\n")
    at = f"\n{text}\n".find(f"\n{rows}\n")
    return len(rows.strip()) > MIN_DISTINCTIVE and at >= 0 and (at >= change.end or at + len(rows) <= change.start)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
