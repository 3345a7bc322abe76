"""The state boundary: one append-only JSONL file per session, whose records form a tree."""

import fcntl
import os
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pith.core.messages import Value

VERSION = 1
T = TypeVar("T")


class JournalError(Exception):
    """The session cannot be opened or saved."""


class Record(Value):
    id: int
    parent: int  # 0 for a root
    kind: str
    time: float
    data: msgspec.Raw  # decoded on demand, so kinds that we do not know are simply kept

    def read(self, shape: type[T]) -> T:
        return msgspec.json.decode(self.data, type=shape)


class _Header(Value):
    pith_session: int


def parse(content: bytes, path: Path) -> dict[int, Record]:
    """Every whole record. A torn or damaged line loses only itself."""
    records: dict[int, Record] = {}
    decode, previous = msgspec.json.Decoder(Record).decode, 0
    for line in content.split(b"\n"):
        try:
            record = decode(line)
        except ValueError:
            with suppress(ValueError):
                if (version := msgspec.json.decode(line, type=_Header).pith_session) > VERSION:
                    raise JournalError(f"{path} is in format {version}; upgrade pith to open it.") from None
            continue
        if record.parent and (record.parent not in records or record.parent >= record.id):
            record = msgspec.structs.replace(record, parent=previous if previous < record.id else 0)
        records[record.id], previous = record, record.id
    return records


class Journal:
    """Holds its file's lock until closed. With no path, it lives in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.id = path.stem if path else os.urandom(6).hex()
        self.records: dict[int, Record] = {}
        self._file: FileIO | None = None
        self._lead = b""  # what must be written before the next record
        if path and path.exists():
            self._open(path)
        self.head = max(self.records, default=0)  # always the newest record

    def append(self, kind: str, data: Any, *, parent: int | None = None, sync: bool = False) -> Record:
        """Save a record. With `sync` it also survives a power cut."""
        raw = msgspec.Raw(msgspec.json.encode(data))
        record = Record(self.head + 1, self.head if parent is None else parent, kind, time.time(), raw)
        if self.path:
            file = self._file or self._open(self.path)
            rest = self._lead + msgspec.json.encode(record) + b"\n"
            size = os.fstat(file.fileno()).st_size
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                if sync:
                    os.fsync(file.fileno())
            except OSError as error:
                with suppress(OSError):  # a record that was not acted on must not turn up later
                    file.truncate(size)
                raise JournalError(f"Cannot save the session to {self.path}: {error.strerror}.") from None
            self._lead = b""
        self.records[record.id], self.head = record, record.id
        return record

    def branch(self) -> list[Record]:
        """The records from the root to the head."""
        line, at = [], self.head
        while at:
            line.append(self.records[at])
            at = line[-1].parent
        return line[::-1]

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _open(self, path: Path) -> FileIO:
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._file = FileIO(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+")
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            content = self._file.readall()
            self.records = parse(content, path)
        except (OSError, JournalError) as error:
            self.close()
            busy = "another pith is using it. Close that one, or start a new session."
            why = busy if isinstance(error, BlockingIOError) else error
            raise JournalError(f"Cannot open session {self.id}: {why}") from None
        header = msgspec.json.encode(_Header(VERSION)) + b"\n"
        if header.startswith(content):  # new, or torn inside its first line
            self._lead = header[len(content) :]
        else:
            self._lead = b"" if content.endswith(b"\n") else b"\n"
        return self._file
