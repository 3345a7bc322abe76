"""The project's source files as the model may see them, with the changes that are not applied yet."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path, PurePath

from pith.host.code import definitions, languages
from pith.host.code.definitions import Definition
from pith.host.files import lines, listing, text
from pith.host.workspace import Workspace
from pith.plugins.verify.commands import is_test_file, is_test_setup

MOST_FILES = 20_000
LARGEST_SOURCE = 400_000  # bytes; past it, a file is data or generated
SHORT_FILE = 2400  # characters, up to which a file is shown whole
_IMPORTS = re.compile(r"(?m)^.*\b(?:import|require|use|include|source)\b.*$")
Changes = dict[str, str]  # new text by file name, with \n for line endings


class Project:
    def __init__(self, workspace: Workspace, mask: Callable[[str], str] = str) -> None:
        self.workspace, self.root, self.mask = workspace, workspace.root, mask
        self.readable: set[str] = set()  # the files that a read call was allowed for
        self.changes: Changes = {}
        self.overlay: Changes = {}  # for the copy that candidates are tested in, and never applied
        self._originals: dict[str, str | None] = {}

    @cached_property
    def names(self) -> list[str]:
        found = islice(listing.files(self.root), MOST_FILES)
        names = (os.path.relpath(path, self.root) for path in found if not self.workspace.hidden(Path(path)))
        return [name for name in names if "node_modules" not in name.split("/")]

    @cached_property
    def sources(self) -> list[str]:
        """The code that may be changed to make a test pass, which is never a test."""
        return [name for name in self.names if languages.language_of(name) and not is_test(name)]

    def original(self, name: str) -> str | None:
        """The text when it was first looked at. None if there is none that the model may see."""
        if name not in self._originals:
            self._originals[name] = self.on_disk(name)
        return self._originals[name]

    def on_disk(self, name: str) -> str | None:
        path = self.root / name
        if Path(os.path.realpath(path)) != path or self.workspace.hidden(path):
            return None
        try:
            return lines.to_lf(text.decode(text.read_bytes(path, LARGEST_SOURCE)).content)
        except (OSError, text.NotText):
            return None

    def text(self, name: str) -> str:
        return self.changes.get(name, self.overlay.get(name) or self.original(name) or "")

    def rows(self, name: str) -> list[str]:
        return lines.split(self.text(name))

    def shown(self, name: str) -> list[str]:
        """The lines for a prompt. They are masked together, before an excerpt's edge can cut a secret in two."""
        may_be_shown = name in self.readable or self.original(name) is None
        return lines.split(self.mask(self.text(name))) if may_be_shown else []

    def functions(self, name: str) -> list[Definition]:
        return functions(name, self.text(name))

    def imported_by(self, name: str) -> list[str]:
        """The sources that a file may import. It goes by their names alone, so it also finds one that was moved."""
        words = dict.fromkeys(re.findall(r"[\w-]+", " ".join(_IMPORTS.findall(self.text(name)))))
        return [one for word in words for one in self._by_module.get(word, ()) if one != name]

    @cached_property
    def _by_module(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self.sources:
            found[module_name(name)].append(name)
        return found


def module_name(file: str) -> str:
    path = PurePath(file)
    return path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem


def import_root(root: Path, name: str) -> str:
    """The folder from which a file is imported, or "" for a script."""
    folder = Path(name).parent
    packages = [one for one in (folder, *folder.parents) if one.name and (root / one / "__init__.py").exists()]
    if packages:
        return str(packages[-1].parent)
    return str(folder) if str(folder) in (".", "src", "lib") else ""


def is_test(name: str) -> bool:
    return is_test_file(name) or is_test_setup(name)


@lru_cache(maxsize=4096)
def outline(name: str, source: str) -> list[Definition]:
    return definitions.find(name, source) if languages.language_of(name) else []


def functions(name: str, source: str) -> list[Definition]:
    """The definitions that hold no others."""
    found = outline(name, source)
    return [one for one, after in zip(found, [*found[1:], None], strict=False) if not after or after.depth <= one.depth]


def owners(name: str, source: str, inner: Definition) -> list[Definition]:
    """The classes or modules around a definition, outermost first."""
    return [one for one in outline(name, source) if one.depth < inner.depth and one.first <= inner.first <= one.last]
