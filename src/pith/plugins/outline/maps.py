"""Outlines within a budget: of one file, and of a folder, where what other files use most comes first."""

from __future__ import annotations

import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from pith.host import tokens
from pith.host.code import definitions, languages
from pith.host.code.definitions import Definition
from pith.host.files import listing
from pith.host.files.text import NotText, read_text
from pith.host.workspace import Workspace

MOST_FILES = 5000
LONGEST_READING = 15  # seconds
_NAME = re.compile(r"[^\W\d][\w$]*")
_MINOR = re.compile(r"(^|/)(tests?|spec|examples?|vendor|third_party|benchmarks?)/|(^|/)test_|[._](test|spec|min)\.")


def of_file(found: Sequence[Definition], room: int) -> str:
    """Inner levels are left out first. If the top one is still too long, it is thinned evenly."""
    for depth in range(max(definition.depth for definition in found), -1, -1):
        rows = [_row(definition) for definition in found if definition.depth <= depth]
        if len(rows) == len(found) and tokens.of_text("\n".join(rows)) <= room:
            return "\n".join(rows)
        outer = sum(definition.depth < depth for definition in found)
        if tokens.of_text("\n".join(rows)) <= room - 20 or outer <= 3:  # one class, or one title, says too little
            break
    chosen = [definition for definition in found if definition.depth <= depth]
    rows = [_row(definition) for definition in chosen]
    if tokens.of_text("\n".join(rows)) > room - 20:
        rows = [_row(definition._replace(signature=definition.name)) for definition in chosen]
    every = 1
    while every < len(rows) and tokens.of_text("\n".join(rows[::every])) > room - 20:
        every += max(1, every // 4)
    left_out = len(found) - len(rows[::every])
    return "\n".join(rows[::every]) + (f"\n[{left_out} more are left out.]" if left_out else "")


def of_folder(workspace: Workspace, folder: Path, mask: Callable[[str], str], room: int, stop: threading.Event) -> str:
    """This blocks."""
    names = (name for name in listing.files(folder) if languages.language_of(name) or definitions.is_prose(name))
    prefix, deadline = len(str(folder)), time.monotonic() + LONGEST_READING
    ordered = sorted(names, key=lambda name: (bool(_MINOR.search(name[prefix:])), name.count("/")))
    defined: dict[str, list[Definition]] = {}
    mentions: Counter[str] = Counter()  # in how many files each name stands
    unread = max(0, len(ordered) - MOST_FILES)
    for at, name in enumerate(ordered[:MOST_FILES]):
        if stop.is_set() or time.monotonic() > deadline:
            unread = len(ordered) - at
            break
        if (path := Path(name)).is_symlink() or workspace.hidden(path):
            continue
        try:
            text = mask(read_text(path))
        except (OSError, NotText):
            continue
        defined[name] = definitions.find(name, text)
        if not definitions.is_prose(name):
            mentions.update(set(_NAME.findall(text)))
    if not defined:
        return "There is no code or prose here that pith can outline. Use glob."

    chosen: dict[str, set[Definition]] = {}
    room -= 40
    for _, name, ancestry in sorted(_scored(defined, mentions, prefix), key=lambda item: -item[0]):
        new = [definition for definition in ancestry if definition not in chosen.get(name, ())]
        cost = sum(tokens.of_text(_row(definition)) + 1 for definition in new)
        cost += 0 if name in chosen else tokens.of_text(workspace.show(Path(name))) + 1
        if cost <= room:
            room -= cost
            chosen.setdefault(name, set()).update(new)
        elif room < 20:
            break
    rows = []
    for name, kept in chosen.items():
        rows += [workspace.show(Path(name)), *(f" {_row(found)}" for found in defined[name] if found in kept)]
    left_out = sum(map(len, defined.values())) - sum(map(len, chosen.values()))
    if left_out or len(defined) > len(chosen) or unread:
        more = f"{left_out} more definitions, and {len(defined) + unread - len(chosen)} more files"
        rows.append(f"[{more}. Outline a subfolder or a file.]")
    return "\n".join(rows)


def _scored(
    defined: dict[str, list[Definition]], mentions: Counter[str], prefix: int
) -> list[tuple[float, str, list[Definition]]]:
    """Each definition with its score, its file and those that it stands in."""
    definers = Counter(name for found in defined.values() for name in {definition.name for definition in found})
    scored: list[tuple[float, str, list[Definition]]] = [(0.0, name, []) for name in defined if not defined[name]]
    for name, found in defined.items():
        ancestry: list[Definition] = []
        own = []
        for definition in found:
            ancestry = [*ancestry[: definition.depth], definition]
            users = max(0, mentions[definition.name] - definers[definition.name])
            score = 0.5 + math.sqrt(users / definers[definition.name])
            if definitions.is_prose(name):
                score = 0.5
            elif definition.name.isalpha() and definition.name.islower():
                score = 0.5 + (score - 0.5) / 4  # `get` and `name` are mentioned everywhere, and mean other things
            score *= 0.5**definition.depth * (0.3 if definition.name.startswith("_") else 1)
            own.append((score * (0.2 if _MINOR.search(name[prefix:]) else 1), ancestry))
        # Each further definition of a file counts for less, so that the map is wide before it is deep.
        own.sort(key=lambda item: -item[0])
        scored += [(score / math.sqrt(rank), name, ancestry) for rank, (score, ancestry) in enumerate(own, 1)]
    return scored


def _row(definition: Definition) -> str:
    return f"{'  ' * definition.depth}{definition.first}-{definition.last} {definition.signature}"
