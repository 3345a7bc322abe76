"""Patterns for paths: lines in .gitignore's form, and globs."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from pith.host.files.text import composed


class Patterns:
    """Lines in .gitignore's form. Paths are relative, and a folder's ends in a slash."""

    def __init__(self, lines: Iterable[str]) -> None:
        from pathspec import PathSpec
        from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

        rules = []
        for line in map(composed, lines):
            with suppress(ValueError, re.error):  # git skips a bad line too
                # macOS's `Icon\r` must not match Icon.
                rules.append(GitIgnoreBasicPattern(re.sub(r"\r+$", "[\r]", line)))
        # Not GitIgnoreSpec: after `*` and `!*/` it calls each folder ignored, and a walk would enter none.
        self._spec = PathSpec(rules)

    def verdict(self, path: str) -> bool | None:
        """True if the last line that matches names the path, False if it excepts it."""
        return self._spec.check_file(composed(path)).include


def glob_matcher(pattern: str) -> Callable[[str], bool]:
    """For relative paths. A pattern with no slash matches at any depth; {a,b} and ** work."""
    pending = [pattern]
    expanded: list[str] = []
    while pending and len(pending) + len(expanded) < 1000:
        text = pending.pop()
        if group := re.search(r"\{([^{}]*,[^{}]*)\}", text):
            pending += [text[: group.start()] + choice + text[group.end() :] for choice in group[1].split(",")]
        else:
            expanded.append(re.sub(r"^\./", "/", text))
    if pattern.startswith("!"):
        expanded.insert(0, "*")
    patterns = Patterns(expanded)
    return lambda path: bool(patterns.verdict(path))
