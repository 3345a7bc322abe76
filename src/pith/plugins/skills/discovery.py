"""Finds and reads the skills and commands that people keep for pith and for other agents."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from pith import CodingAgent
from pith.events import Notice
from pith.host.files import frontmatter
from pith.host.folders import real
from pith.host.git import repository
from pith.plugins.skills.templates import Template

AGENT_FOLDERS = (".pith", ".agents", ".claude")
MAX_FOLDERS = 5000  # in case a link leads to the whole disk


def find(agent: CodingAgent, kind: str, filename: str = "") -> Iterator[tuple[Path, Template]]:
    """Each file in a folder named `kind`, with its path from there. Of two with one name, the first should win."""
    root, home = agent.workspace.origin, real("~")
    upward, top = [root, *root.parents], repository.project_of(root)
    projects = [folder for folder in upward[: upward.index(top) + 1] if folder != home]
    bases = [(folder / name, agent.trusted and folder == root) for folder in projects for name in AGENT_FOLDERS]
    bases += [(agent.workspace.folders.config, True), *((home / name, True) for name in AGENT_FOLDERS)]
    for base, trusted in bases:
        for path in _walk(base / kind, filename):
            try:
                if not trusted:
                    _check_link(agent, top, path)
                template = Template(frontmatter.load(real(path)), path, trusted)
                if not (template.description if filename else template.document.body.strip()):
                    raise frontmatter.BadFrontMatter("has no text")
                yield path.relative_to(base / kind), template
            except frontmatter.BadFrontMatter as error:
                agent.emit(Notice(kind, f"Skipped {agent.workspace.relative(path)}: it {error}.", "warning"))


def _walk(top: Path, filename: str) -> Iterator[Path]:
    """Markdown files, through links. With a `filename`, only files of that name, and nothing below one."""
    waiting = deque([top])
    seen: set[str] = set()
    while waiting and len(seen) < MAX_FOLDERS:
        folder = waiting.popleft()
        if (target := os.path.realpath(folder)) in seen:
            continue
        seen.add(target)
        try:
            names = sorted(name for name in os.listdir(folder) if not name.startswith(".") and name != "node_modules")
        except OSError:
            continue
        found = [name for name in names if (name.lower() == filename if filename else name.lower().endswith(".md"))]
        yield from (folder / name for name in found)
        if not (filename and found) or folder == top:
            waiting += [folder / name for name in names if os.path.isdir(folder / name)]


def _check_link(agent: CodingAgent, project: Path, path: Path) -> None:
    """A link in a cloned project must not bring the user's other files into the prompt."""
    target = real(path)
    if not (target.is_relative_to(project) and real(path.parent).is_relative_to(project)):
        raise frontmatter.BadFrontMatter("links to outside the project, which needs --trust")
    if target.suffix.lower() != ".md" or agent.workspace.hidden(target):
        raise frontmatter.BadFrontMatter("is hidden, or links to a file that is not Markdown")
