"""Searches files where `rg` cannot, and prints what `rg` would. It reads them as the read tool does.

It runs as a program of its own because a runaway regex cannot be interrupted in a thread.
Arguments: CONTEXT PATTERN FILE...
"""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pith.host.files import lines, text

LONGEST_LINE = 4000
_PLAIN = re.compile(r"(?:\(\?i\))?[^\\\[(*+?{^$]*")  # if a line has such a pattern, so has the whole text


def scan(path: str, pattern: re.Pattern[str], context: int) -> None:
    before: deque[tuple[int, str]] = deque(maxlen=context)
    after = 0
    for number, line in enumerate(_lines(Path(path), pattern), 1):
        if pattern.search(text.composed(line)):
            while before:
                _show(path, *before.popleft(), "-")
            _show(path, number, line, ":")
            after = context
        elif after:
            _show(path, number, line, "-")
            after -= 1
        else:
            before.append((number, line))


def _lines(path: Path, pattern: re.Pattern[str]) -> Iterator[str]:
    with suppress(text.NotText):
        content = text.decode(text.read_bytes(path)).content
        if not _PLAIN.fullmatch(pattern.pattern) or pattern.search(text.composed(content)):
            yield from lines.split(content)
        return
    with path.open("rb") as raw:  # such as a log that is huge, or full of control codes
        head = raw.read(65536)
    wide = head[:2] in (b"\xff\xfe", b"\xfe\xff")
    if wide or b"\0" not in head:
        with path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace", newline="\n") as file:
            yield from (line.rstrip("\r\n") for line in file)


def _show(path: str, number: int, line: str, mark: str) -> None:
    row = re.sub("[\ud800-\udfff]", "\ufffd", f"\0{number}{mark}{line[:LONGEST_LINE]}\n")
    sys.stdout.buffer.write(os.fsencode(path) + row.encode())


if __name__ == "__main__":
    for name in sys.argv[3:]:
        with suppress(OSError, UnicodeError):
            scan(name, re.compile(text.composed(sys.argv[2])), int(sys.argv[1]))
