"""The models that pith offers, those on disk, and what `local:...` names."""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

import msgspec

from pith.core.messages import Value
from pith.core.model import ModelError
from pith.host.files import stored
from pith.host.folders import Folders
from pith.models.local.sizing import Machine, Shape, fits

_MANIFEST = "model.json"


class Unavailable(ModelError):
    """This model or program is not available, though another might be."""


class Source(Value):
    repository: str
    quant: str = ""

    @property
    def name(self) -> str:
        return f"local:{self.repository}:{self.quant}" if self.quant else f"local:{self.repository}"


class Entry(Source, kw_only=True):
    title: str
    shape: Shape
    download: int = 0  # bytes, if the weights are converted from a larger download
    smoke_test: bool = False  # too small for real work


class Pulled(NamedTuple):
    name: str
    path: Path  # the GGUF file, or its first part


class _Manifest(Value):
    """Written last, so that a folder without one is an unfinished download."""

    name: str
    file: str


def catalogue() -> list[Entry]:
    table = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text())
    return msgspec.convert(table["models"], list[Entry])


def fitting(machine: Machine) -> list[Entry]:
    """Best first."""
    return [entry for entry in catalogue() if fits(entry.shape, machine)]


def is_smoke_test(name: str) -> bool:
    return any(entry.smoke_test and entry.name == name for entry in catalogue())


def parse(name: str) -> Source | Path:
    text = name.removeprefix("local:").strip()
    if text.lower().endswith(".gguf"):
        return Path(text).expanduser().absolute()
    text = re.sub(r"^(https://)?(huggingface\.co|hf\.co)/", "", text)
    for entry in catalogue():
        if text.lower() in (entry.title.lower(), entry.repository.lower()):
            return Source(entry.repository, entry.quant)
    if not (parts := re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", text, re.ASCII)):
        raise ModelError(f"{name!r} names no model. Give local:OWNER/REPOSITORY[:QUANT], or local:FILE.gguf.")
    return Source(parts[1], (parts[2] or "").upper())


def folder_of(folders: Folders, source: Source) -> Path:
    return models_folder(folders) / re.sub("[/:]", "--", source.name.removeprefix("local:")).lower()


def models_folder(folders: Folders) -> Path:
    return folders.cache / "local" / "models"


def find(folders: Folders, source: Source) -> Pulled | None:
    return _read(folder_of(folders, source))


def pulled(folders: Folders) -> list[Pulled]:
    """Largest first."""
    found = filter(None, map(_read, models_folder(folders).glob("*")))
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
