"""Finding the text that an edit means.

An exact match wins, unless it begins or ends inside a token. Failing that, the same tokens may differ in
white space and look-alike characters, and then the request is tried again without pasted line numbers or
extra escaping. A different token never matches, and neither does text that stands in two places.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

from pith.host.files import lines
from pith.host.files.lines import Change
from pith.plugins.files import tokens

MAX_COUNTED = 100  # places of an ambiguous edit

_NUMBER = re.compile(r"^ *L?(\d+)(\t|→| ?[|│] ?|: ?|$)")
_ESCAPE = re.compile(r"""\\([nrt"'`$\\])""")
_ESCAPED = {"n": "\n", "r": "", "t": "\t"}
_STRING = re.compile(r"""("[^"\n]*"|(?<!\w)'[^'\n]*')""")


class EditError(Exception):
    """Why an edit is not made, for the model. `{name}` in the message stands for the file."""

    def __init__(self, message: str, line_number: int = 0) -> None:
        super().__init__(message)
        self.line_number = line_number  # of the place that the edit may have meant


class NoMatch(EditError):
    """The text is not in the file, or only as a part of a longer token."""


class Found(NamedTuple):
    changes: list[Change]
    difference: str  # how the file's text differs from the request; empty for an exact match


def find(content: str, old: str, new: str, replace_all: bool = False, *, strict_spacing: bool = False) -> Found:
    """With `strict_spacing`, white space may differ in amount, but may not be missing or extra."""
    from pith.plugins.files import loose

    text = lines.to_lf(content)
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if "\r" in content and "\n" not in content:
        old, new = old.replace("\r", "\n"), new.replace("\r", "\n")
    limit = None if replace_all else MAX_COUNTED
    matcher = cache(lambda: loose.Matcher(text, strict_spacing))

    def find_loosely(old: str, new: str) -> list[Change]:
        found: list[Change] = []
        try:
            for change in islice(matcher().matches(old, new), limit):
                found.append(change)
        except loose.TooManyCandidates:  # what was found is not all, so it can only show an ambiguity
            return found if len(found) > 1 and not replace_all else []
        return found

    for old_text, new_text, difference in _variants(old, new):
        changes, looseness = _find_variant(text, old_text, new_text, limit, find_loosely)
        if difference == "line numbers":  # were the numbers part of the text, they would be different tokens
            changes = [change for change in changes if _begins_line(text, change.start)]
        if len(changes) > 1 and not replace_all:
            numbers = [1]
            for before, change in pairwise([Change(0, 0, ""), *changes]):
                numbers.append(numbers[-1] + text.count("\n", before.start, change.start))
            places = ", ".join(map(str, list(dict.fromkeys(numbers[1:]))[:10]))
            times = f"{MAX_COUNTED} or more" if len(changes) == MAX_COUNTED else len(changes)
            raise EditError(
                f"old_string occurs {times} times in {{name}} (lines {places}). "
                "Add neighbouring lines to make it unique, or set replace_all to change them all."
            )
        if changes:
            return Found(list(_without_overlaps(changes)), difference or looseness)
    if (at := text.find(old)) >= 0:
        line = text.count("\n", 0, at) + 1
        reason = f"old_string is in {{name}} only as a part of a longer name, number or operator (line {line})."
        raise NoMatch(f"{reason} If you mean that place, quote its whole line.", line)
    raise NoMatch("old_string is not in {name}.")


def _find_variant(
    text: str, old: str, new: str, limit: int | None, find_loosely: Callable[[str, str], list[Change]]
) -> Found:
    whole = (at for at in tokens.positions(text, old) if not tokens.splits_token(text, at, at + len(old)))
    exact = [Change(at, at + len(old), new) for at in islice(whole, limit)]
    if len(exact) == 1 and limit and tokens.splits_dotted_name(text, exact[0].start, exact[0].end):
        # `retries = 3` could mean `self.retries = 3` or `retries=3`.
        others = [c for c in find_loosely(old, new) if c.end <= exact[0].start or c.start >= exact[0].end]
        return Found(sorted(exact + others), "")
    if not exact or (len(exact) == 1 and _begins_inside_indent(text, exact[0], old)):
        if (loose := find_loosely(old, new)) and (not exact or len(loose) == 1):
            return Found(loose, "white space or look-alike characters")
    if exact:
        return Found(exact, "")
    if not tokens.is_name(old):
        phrases = (at for at in tokens.positions(text, old) if tokens.is_phrase_tail(text, at, at + len(old)))
        return Found([Change(at, at + len(old), new) for at in islice(phrases, limit)], "the start of a word")
    # One word that never stands alone can only mean a part of a longer name, as in fixing a typo.
    parts = [Change(at, at + len(old), new) for at in islice(tokens.positions(text, old), limit)]
    meant = [part for part in parts if tokens.begins_name_part(text, part.start, part.end)]
    if meant:  # without replace_all, any other occurrence makes it ambiguous
        meant = parts if limit else sorted({*meant, *(part for part in parts if text.endswith(old, 0, part.start))})
    return Found(meant, "the rest of a longer name")


def _begins_line(text: str, at: int) -> bool:
    while at and text[at - 1] != "\n" and text[at - 1].isspace():
        at -= 1
    return not at or text[at - 1] == "\n"


def _without_overlaps(changes: list[Change]) -> Iterator[Change]:
    end = 0
    for change in changes:
        if change.start >= end:
            end = change.end
            yield change


def _begins_inside_indent(text: str, change: Change, old: str) -> bool:
    """One line quoted with too little indentation matches exactly, but the lines after it would be misplaced."""
    before = text[text.rfind("\n", 0, change.start) + 1 : change.start]
    moves_lines = "\n" in change.text.strip() or not change.text.strip()
    return old[0] in " \t" and before.isspace() and "\n" not in old.strip() and moves_lines


def _variants(old: str, new: str) -> Iterator[tuple[str, str, str]]:
    yield old, new, ""
    if (numbers := _pasted_numbers(old)) and (bare := _unnumbered(old, numbers)).strip():
        yield bare, _unnumbered(new, numbers) if _shares_numbers(new, numbers) else new, "line numbers"
    if (plain := _unescaped(old, old)) != old and plain.strip():
        if _escaped_alike(old, new):  # quotes left bare show that the escapes between them belong to the code
            parts = [new] if re.search(r"\\[\"']", new) or "\\\\" in new else _STRING.split(new)
            yield plain, "".join(p if n % 2 else _unescaped(p, old) for n, p in enumerate(parts)), "escaping"
        else:
            yield plain, new, "escaping"
    if (plain := _without_entities(old)) != old:
        has_bare = any(sign in new and sign not in old for sign in "<>" if sign in plain)
        yield plain, new if has_bare else _without_entities(new), "escaping"


def _pasted_numbers(text: str) -> list[re.Match[str]]:
    """The numbers before the lines, if they count up. A quote may begin after the first one."""
    found = [_NUMBER.match(line) for line in text.strip("\n").split("\n")]
    numbers = [match for match in found if match]
    counts_up = all(int(b[1][:12]) == int(a[1][:12]) + 1 for a, b in pairwise(numbers))
    complete = all(found) or (all(found[1:]) and all(match[2] in ("\t", "→") for match in numbers))
    return numbers if complete and counts_up else []


def _shares_numbers(new: str, numbers: list[re.Match[str]]) -> bool:
    prefixes = tuple(match[0] for match in numbers if match[2])
    return any(line.startswith(prefixes) for line in new.split("\n")) or any(m[2] for m in _pasted_numbers(new))


def _unnumbered(text: str, numbers: list[re.Match[str]]) -> str:
    """Only numbers of the pasted style go: `7: x` among `7<tab>x` is content."""
    marks = {"", *(match[2].strip(" ") for match in numbers)}
    return "\n".join(
        _NUMBER.sub(lambda match: "" if match[2].strip(" ") in marks else match[0], line) for line in text.split("\n")
    )


def _escaped_alike(old: str, new: str) -> bool:
    """Often only old_string has a level too many."""
    if ("\\n" in old and "\n" in new.strip()) or ('\\"' in old and re.search(r'(?<!\\)"', new)):
        return False
    return bool(set(_ESCAPE.findall(new)) & {'"', *_ESCAPE.findall(old)})


def _unescaped(text: str, old: str) -> str:
    """Shell code escapes $ and ` for itself, so those stay unless `old` shows otherwise."""
    kept = () if "\\$" in old or "\\`" in old else ("$", "`")
    return _ESCAPE.sub(lambda match: match[0] if match[1] in kept else _ESCAPED.get(match[1], match[1]), text)


def _without_entities(text: str) -> str:
    for entity, character in (("&lt;", "<"), ("&gt;", ">"), ("&quot;", '"'), ("&#39;", "'"), ("&amp;", "&")):
        text = text.replace(entity, character)
    return text
