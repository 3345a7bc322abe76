"""The models on disk, and what `local:...` names."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from pith.core.messages import Value
from pith.core.model import ModelError
from pith.host.files import stored
from pith.host.folders import Folders
from pith.models.local import catalogue

_MANIFEST = "model.json"


class Unavailable(ModelError):
    """This model or program cannot be had, though another might."""


class Source(NamedTuple):
    repository: str
    quant: str = ""

    @property
    def name(self) -> str:
        return f"local:{self.repository}" + f":{self.quant}" * bool(self.quant)


class Pulled(NamedTuple):
    name: str
    path: Path  # the GGUF file, or its first part


class _Manifest(Value):
    """Written last, so that a folder without one is an unfinished download."""

    name: str
    file: str


def parse(name: str) -> Source | Path:
    text = name.removeprefix("local:").strip()
    if text.lower().endswith(".gguf"):
        return Path(text).expanduser().absolute()
    text = re.sub(r"^(https://)?(huggingface\.co|hf\.co)/", "", text)
    for entry in catalogue.entries():
        if text.lower() in (entry.title.lower(), entry.repository.lower()):
            return Source(entry.repository, entry.quant)
    if not (parts := re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", text, re.ASCII)):
        raise ModelError(f"{name!r} names no model. Give local:OWNER/REPOSITORY[:QUANT], or local:FILE.gguf.")
    return Source(parts[1], (parts[2] or "").upper())


def folder_of(folders: Folders, source: Source) -> Path:
    return shelf(folders) / re.sub("[/:]", "--", source.name.removeprefix("local:")).lower()


def shelf(folders: Folders) -> Path:
    return folders.cache / "local" / "models"


def find(folders: Folders, source: Source) -> Pulled | None:
    return _read(folder_of(folders, source))


def pulled(folders: Folders) -> list[Pulled]:
    """Largest first."""
    found = filter(None, map(_read, shelf(folders).glob("*")))
    return sorted(found, key=lambda model: -size_of(model.path.parent))


def add(folders: Folders, source: Source, path: Path) -> Pulled:
    stored.write(folder_of(folders, source) / _MANIFEST, _Manifest(source.name, path.name))
    return Pulled(source.name, path)


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _read(folder: Path) -> Pulled | None:
    manifest = stored.read(folder / _MANIFEST, _Manifest, ModelError)
    return Pulled(manifest.name, folder / manifest.file) if manifest and (folder / manifest.file).is_file() else None
