"""What a server offers. It is kept between runs, so that its tools are known before it has started."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from pith import ToolSpec, Value
from pith.host.files import atomic
from pith.host.folders import private_folder

VERSION = 1
LONGEST_NAME = 64  # the strictest provider's limit


class Prompt(Value):
    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]


class Catalogue(Value, omit_defaults=False):
    version: int = VERSION
    instructions: str = ""
    tools: tuple[ToolSpec, ...] = ()  # under the server's own names
    prompts: tuple[Prompt, ...] = ()
    has_resources: bool = False


def prefix(server: str) -> str:
    return f"mcp__{_safe(server)[:32]}__"


def full_name(server: str, name: str) -> str:
    """A name that every provider takes."""
    whole = prefix(server) + _safe(name)
    if len(whole) <= LONGEST_NAME:
        return whole
    return distinct(whole, name)


def distinct(whole: str, name: str) -> str:
    return f"{whole[: LONGEST_NAME - 7]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def path_for(cache: Path, identity: object) -> Path:
    return cache / "mcp" / f"{hashlib.sha256(repr(identity).encode(errors='replace')).hexdigest()[:24]}.json"


def load(path: Path) -> Catalogue:
    """It is only a cache: one that is missing, damaged or of another version is fetched again."""
    with suppress(OSError, ValueError):
        if (catalogue := msgspec.json.decode(path.read_bytes(), type=Catalogue)).version == VERSION:
            return catalogue
    return Catalogue()


def save(path: Path, catalogue: Catalogue) -> None:
    with suppress(OSError):
        private_folder(path.parent)
        atomic.write(path, msgspec.json.encode(catalogue), 0o600)


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
