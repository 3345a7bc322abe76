"""Follows a session's branch, so that each record is read once however long the session grows."""

from __future__ import annotations

from collections.abc import Callable

from pith.core.journal import Record
from pith.core.session import Session


class Trail:
    def __init__(self, session: Session, restart: Callable[[], None]) -> None:
        """`restart` forgets what was gathered. It is called at first, and whenever the session has branched."""
        self._session, self._restart = session, restart
        self._context: object = None
        self._head = 0

    def news(self) -> list[Record]:
        """The records since the last call, oldest first."""
        journal = self._session.journal
        if self._context is self._session.context:
            records = [journal.records[at] for at in range(self._head + 1, journal.head + 1)]
        else:
            self._context = self._session.context
            self._restart()
            records = journal.branch()
        self._head = journal.head
        return records
