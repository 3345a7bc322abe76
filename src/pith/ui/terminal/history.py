"""What was typed in this folder before. It is private, and passes the secrets filter on its way to disk."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import History

from pith.host.files import atomic
from pith.host.folders import private_folder

Convert = Callable[[str], str]
VERSION = 1
KEPT = 1000  # entries; the file is cut back to these when it has twice as many
_HEADER = json.dumps({"pith_history": VERSION}).encode() + b"\n"


class InputHistory(History):
    """A header line, then one JSON string a line. An error with the file never stops a session."""

    def __init__(self, path: Path, mask: Convert, fold: Convert, warn: Callable[[str], None]) -> None:
        super().__init__()
        self._path, self._mask, self._fold, self._warn = path, mask, fold, warn
        self._usable = True

    def load_history_strings(self) -> Iterable[str]:
        entries: list[str] = []
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                try:
                    value = json.loads(line)
                except ValueError:
                    continue
                if isinstance(value, str):
                    entries.append(value)
                elif isinstance(value, dict) and value.get("pith_history") != VERSION:
                    self._give_up(f"{self._path} is in a newer format; upgrade pith to use it")
                    return []
            if len(entries) > 2 * KEPT:
                atomic.write(self._path, _HEADER + b"".join(map(_line, entries[-KEPT:])), 0o600)
        return [self._fold(entry) for entry in reversed(entries)]

    def store_string(self, string: str) -> None:
        if not self._usable:
            return
        try:
            private_folder(self._path.parent)
            with open(os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
                end = file.tell()
                torn = end and os.pread(file.fileno(), 1, end - 1) != b"\n"
                file.write((b"\n" if torn else b"" if end else _HEADER) + _line(self._mask(string)))
        except OSError as error:
            self._give_up(f"cannot write {self._path}: {error.strerror}")

    def _give_up(self, why: str) -> None:
        self._usable = False
        self._warn(f"What you type is not kept for next time: {why}.")


def _line(entry: str) -> bytes:
    return json.dumps(entry).encode() + b"\n"
