"""The small JSON files that pith keeps, such as approvals and trust. Each holds its format's version."""

from pathlib import Path
from typing import TypeVar

import msgspec

from pith.host.files import atomic
from pith.host.files.text import NotText, read_text
from pith.host.folders import private_folder

VERSION = 1
T = TypeVar("T", bound=msgspec.Struct)


class _Header(msgspec.Struct):
    version: int


def read(path: Path, shape: type[T], fault: type[Exception], *, strict: bool = False) -> T | None:
    """None for a missing file, and for a damaged one that can be made again. Any other problem raises `fault`."""
    try:
        text = read_text(path)
        if (version := msgspec.json.decode(text, type=_Header).version) <= VERSION:
            return msgspec.json.decode(text, type=shape)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, NotText, msgspec.DecodeError, RecursionError) as error:
        if not strict:
            return None
        raise fault(f"Cannot read {path}: {error}. Fix it, or remove it to be asked again.") from None
    raise fault(f"{path} is in format {version}, from a newer pith. Upgrade pith to read it.")


def write(path: Path, value: msgspec.Struct) -> None:
    private_folder(path.parent)
    content = msgspec.json.encode({"version": VERSION} | msgspec.to_builtins(value))
    atomic.write(path, msgspec.json.format(content) + b"\n", 0o600)
