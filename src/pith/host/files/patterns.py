"""Patterns for paths: lines in .gitignore's form, and globs."""

import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import product

from pith.host.files.text import composed

MOST_BRACKETS = 6  # pairs in a glob that are read both ways


class Patterns:
    """Lines in .gitignore's form. Paths are relative, and a folder's ends in a slash."""

    def __init__(self, lines: Iterable[str]) -> None:
        from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

        rules = []
        for line in map(composed, lines):
            # git skips a bad line too. Python would warn of a nested set in [[...slug]].
            with suppress(ValueError, re.error), warnings.catch_warnings(action="ignore"):
                # macOS's `Icon\r` must not match Icon.
                rules.append(GitIgnoreBasicPattern(re.sub(r"\r+$", "[\r]", line)))
        # Not GitIgnoreSpec: after `*` and `!*/` it calls each folder ignored, and a walk would enter none.
        self._rules = [(rule.regex.search, rule.include) for rule in reversed(rules) if rule.regex]

    def verdict(self, path: str) -> bool | None:
        """True if the last line that matches names the path, False if it excepts it."""
        path = composed(path).removeprefix("./").removeprefix("/")
        for search, include in self._rules:
            if search(path):
                return include
        return None


def glob_matcher(pattern: str) -> Callable[[str], bool]:
    """For relative paths. A pattern with no slash matches at any depth; {a,b} and ** work.

    Brackets are a set of characters, and also stand for themselves, as in app/[sku]/page.tsx.
    """
    pending = [pattern]
    expanded: list[str] = []
    while pending and len(pending) + len(expanded) < 1000:
        text = pending.pop()
        if group := re.search(r"\{([^{}]*,[^{}]*)\}", text):
            pending += [text[: group.start()] + choice + text[group.end() :] for choice in group[1].split(",")]
        else:
            expanded += _bracket_readings(re.sub(r"^\./", "/", text))
    if pattern.startswith("!"):
        expanded.insert(0, "*")
    patterns = Patterns(expanded)
    return lambda path: bool(patterns.verdict(path))


def _bracket_readings(pattern: str) -> list[str]:
    parts = re.split(r"((?<!\\)\[+[^\]/]*\]+)", pattern, maxsplit=MOST_BRACKETS)
    choices = [(part, re.sub(r"[\[\]]", r"\\\g<0>", part)) if at % 2 else (part,) for at, part in enumerate(parts)]
    return ["".join(reading) for reading in product(*choices)]
