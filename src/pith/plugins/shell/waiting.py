"""Waiting for words in a program's output."""

from __future__ import annotations

from pith import ToolError


def first_match(pattern: str, text: str) -> str | None:
    """The line that holds `pattern`, as plain text or as a regular expression, in any case."""
    import regex  # unlike `re`, it can be stopped

    for expression in (regex.escape(pattern), pattern):
        try:
            found = regex.search(expression, text, regex.IGNORECASE | regex.MULTILINE, timeout=0.5)
        except regex.error:
            continue
        except TimeoutError:
            raise ToolError("That pattern takes too long to match. Give a few plain words.") from None
        if found:
            start = text.rfind("\n", 0, found.start()) + 1
            return text[start:].partition("\n")[0][:200]
    return None
