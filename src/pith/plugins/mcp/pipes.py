"""A stdio server's process. pith starts it itself, since the SDK takes a second to import."""

from __future__ import annotations

import asyncio
import re

import msgspec

from pith.plugins.hooks.programs import Program

LONGEST_LINE = 64 << 20
MOST_WAITING = 1000
_MESSAGE = re.compile(rb"(?m)^[ \t]*\{.*")


class _Envelope(msgspec.Struct):
    jsonrpc: str
    id: int | str | None = None
    method: str = ""


class Pipes:
    """Passes on the lines that matter. Banners, logs and progress end here, however many there are."""

    def __init__(self) -> None:
        self.program = Program(self._receive)
        self.lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._unfinished = bytearray()
        self._decode = msgspec.json.Decoder(_Envelope).decode

    def _receive(self, data: bytes) -> None:
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            whole, self._unfinished = bytes(self._unfinished) + whole, bytearray()
            for line in _MESSAGE.findall(whole) if b'"jsonrpc"' in whole else ():
                if self._matters(line):
                    self.lines.put_nowait(line)
        if len(self._unfinished) < LONGEST_LINE:
            self._unfinished += rest

    def _matters(self, line: bytes) -> bool:
        try:
            envelope = self._decode(line)
        except (ValueError, RecursionError):
            return False
        if not envelope.method:  # an answer
            return True
        wanted = envelope.id is not None or envelope.method.endswith(("list_changed", "acknowledged"))
        return wanted and self.lines.qsize() < MOST_WAITING
