"""How an output ended, in one line. Exit code 0 proves little: `pytest | tail` has it when the tests fail."""

from __future__ import annotations

import re

from pith.host.words import one_line

LOOKED_AT = 20_000  # characters, from the end
_FAILURE = re.compile(
    r"(?<![\w/.-])(?<!\b0 )(?<!\bno )(?:fail(?:s|ed|ing|ures?)?|\w*(?:error|exception)s?|panic(?:ked)?|fatal|not ok"
    r"|not found|no such file|denied)(?![\w/-]|\.\w|[:=]? ?0\b)",
    re.IGNORECASE,
)


def ending(output: str, width: int) -> str:
    """The last two lines, the second of which is usually the exit code, after the last line that names a failure."""
    rows = [row for row in output[-LOOKED_AT:].split("\n") if row.strip()]
    failure = next((row for row in reversed(rows) if _FAILURE.search(row)), None)
    shown = [failure, *rows[-2:]] if failure and failure not in rows[-2:] else rows[-2:]
    return " / ".join(one_line(row.strip("=-_* \t") or row, width) for row in shown)
