"""Searches what this session said before its last compaction. The journal has all of it."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from pith import Record, events
from pith.host.replay import replay
from pith.host.words import headline
from pith.plugins.search import passages, terms


def search(branch: list[Record], question: str, most: int) -> list[tuple[str, str]]:
    """Titles and texts, the best first. This blocks."""
    end = max((at for at, record in enumerate(branch) if record.kind == "rewrite"), default=0)
    with closing(sqlite3.connect("")) as db:  # a nameless file, gone when it is closed
        columns = "title UNINDEXED, text UNINDEXED, body"
        db.execute(f'CREATE VIRTUAL TABLE words USING fts5 ({columns}, tokenize = "{terms.TOKENIZER}")')
        for title, text in _messages(branch[:end]):
            rows = text.split("\n")
            for piece in passages.pieces(rows, 1, len(rows), title):
                body = terms.indexed(f"{title}\n{piece.text}")
                db.execute("INSERT INTO words VALUES (?, ?, ?)", (title, piece.text, body))
        best = "SELECT title, text FROM words WHERE words MATCH ? ORDER BY bm25(words), rowid DESC LIMIT ?"
        return db.execute(best, (terms.expression(question), most)).fetchall()


def _messages(records: list[Record]) -> Iterator[tuple[str, str]]:
    for event in replay(records):
        match event:
            case events.TurnStarted(message) | events.Noted(message):
                yield "the user said" if message.by_user else "a note from pith", message.text
            case events.Replied(reply):
                calls = (call for call in reply.calls if call.name not in ("search", "more"))
                arguments = (value for call in calls for value in call.arguments.values() if isinstance(value, str))
                yield "you said", "\n".join([reply.text, *(value for value in arguments if len(value) > 100)])
            case events.CallFinished(call, result) if result.name != "search":
                yield f"result {call.id} of {headline(call)}", result.text
