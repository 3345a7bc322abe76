"""A journal that leaves its large records on disk, so that a long session does not grow in memory."""

from __future__ import annotations

import os
from contextlib import nullcontext
from io import FileIO
from typing import Any, TypeVar

import msgspec

from pith.core.journal import Journal, Record

LARGEST_IN_MEMORY = 250  # bytes of one record's data
T = TypeVar("T")
_NO_DATA = msgspec.Raw()


class LeanJournal(Journal):
    def append(self, kind: str, data: Any, *, parent: int | None = None, sync: bool = False) -> Record:
        record = super().append(kind, data, parent=parent, sync=sync)
        if self._file and (length := len(record.data)) > LARGEST_IN_MEMORY:
            start = os.fstat(self._file.fileno()).st_size - len(b"}\n") - length  # the data is the line's last field
            self.records[record.id] = _Shelved(
                record.id, record.parent, kind, record.time, _NO_DATA, self, start, length
            )
        return record

    def bytes_at(self, start: int, length: int) -> bytes:
        assert self.path
        with nullcontext(self._file) if self._file else FileIO(self.path) as file:
            return os.pread(file.fileno(), length, start)


class _Shelved(Record):
    journal: LeanJournal
    start: int
    length: int

    def read(self, shape: type[T]) -> T:
        return msgspec.json.decode(self.journal.bytes_at(self.start, self.length), type=shape)
