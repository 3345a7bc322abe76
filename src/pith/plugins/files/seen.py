"""How much of which version of each file the model has seen, so that it overwrites nothing unseen."""

from __future__ import annotations

import hashlib
from pathlib import Path

from pith import CodingAgent, Value

LARGEST_COPY = 200_000
MOST_COPIES = 50


class Sight(Value):
    path: str
    digest: str
    lines: int  # read, from the first on
    whole: bool


class Seen:
    """Kept in the journal, so that it follows a resume or a rewind."""

    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self._copies: dict[str, bytes] = {}  # only to show what changed
        self._sights: dict[str, Sight] = {}
        self._context: object = None

    def last(self, path: Path) -> Sight | None:
        if self._context is not self._agent.context:  # the session was opened, or has branched
            self._context = self._agent.context
            self._sights = {sight.path: sight for sight in self._agent.records("files.seen", Sight)}
        return self._sights.get(str(path))

    def current(self, path: Path, data: bytes) -> Sight | None:
        sight = self.last(path)
        return sight if sight and sight.digest == _digest(data) else None

    def copy(self, path: Path) -> bytes | None:
        data = self._copies.get(str(path))
        return data if data is not None and self.current(path, data) else None

    def saw(self, path: Path, data: bytes, lines: int, whole: bool) -> None:
        sight = Sight(str(path), _digest(data), lines, whole)
        if sight != self.last(path):
            self._agent.record("files.seen", sight)
            self._sights[sight.path] = sight
        self._copies.pop(sight.path, None)
        if len(data) <= LARGEST_COPY:
            self._copies[sight.path] = data
        if len(self._copies) > MOST_COPIES:
            del self._copies[next(iter(self._copies))]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
