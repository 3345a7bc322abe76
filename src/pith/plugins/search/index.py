"""The full-text index of a workspace's files. It is a cache: it holds filtered text only, and can be made again."""

import os
import re
import sqlite3
import stat
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pith.host.files import listing
from pith.host.files.text import NotText, read_text
from pith.host.folders import private_folder
from pith.host.workspace import Workspace
from pith.plugins.search import passages, terms

VERSION = 1  # in the file's name, so that two versions of pith never share an index
LARGEST_INDEXED = 2 << 20  # bytes
LONGEST_REFRESH = 45  # seconds; the next search goes on from there
BATCH = 500  # files to a transaction
CANDIDATES = 60
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, path TEXT, title TEXT, first INTEGER, last INTEGER);
CREATE INDEX IF NOT EXISTS by_path ON passages (path);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (title, body, tokenize = "{terms.TOKENIZER}");
"""
_UNDECODED = re.compile("[\udc80-\udcff]")  # in a name, which SQLite then cannot store
_UNDER = "(path = :start OR (path > :start || '/' AND path < :start || '0'))"  # '0' is the character after '/'


class Hit(NamedTuple):
    path: Path
    title: str
    first: int
    last: int


class Found(NamedTuple):
    hits: list[Hit]  # the best first
    files: int
    waiting: int  # files that there was no time to index


class Index:
    def __init__(self, workspace: Workspace, mask: Callable[[str], str]) -> None:
        self.workspace, self.mask = workspace, mask
        name = workspace.folders.of_project("search", workspace.root).name
        self.path = workspace.folders.cache / "search" / f"{name}.v{VERSION}.sqlite"
        self._lock = threading.Lock()
        self._not_hidden: dict[str, int] = {}  # files found not to be hidden; asking again each time would be slow
        self._last_synced: object = None  # the index and the files, when they last agreed

    def search(self, question: str, start: Path, cancelled: threading.Event) -> Found:
        """Bring what is under `start` up to date, and rank it. This blocks."""
        with self._lock:
            try:
                return self._search(question, start, cancelled)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
            for ending in ("", "-journal"):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)
            self._last_synced = None
            return self._search(question, start, cancelled)

    def read(self, path: Path) -> str:
        """A file as it is indexed and shown. Filtered whole, before a passage's edge can cut a secret in two."""
        try:
            return self.mask(read_text(path, LARGEST_INDEXED))
        except (OSError, NotText):
            return ""

    def _search(self, question: str, start: Path, cancelled: threading.Event) -> Found:
        private_folder(self.path.parent)
        with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as db:
            db.executescript(f"PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; {SCHEMA}")
            found = self._refresh_and_rank(db, question, start, cancelled)
            if any(self.workspace.hidden(hit.path) for hit in found.hits):  # a new rule hides an indexed file
                self._not_hidden.clear()
                found = self._refresh_and_rank(db, question, start, cancelled)
            return found

    def _refresh_and_rank(self, db: sqlite3.Connection, question: str, start: Path, stop: threading.Event) -> Found:
        scope = {"start": str(start).rstrip("/")}
        with ThreadPoolExecutor(1) as pool:  # most often nothing has changed, so rank while that is being checked
            scan = pool.submit(self._stamps, start)
            hits = self._rank(db, question, scope)
            present, waiting = scan.result(), 0
        if self._last_synced != (self.path.stat().st_mtime_ns, start, present):
            known = dict(db.execute(f"SELECT path, stamp FROM files WHERE {_UNDER}", scope))
            stale = [path for path in known if path not in present]
            stale += [path for path, stamp in present.items() if known.get(path) != stamp]
            waiting = self._update(db, stale, present, stop)
            self._last_synced = None if waiting else (self.path.stat().st_mtime_ns, start, present)
            if not stop.is_set():
                hits = self._rank(db, question, scope)
        return Found([hit for hit in hits if str(hit.path) in present], len(present), waiting)

    def _stamps(self, start: Path) -> dict[str, int]:
        """Links are passed over: what they lead to in the workspace is indexed under its own name."""
        stamps = {}
        paths = filter(passages.is_searchable, listing.files(start)) if start.is_dir() else [str(start)]
        for path in paths:
            try:
                status = os.lstat(path)
            except OSError:
                continue
            stamp = hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))
            if self._not_hidden.get(path) != stamp:
                if not stat.S_ISREG(status.st_mode) or _UNDECODED.search(path) or self.workspace.hidden(Path(path)):
                    continue
                self._not_hidden[path] = stamp
            stamps[path] = stamp
        return stamps

    def _update(self, db: sqlite3.Connection, stale: list[str], stamps: dict[str, int], stop: threading.Event) -> int:
        deadline = time.monotonic() + LONGEST_REFRESH
        for done in range(0, len(stale), BATCH):
            with db:
                db.execute("BEGIN IMMEDIATE")
                for at, path in enumerate(stale[done : done + BATCH], done):
                    if stop.is_set() or time.monotonic() > deadline:
                        return len(stale) - at
                    db.execute("DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE path = ?)", (path,))
                    db.execute("DELETE FROM passages WHERE path = ?", (path,))
                    db.execute("DELETE FROM files WHERE path = ?", (path,))
                    if path in stamps:
                        self._add(db, path, stamps[path])
        return 0

    def _add(self, db: sqlite3.Connection, path: str, stamp: int) -> None:
        db.execute("INSERT INTO files VALUES (?, ?)", (path, stamp))
        name = self.mask(os.path.basename(path).partition(".")[0])
        for title, first, last, text in passages.split(path, self.read(Path(path))):
            row = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", (path, title, first, last)).lastrowid
            values = (row, terms.indexed(f"{name} {title}"), terms.indexed(text))
            db.execute("INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)", values)

    def _rank(self, db: sqlite3.Connection, question: str, scope: dict[str, str]) -> list[Hit]:
        outside = "SELECT 1 FROM files WHERE path < :start || '/' OR path > :start || '0' LIMIT 1"
        narrow = db.execute(outside, scope).fetchone()
        # The + keeps SQLite from running the match once for each row in scope.
        within = f"AND +rowid IN (SELECT id FROM passages WHERE {_UNDER})" if narrow else ""
        best = f"SELECT rowid, bm25(words, 3, 1) AS score FROM words WHERE words MATCH :terms {within}"
        rows = db.execute(
            f"SELECT path, title, first, last FROM ({best} ORDER BY score LIMIT {CANDIDATES}) AS best "
            "JOIN passages ON id = best.rowid ORDER BY score, path, first",
            scope | {"terms": terms.expression(question)},
        )
        return [Hit(Path(path), title, first, last) for path, title, first, last in rows]
