"""Patterns for paths: lines in .gitignore's form, and globs."""

from __future__ import annotations

import re
from collections.abc import Callable

from pith.host.files.text import composed


class Patterns:
    """Lines in .gitignore's form. Paths are relative, and a folder's ends in a slash."""

    def __init__(self, lines: list[str]) -> None:
        from pathspec import lookup_pattern

        self._rules: list[tuple[re.Pattern[str], bool]] = []
        for line in map(composed, lines):
            line = re.sub(r"\r+$", "[\r]", line)  # as in macOS's `Icon\r`, which must not match Icon
            try:
                regex, include = lookup_pattern("gitignore").pattern_to_regex(line)  # type: ignore[attr-defined]
                if regex:
                    self._rules.append((re.compile(re.sub(r"\(\?P<\w+>", "(?:", regex)), include))
            except (ValueError, re.error):
                continue  # as git does
        # Most paths match nothing, and one search says so.
        self._any = re.compile("|".join(f"(?:{rule.pattern})" for rule, _ in self._rules) or "(?!)")

    def verdict(self, path: str) -> bool | None:
        """True if the last line that matches names the path, False if it excepts it."""
        if not self._any.search(path := composed(path)):
            return None
        return next(include for rule, include in reversed(self._rules) if rule.search(path))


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
