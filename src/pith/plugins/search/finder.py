"""What `search` shows: the best passages of the files and of the compacted history, within one result's room."""

import asyncio
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

from pith import CodingAgent, Record, Result, ToolError, events
from pith.host.replay import replay
from pith.host.words import headline
from pith.plugins.search import passages, terms
from pith.plugins.search.index import Hit, Index

MOST_HITS = 20
MOST_PER_FILE = 2
MOST_FROM_HISTORY = 3
LONGEST_EXCERPT = 1200
SHORTEST_EXCERPT = 300


async def find(agent: CodingAgent, query: str, start: Path, limit: int) -> str:
    workspace, index = agent.workspace, agent.state(Index, lambda: Index(agent.workspace, agent.filter))
    for result in agent.records("finished", Result):
        if result.call_id == query.strip():  # compaction's placeholders name this query
            return result.text
    if not (words := terms.words(query)):
        raise ToolError("Give some words to search for. For punctuation or a pattern, use grep.")
    if not start.exists():
        raise ToolError(f"{workspace.show(start)} does not exist. Leave the path out to search everything.")
    cancelled = threading.Event()
    branch = agent.journal.branch() if start == workspace.root else []
    try:
        said = await asyncio.to_thread(_search_history, branch, query, MOST_FROM_HISTORY)
        found = await asyncio.to_thread(index.search, query, start, cancelled)
    except (sqlite3.Error, OSError) as error:
        raise ToolError(f"The index {index.path} cannot be used ({error}). Use grep instead.") from None
    finally:
        cancelled.set()

    room = agent.output_limit - 300
    most = max(1, min(limit if limit > 0 else 5, MOST_HITS, room // (SHORTEST_EXCERPT + 100)))
    hits = _varied(found.hits, most)
    said = said[: max(1, min(MOST_FROM_HISTORY, room // (SHORTEST_EXCERPT + 100) - len(hits)))]
    each = min(LONGEST_EXCERPT + 100, room // max(1, len(hits) + len(said)))
    read = cache(index.read)
    blocks = []
    for hit in hits:
        name, title = workspace.show(hit.path), f" ({hit.title[-120:]})" if hit.title else ""
        rows = read(hit.path).split("\n")[hit.first - 1 : hit.last]
        skipped, text = _excerpt(rows, words, each - len(name + title) - 14)
        first = hit.first + skipped
        last = first + text.count("\n")
        blocks.append(f"{name}:{first}-{last}{title}\n{text}")
    for title, whole in said:
        heading = f"Earlier in this session, {title}:"
        _, text = _excerpt(whole.split("\n"), words, each - len(heading))
        blocks.append(f"{heading}\n{text}")
    if not blocks:
        blocks.append(f"Nothing matches in {found.files} files. Try other words, or grep.")
    elif hits:
        blocks.append("[Cite what you use as path:lines. Read there for more.]")
    if found.waiting:
        blocks.append(f"[{found.waiting:,} files are not indexed yet. Search again to go on, or give a path.]")
    return "\n\n".join(blocks)


def _search_history(branch: list[Record], question: str, most: int) -> list[tuple[str, str]]:
    """What was said before the last compaction: titles and texts, the best first. This blocks."""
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


def _varied(hits: Sequence[Hit], most: int) -> list[Hit]:
    """One file may not crowd out the others."""
    counts: Counter[Path] = Counter()
    preferred: list[Hit] = []
    spare: list[Hit] = []
    for hit in hits:
        counts[hit.path] += 1
        (preferred if counts[hit.path] <= MOST_PER_FILE else spare).append(hit)
    return (preferred + spare)[:most]


def _excerpt(rows: Sequence[str], words: Sequence[str], room: int) -> tuple[int, str]:
    """The run of lines that fits and holds the most of the words, and how many lines come before it."""
    room = max(room, 80)
    stems = {word.casefold()[:5] for word in words}
    folded = (terms.fold(row).casefold() for row in rows)
    held = [{stem for stem in stems if stem in row} for row in folded]
    best, best_count = (0, 1), -1
    for first in range(len(rows)):
        last, size = first + 1, len(rows[first])
        while last < len(rows) and (size := size + len(rows[last]) + 1) <= room:
            last += 1
        if (count := len(set().union(*held[first:last]))) > best_count and (held[first] or not first):
            best, best_count = (first, last), count
    text = "\n".join(rows[best[0] : best[1]]).rstrip()
    if len(text) > room:  # one long line
        places = [at for stem in stems if (at := text.casefold().find(stem)) >= 0]
        begin = max(0, min(places, default=0) - room // 4)
        text = ("[...] " if begin else "") + text[begin : begin + room - 12] + " [...]"
    return best[0], text
