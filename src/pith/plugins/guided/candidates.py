"""Turns a reply into a candidate, and discards what is not worth a test run."""

import re
from collections import Counter
from pathlib import Path

from pith.host.code.comments import meaning
from pith.host.code.elisions import elisions
from pith.host.code.syntax import new_errors
from pith.host.files import lines
from pith.plugins.guided import splice
from pith.plugins.guided.asking import blocks
from pith.plugins.guided.splice import Target
from pith.plugins.verify import intent

MOST_LOST = 5  # lines that a fix may replace when no test can show that it is one
_DATA = (".txt", ".csv", ".json", ".ini", ".cfg", ".toml", ".yaml", ".yml")
_LITERAL = re.compile(r"""\[[^\[\]]*,[^\[\]]*\]|"[^"\n]{4,}"|'[^'\n]{4,}'|\b\d{3,}\b""")


class Discarded(Exception):
    """The message tells the model why."""


class Repeated(Discarded):
    """The code has been seen before."""


class Unchanged(Repeated):
    """It is the code that the model was shown."""


def from_reply(target: Target, reply: str, tests: str = "") -> str:
    """The file's new text. `tests` is the code of the failing tests, whose inputs a fix must not special-case."""
    found, file = blocks(reply), target.place.file
    if file.endswith(_DATA) and _is_a_program(target, reply):
        raise Discarded(f"That is a program. Write the text of {file} itself.")
    texts = [splice.replace_definitions(target, code) for code in reversed(found)]
    texts += [] if any(texts) else [splice.replace_lines(target, code) for code in reversed(found)]
    if not any(texts):
        raise Discarded("There is no code in that reply that could be used. Write all of it, in one code block.")
    old = _essence(target, target.source)
    changed = (text for text in texts if text and _essence(target, text) != old)
    if not (new := next(changed, None)):
        raise Unchanged("That is the same code as before. Something in it has to change.")
    left_out = elisions(target.source, "\n".join(found), Path(file))
    if left_out and new.count("\n") < target.source.count("\n"):
        raise Discarded(f"`{left_out[0].strip()}` leaves code out. Write all of it.")
    if faults := new_errors(Path(file), target.source, new):
        raise Discarded("That has a syntax error:\n" + "\n".join(faults[:2]))
    if (wanted := intent.to_be_added(target.task)) and not re.search(rf"\b{wanted}\b", new) and not target.repairing:
        raise Discarded(f"That has no `{wanted}`. Write it.")
    if intent.asks_to_add(target.task) and len("".join(new.split())) <= len("".join(target.source.split())):
        raise Discarded("That adds nothing. Keep what was there, and add to it.")
    if target.repairing and not tests.strip() and _lines_lost(old, meaning(file, new)) > MOST_LOST:
        raise Discarded("That changes too much. Change only the lines that are wrong.")
    if (target.repairing or target.is_unwritten) and (literal := _special_cased(target, new, tests)):
        raise Discarded(f"That only handles the test's input {literal}. The code must be right for every input.")
    return new


def parses(file: str, old: str, new: str) -> bool:
    return not new_errors(Path(file), old, new)


def _is_a_program(target: Target, reply: str) -> bool:
    """By its fence, or because it opens or redirects to the very file."""
    name = rf"\S*{re.escape(Path(target.place.file).name)}"
    uses = re.findall(rf"""(?:\w\(["']|>+ *|\btee ){name}""", reply)
    return bool(re.search(r"```(?:python|javascript)\n", reply)) or any(use not in target.source for use in uses)


def _essence(target: Target, text: str) -> str:
    """Without what a model changes by accident when it copies code."""
    if target.repairing:
        return meaning(target.place.file, text)
    is_about_layout = re.search(r"(?i)blank|empty line|newline|spac|format|pep ?8", target.task)
    return text if is_about_layout else re.sub(r"\n\s*\n", "\n", text).strip()


def _lines_lost(old: str, new: str) -> int:
    return (Counter(map(str.strip, old.split("\n"))) - Counter(map(str.strip, new.split("\n")))).total()


def _special_cased(target: Target, new: str, tests: str) -> str:
    def squeezed(text: str) -> str:
        return re.sub(r"\s", "", text).replace('"', "'")

    old = set(lines.split(target.source))
    added = squeezed("\n".join(row for row in lines.split(new) if row not in old))
    known = squeezed(target.source + target.task)
    inputs = (one for one in _LITERAL.findall(tests) if squeezed(one) not in known)
    return next((one for one in inputs if re.search(rf"if\(?[^:{{]{{0,60}}==+{re.escape(squeezed(one))}", added)), "")


def as_an_edit(old: str, new: str) -> tuple[str, str]:
    """The fewest whole lines that hold every change, and stand only once in the old text."""
    a, b = old.splitlines(keepends=True), new.splitlines(keepends=True)
    shortest = min(len(a), len(b))
    head = next((at for at in range(shortest) if a[at] != b[at]), shortest)
    tail = next((at for at in range(shortest - head) if a[-1 - at] != b[-1 - at]), shortest - head)
    while True:
        part = "".join(a[head : len(a) - tail])
        if not (head or tail) or (part.strip() and old.find(part) == old.rfind(part)):
            return part, "".join(b[head : len(b) - tail])
        head, tail = max(head - 1, 0), max(tail - 1, 0)
