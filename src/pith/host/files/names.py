"""File names that look alike: macOS puts a narrow space in a screenshot's name, and nobody types one."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pith.host.files.text import composed

_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_APOSTROPHES = re.compile("[\u2018\u2019\u201b\u02bc\u2032\uff07]")


def folded(name: str) -> str:
    """The same for names that differ only in their kind of space, apostrophe or accent form."""
    return name if name.isascii() else _APOSTROPHES.sub("'", _SPACES.sub(" ", composed(name)))


def respelled(path: Path) -> Path:
    """An absolute path, with each missing part replaced by its folder's only entry that looks the same."""
    if not _has_other_spellings(str(path)):
        return path
    found = Path(path.anchor)
    for part in path.parts[1:]:
        alike = []
        if _has_other_spellings(part) and not os.path.lexists(found / part):
            with suppress(OSError):
                alike = [name for name in os.listdir(found) if folded(name) == folded(part)]
        found /= alike[0] if len(alike) == 1 else part
    return found


def _has_other_spellings(name: str) -> bool:
    return not name.isascii() or " " in name or "'" in name
