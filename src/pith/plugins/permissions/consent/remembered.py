"""What the user allowed for always in one project. It is kept in pith's folder, out of the model's reach."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from pith import SettingsError
from pith.host.files import stored
from pith.host.folders import Folders, private_folder


class _Stored(msgspec.Struct):
    allow: list[str] = []


class Remembered:
    def __init__(self, folders: Folders, project: Path) -> None:
        self.path = folders.of_project("consent", project).with_suffix(".json")

    def read(self) -> list[str]:
        """Afresh each time, since sub-agents and other sessions add to it."""
        found = stored.read(self.path, _Stored, SettingsError, strict=True)
        return found.allow if found else []

    def add(self, rules: list[str]) -> None:
        self._change(lambda old: list(dict.fromkeys(old + rules)))

    def forget(self, rules: list[str]) -> None:
        self._change(lambda old: [rule for rule in old if rule not in rules])

    def _change(self, change: Callable[[list[str]], list[str]]) -> None:
        lock = os.open(private_folder(self.path.parent), os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            stored.write(self.path, _Stored(change(self.read())))
        finally:
            os.close(lock)
