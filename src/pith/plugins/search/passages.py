"""Splits a file into passages: by heading or definition first, and then at blank lines."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pith.host.code import definitions, languages

LONGEST = 1500  # characters, unless one line is longer
SHORTEST_CODE = 200  # a one-line definition is too little to rank
_OTHER_TEXT = {
    *(".adoc", ".org", ".tex", ".toml", ".yaml", ".yml", ".sql", ".proto", ".html", ".css", ".scss", ".vue"),
    *(".svelte", ".php", ".cs", ".kt", ".swift", ".scala", ".lua", ".pl", ".r", ".ex", ".exs", ".hs", ".ml"),
    *(".zig", ".dart", ".clj", ".el", ".jl", ".m", ".tf", ".nix", ".zsh", ".cmake", ".gradle"),
}
_WITHOUT_SUFFIX = {"readme", "changelog", "notes", "todo", "makefile", "dockerfile"}


class Passage(NamedTuple):
    title: str  # the headings or definitions that it stands under
    first: int
    last: int
    text: str


def is_searchable(path: str) -> bool:
    if path.endswith((".md", ".py")):  # the usual case, for speed
        return True
    stem, suffix = os.path.splitext(os.path.basename(path).lower())
    if not suffix:
        return stem in _WITHOUT_SUFFIX
    known = suffix in _OTHER_TEXT or definitions.is_prose(path) or languages.language_of(path)
    return bool(known) and not stem.endswith((".min", "-lock"))


def split(path: str, text: str) -> Iterator[Passage]:
    rows, prose = text.removesuffix("\n").split("\n"), definitions.is_prose(path)
    titles = {1: ""}  # by the line at which each begins to hold
    names: list[str] = []
    for found in definitions.find(path, text):
        names[found.depth :] = [found.name]
        first = found.first
        while not prose and first > 1 and rows[first - 2].lstrip().startswith(("#", "//", "/*", "*")):
            first -= 1  # a comment belongs to what follows it
        titles[first] = (" > " if prose else ".").join(names)
        if not prose:
            titles[found.last + 1] = ".".join(names[:-1])

    starts = sorted(line for line in titles if line <= len(rows))
    gathered: list[int] = []
    for line, after in zip(starts, [*starts[1:], len(rows) + 1], strict=True):
        gathered.append(line)
        if prose or after > len(rows) or sum(map(len, rows[gathered[0] - 1 : after - 1])) >= SHORTEST_CODE:
            title = ", ".join(dict.fromkeys(titles[start] for start in gathered if titles[start]))
            yield from pieces(rows, gathered[0], after - 1, title)
            gathered = []


def pieces(rows: Sequence[str], first: int, last: int, title: str) -> Iterator[Passage]:
    while first <= last:
        if not rows[first - 1].strip():
            first += 1
            continue
        end, size, gap = first, len(rows[first - 1]), 0
        while end < last and (size := size + len(rows[end]) + 1) <= LONGEST:
            gap = end if not rows[end].strip() and size > LONGEST // 3 else gap
            end += 1
        end = gap if gap and end < last else end
        text = "\n".join(rows[first - 1 : end]).rstrip()
        yield Passage(title, first, first + text.count("\n"), text)
        first = end + 1
