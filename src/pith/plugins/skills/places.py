"""Finds and reads the files that people keep for pith and for other agents."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pith import CodingAgent
from pith.events import Notice
from pith.host.files import frontmatter
from pith.host.folders import real
from pith.host.git import repository

HOLDERS = (".pith", ".agents", ".claude")
MOST_FOLDERS = 5000  # in case a link leads to the whole disk


class Place(NamedTuple):
    folder: Path
    trusted: bool  # the user's own, or in a project that they trust
    project: Path | None  # what an untrusted project's links must stay inside


def find(agent: CodingAgent, kind: str) -> list[Place]:
    """The folders named `kind`, strongest first: the workspace's, those up to its repository's top, the user's."""
    root, home = agent.workspace.origin, real("~")
    upward, top = [root, *root.parents], repository.project_of(root)
    places = []
    for folder in upward[: upward.index(top) + 1]:
        trusted = agent.trusted and folder == root
        if folder != home:
            places += [Place(folder / holder / kind, trusted, None if trusted else top) for holder in HOLDERS]
    own = [agent.workspace.folders.config / kind, *(home / holder / kind for holder in HOLDERS)]
    places += [Place(folder, True, None) for folder in own]
    return [place for place in places if os.path.isdir(place.folder)]


def walk(top: Path, marker: str = "") -> Iterator[Path]:
    """Markdown files, through links. With a `marker`, only files of that name, and nothing below one."""
    waiting = deque([top])
    seen: set[str] = set()
    while waiting and len(seen) < MOST_FOLDERS:
        folder = waiting.popleft()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            names = sorted(name for name in os.listdir(folder) if not name.startswith(".") and name != "node_modules")
        except OSError:
            continue
        found = [name for name in names if (name.lower() == marker if marker else name.lower().endswith(".md"))]
        yield from (folder / name for name in found)
        if not (marker and found) or folder == top:
            waiting += [folder / name for name in names if os.path.isdir(folder / name)]


def read(agent: CodingAgent, place: Place, path: Path) -> frontmatter.Document:
    """A link in a cloned project must not bring the user's other files into the prompt."""
    real = Path(os.path.realpath(path))
    if place.project:
        if not (
            real.is_relative_to(place.project) and Path(os.path.realpath(path.parent)).is_relative_to(place.project)
        ):
            raise frontmatter.BadFrontMatter("links to outside the project, which needs --trust")
        if real.suffix.lower() != ".md" or agent.workspace.hidden(real):
            raise frontmatter.BadFrontMatter("is hidden, or links to a file that is not Markdown")
    return frontmatter.load(real)


def skip(agent: CodingAgent, feature: str, path: Path, fault: object) -> None:
    agent.emit(Notice(feature, f"Skipped {agent.workspace.relative(path)}: it {fault}.", "warning"))
