"""Tells the checks that follow a call which files it changed, and what they held before."""

import re
from pathlib import Path

from pith import Action, Call, CodingAgent
from pith.host.files.text import NotText, read_text

LARGEST_FILE = 1 << 20
MOST_FILES = 20
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]{1,4}\b")


class ChangeTracker:
    """Knows the files that a tool declares, and those that a command names, as `sed -i` does."""

    def __init__(self, agent: CodingAgent) -> None:
        self._workspace = agent.workspace
        self._before: dict[str, dict[Path, str]] = {}
        agent.on("checkpoint")(self._remember)

    def changed_by(self, call: Call) -> list[tuple[Path, str, str]]:
        """Each changed file, with its old and its new text."""
        found = ((path, old, _text(path)) for path, old in self._before.pop(call.id, {}).items())
        return [(path, old, new) for path, old, new in found if new and new != old]

    def _remember(self, action: Action) -> None:
        if action.effects.read_only:
            return
        workspace = self._workspace
        names = list(dict.fromkeys(_FILE_NAME.findall(action.effects.command or "")))
        named = map(workspace.resolve, names[:MOST_FILES])
        inside = [path for path in named if path.is_relative_to(workspace.root) and not workspace.hidden(path)]
        before = self._before.setdefault(action.call.id, {})
        for path in (*action.effects.writes[:MOST_FILES], *inside):
            before.setdefault(path, _text(path))


def _text(path: Path) -> str:
    try:
        return read_text(path, LARGEST_FILE)
    except (OSError, NotText):
        return ""
