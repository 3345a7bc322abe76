"""Searches what this session said before its last compaction. The journal has all of it."""

from __future__ import annotations

import sqlite3
from contextlib import closing

from pith import Call, Record, Reply, Result, UserMessage
from pith.core.session import Session
from pith.host.words import headline
from pith.plugins.search import passages, terms

RECORDED = ("user", "note", "reply", "finished")


def result_of(session: Session, call_id: str) -> str | None:
    """A call's result, whole."""
    if call_id in session.context.call_order:
        for record in reversed(session.journal.branch()):
            if record.kind == "finished" and (result := record.read(Result)).call_id == call_id:
                return result.text
    return None


def compacted(session: Session) -> list[Record]:
    """The messages from before the last rewrite."""
    branch = session.journal.branch()
    end = next((at for at in reversed(range(len(branch))) if branch[at].kind == "rewrite"), 0)
    return [record for record in branch[:end] if record.kind in RECORDED]


class History:
    """Indexed when first searched, so a session that never looks back pays nothing."""

    def __init__(self) -> None:
        self._db: sqlite3.Connection | None = None
        self._indexed: list[int] = []
        self._calls: dict[str, Call] = {}

    def search(self, records: list[Record], question: str, most: int) -> list[tuple[str, str]]:
        """Titles and texts, the best first. This blocks."""
        if not self._db or self._indexed != [record.id for record in records[: len(self._indexed)]]:
            self.close()  # the session has branched
            self._db = sqlite3.connect("", check_same_thread=False)  # a nameless file, gone when it is closed
            columns = "title UNINDEXED, text UNINDEXED, body"
            self._db.execute(f'CREATE VIRTUAL TABLE words USING fts5 ({columns}, tokenize = "{terms.TOKENIZER}")')
        with self._db as db:
            for record in records[len(self._indexed) :]:
                title, text = self._describe(record)
                rows = text.split("\n")
                for piece in passages.pieces(rows, 1, len(rows), title):
                    body = terms.indexed(f"{title}\n{piece.text}")
                    db.execute("INSERT INTO words VALUES (?, ?, ?)", (title, piece.text, body))
                self._indexed.append(record.id)
        best = "SELECT title, text FROM words WHERE words MATCH ? ORDER BY bm25(words), rowid DESC LIMIT ?"
        with closing(self._db.execute(best, (terms.expression(question), most))) as found:
            return list(found)

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db, self._indexed = None, []

    def _describe(self, record: Record) -> tuple[str, str]:
        if record.kind == "reply":
            reply = record.read(Reply)
            self._calls = {call.id: call for call in reply.calls}
            calls = (call for call in reply.calls if call.name not in ("search", "more"))
            arguments = (value for call in calls for value in call.arguments.values() if isinstance(value, str))
            return "you said", "\n".join([reply.text, *(value for value in arguments if len(value) > 100)])
        if record.kind == "finished":
            result = record.read(Result)
            call = self._calls.get(result.call_id, Call(result.call_id, result.name))
            return f"result {call.id} of {headline(call)}", result.text * (result.name != "search")
        message = record.read(UserMessage)
        return "the user said" if message.by_user else "a note from pith", message.text
