"""Finds the workspace files that a task names."""

import os
import re
from collections import defaultdict
from itertools import islice
from pathlib import Path

from pith.host.files import listing
from pith.host.files.names import folded

ATTACHED = "\n\n[attached: "  # begins each file that `@path` adds to a message
MAX_TEXT = 100_000  # characters of a task that are searched
MAX_LISTED = 50_000
_QUOTED = re.compile(r"""(?=([`"'])([^`"'\n\0]{1,300})\1)""")
_WORD = re.compile(r"""[^\s\0`"'“”‘’<>|&;:,=*?!#、。，：；？！（）「」]+""")
_UNBRACKETED = re.compile(r"[^()\[\]{}]+")
_ASCII_PATH = re.compile(r"[\w./-]+", re.ASCII)


def named_files(text: str, root: Path) -> list[Path]:
    """The files under `root` that `text` names, in order of first mention, with links resolved.

    A name is a path (from `root`, or absolute), or the end of exactly one path that git does not ignore.
    A plain lowercase word such as "test" is not a name. No guard is applied: the caller checks what may be read.
    """
    root = root.resolve()
    index: dict[str, list[str]] | None = None
    found: dict[Path, None] = {}
    for spellings in _mentions(text[:MAX_TEXT].partition(ATTACHED)[0]):
        path = next((root / name for name in spellings if os.path.isfile(root / name)), None)
        if path is None:
            index = _index_by_name(root) if index is None else index
            path = next(filter(None, (_only_match(name, index) for name in spellings)), None)
        if path and (real := Path(os.path.realpath(path))).is_relative_to(root):
            found[real] = None
    return list(found)


def _mentions(text: str) -> list[tuple[str, ...]]:
    """For each thing that could be a name, the ways to read it, longest first."""
    mentions = [(match.start(), [match[2]]) for match in _QUOTED.finditer(text) if " " in match[2]]
    for match in _WORD.finditer(text):
        word = match[0].replace("\\", "/")
        # Brackets may belong to a path (app/[id]/page.tsx), and some scripts put no space around a name.
        parts = [word, word.lstrip("([{").rstrip(")]}."), *_UNBRACKETED.findall(word), *_ASCII_PATH.findall(word)]
        mentions.append((match.start(), [name for part in parts for name in (part, part.lstrip("@").rstrip("."))]))
    names = (tuple(dict.fromkeys(filter(_could_be_path, spellings))) for _, spellings in sorted(mentions))
    return list(dict.fromkeys(filter(None, names)))


def _could_be_path(name: str) -> bool:
    return not name.endswith(".") and ("." in name or "/" in name or name != name.lower())


def _index_by_name(root: Path) -> dict[str, list[str]]:
    index = defaultdict(list)
    for path in islice(listing.files(root), MAX_LISTED):
        index[folded(os.path.basename(path))].append(path)
    return index


def _only_match(name: str, index: dict[str, list[str]]) -> Path | None:
    name = folded(name).removeprefix("./")
    matches = [path for path in index.get(os.path.basename(name), ()) if folded(path).endswith(f"/{name}")]
    return Path(matches[0]) if len(matches) == 1 else None
