"""Finds and reads instruction files, and the files that they import with `@path`."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pith import CodingAgent
from pith.events import Notice
from pith.host.boundary import within
from pith.host.files import frontmatter, markdown
from pith.host.files.text import NotText, read_text
from pith.host.folders import real
from pith.host.git import repository

MOST_HOPS = 5  # of imports
MOST_FILES = 50  # for one folder
_IMPORT = re.compile(r"(?<![^\s(*_])@((?:\\ |[^\s#])+)")
_MEANT_AS_A_FILE = re.compile(r"(~|\.\.?)?/.+|.+\.(mdc?|txt)", re.IGNORECASE)  # unlike @alice or @types/node


class RulesFile(NamedTuple):
    path: Path
    text: str
    folder: Path  # where it applies, or the user's own folder that it came from

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


class Warned(set[str]):
    """Files are read again after a compaction and for each sub-agent, but the user is told once."""


class Reader:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent, self.workspace = agent, agent.workspace
        self.top = repository.project_of(agent.workspace.root)
        claude = real(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")
        self.own_folders = [claude, agent.workspace.folders.config]

    def load(self, folder: Path) -> list[RulesFile]:
        """A folder's files, each followed by what it imports. No file and no text comes twice."""
        seen: set[Path] = set()
        own = folder in self.own_folders
        claude = folder if own else folder / ".claude"
        found = list(self._follow(folder / "AGENTS.md", folder, seen, own))
        if found:
            self._report_shadowed(folder / "CLAUDE.md", found, seen)
        else:
            found += self._follow(folder / "CLAUDE.md", folder, seen, own)
        others = [] if own else [claude / "CLAUDE.md"]
        others += [*sorted(claude.glob("rules/**/*.md")), folder / "CLAUDE.local.md"]
        for path in others:
            found += self._follow(path, folder, seen, own)
        distinct: dict[str, RulesFile] = {}
        for rules in found:
            distinct.setdefault(rules.text, rules)
        return list(distinct.values())

    def _follow(self, path: Path, folder: Path, seen: set[Path], own: bool, hops: int = 0) -> Iterator[RulesFile]:
        """`own` says that only the user's own files led here."""
        if not os.path.isfile(path) or (target := real(path)) in seen:
            return
        try:
            self._check(path, target, own, hops)
            if len(seen) >= MOST_FILES:
                raise NotText(f"is past the limit of {MOST_FILES} files")
            text = self.agent.filter(read_text(target)).strip()
        except (OSError, NotText) as error:
            self._skip(path, f"cannot be read: {error.strerror}" if isinstance(error, OSError) else str(error))
            return
        seen.add(target)
        if not (own or hops) and (patterns := _only_for(text)):
            text = f"Read this file before you work on: {patterns}"
        if text:
            yield RulesFile(path, text, folder)
        own = own and (not hops or within(target, self.own_folders) or not target.is_relative_to(self.top))
        for name in dict.fromkeys(_imports(text)):
            imported = Path(os.path.normpath(target.parent / os.path.expanduser(name)))
            if not os.path.isfile(imported) and _MEANT_AS_A_FILE.fullmatch(name):
                self._skip(imported, f"is imported by {self.workspace.relative(path)}, but there is no such file")
            yield from self._follow(imported, folder, seen, own, hops + 1)

    def _check(self, path: Path, target: Path, own: bool, hops: int) -> None:
        if hops > MOST_HOPS:
            raise NotText(f"is more than {MOST_HOPS} imports deep")
        if own and path.is_relative_to(self.workspace.folders.config) and path.suffix == ".md":
            return  # that folder is hidden from the model's tools, not from its prompt
        if self.workspace.hidden(path) or self.workspace.hidden(target) or self.workspace.boundary.hides(target):
            raise NotText("is hidden from the model")
        inside = target.is_relative_to(self.top) and ".git" not in target.relative_to(self.top).parts
        if not (own or inside or hops):
            raise NotText("is a link that leads out of the project")
        if not (own or inside or self.agent.trusted):
            raise NotText("is imported from outside the project, which needs --trust")

    def _report_shadowed(self, path: Path, found: list[RulesFile], seen: set[Path]) -> None:
        """Not when it only repeats AGENTS.md or points to it, as most do."""
        if not os.path.isfile(path) or real(path) in seen:
            return
        try:
            text = read_text(real(path)).strip()
        except (OSError, NotText):
            return
        points = "AGENTS.md" in text and len(text.split("\n")) <= 3
        if text and not points and text != found[0].text:
            self._skip(path, "gives way to the AGENTS.md beside it. Add the line @CLAUDE.md there to load both", "info")

    def _skip(self, path: Path, why: str, level: Literal["info", "warning"] = "warning") -> None:
        text, warned = f"Skipped {self.workspace.relative(path)}: it {why}.", self.agent.top.state(Warned)
        if text not in warned:
            warned.add(text)
            self.agent.emit(Notice("instructions", text, level))


def _imports(text: str) -> list[str]:
    names = _IMPORT.findall(markdown.CODE.sub("`", text)) if "@" in text else []
    return [name.replace("\\ ", " ").rstrip(".,;:!?)*_") for name in names]


def _only_for(text: str) -> str:
    """The patterns in `paths`, with which a file in .claude/rules limits itself."""
    try:
        return ", ".join(frontmatter.parse(text).words("paths"))
    except frontmatter.BadFrontMatter:
        return ""
