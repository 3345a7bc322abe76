"""A run on disk: results.jsonl, whose first line says what was run, and each job's journals."""

from __future__ import annotations

import fcntl
import os
from contextlib import suppress
from io import FileIO
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from pith.core.messages import Json, Value
from pith.evals.task import Artifacts, EvalError, Row
from pith.host.files import atomic
from pith.host.folders import private_folder

VERSION = 1


class RunConfig(Value, omit_defaults=False):
    """Two runs with equal configurations measure the same thing, so one can resume the other."""

    suite: str
    protocol: str
    agent: str
    model: str
    settings: Json
    seconds: float


class Header(Value, omit_defaults=False):
    pith_eval: int
    plan: RunConfig
    pith: str
    hardware: str
    started: str


class Results:
    _file: FileIO  # only while a run is adding to it

    def __init__(self, folder: Path, header: Header, rows: list[Row]) -> None:
        self.folder, self.header = folder, header
        self.rows = {row.key: row for row in rows}  # a later row for a job replaces its fault

    @classmethod
    def read(cls, place: Path) -> Results:
        path = place / "results.jsonl" if place.is_dir() else place
        try:
            first, *rest = path.read_bytes().split(b"\n")
            if (version := msgspec.json.decode(first)["pith_eval"]) > VERSION:
                raise EvalError(f"{path} is in format {version}. Upgrade pith to read it.")
            header = msgspec.json.decode(first, type=Header)
        except (OSError, ValueError, LookupError, TypeError):
            raise EvalError(f"{place} holds no results of pith eval. Name the folder that a run printed.") from None
        rows = []
        for line in rest:
            with suppress(ValueError):  # half written at a kill: that job is run again
                rows.append(msgspec.json.decode(line, type=Row))
        return cls(path.parent, header, rows)

    @classmethod
    def begin(cls, folder: Path, header: Header) -> Results:
        path = private_folder(folder) / "results.jsonl"
        if not path.exists():
            atomic.write(path, msgspec.json.encode(header) + b"\n", 0o600)
        results = cls.read(folder)
        old, new = asdict(results.header.plan), asdict(header.plan)
        if differing := [key for key in new if old[key] != new[key]]:
            raise EvalError(f"{folder} holds a run with another {' and '.join(differing)}. Choose another --out.")
        results._file = path.open("ab", buffering=0)
        try:
            fcntl.flock(results._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            results.close()
            raise EvalError(f"Another pith eval is writing to {folder}. Wait, or choose another --out.") from None
        if not path.read_bytes().endswith(b"\n"):
            results._file.write(b"\n")
        return results

    def add(self, row: Row, journals: Artifacts) -> None:
        if journals:
            row = replace(row, journal=f"journals/{row.variant}/{row.task}/{row.trial}")
            for name, content in journals.items():
                atomic.write(self.folder / row.journal / name, content, 0o600)
        self._file.write(msgspec.json.encode(row) + b"\n")
        os.fsync(self._file.fileno())
        self.rows[row.key] = row

    def close(self) -> None:
        self._file.close()

    def by_variant(self) -> dict[str, list[Row]]:
        grouped: dict[str, list[Row]] = {"default": []}
        for _, row in sorted(self.rows.items()):
            grouped.setdefault(row.variant, []).append(row)
        return grouped
