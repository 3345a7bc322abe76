"""Where secret values are learned: variables, .env files, and the files that calls name."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from pith.config import parse_dotenv
from pith.guard.secrets import shapes
from pith.guard.secrets.masking import Masker
from pith.workspace.listing import NEVER_LISTED
from pith.workspace.text import NotText, decode, read_bytes, read_text

MOST_FOLDERS = 200  # that are searched for .env files, the shallowest first
MOST_LEARNED = 500  # each value makes every text slower to mask
LARGEST_STUDIED = 1 << 20
_DOTENV = r"\.env(?:rc|[._-].+)?|.+\.env"
_SAMPLE = r"(?i)example|sample|template|\.dist$"
_MEANT_TO_BE_BINARY = r"\.(?:sw\w|un~|gpg|enc|age|zip|gz)$"  # an editor's own file, or a packed copy
# Also lines that a parser passes over: repeated names, broken quotes, and values that were commented out.
_LINE = r"""(?m)^[ \t#]*(?:export )?([\w.-]+)[ \t]*=[ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|["']?(\S+))"""


class Sources:
    def __init__(self, masker: Masker, warn: Callable[[str], None]) -> None:
        self._masker, self._warn = masker, warn
        self._stamps: dict[str, tuple[int, int] | None] = {}  # of .env files, and of folders that may get one
        self._origins: dict[Path, dict[str, str]] = {}

    def learn_variables(self, variables: Iterable[tuple[str, str]]) -> None:
        for name, value in variables:
            value = value.removeprefix("Bearer ")
            if shapes.is_secret(name, value):
                self._masker.learn(value)
            elif "://" in value:
                for password in re.findall(r"://[^:/\s]*:([^/\s]+)@", value):
                    if not shapes.is_ordinary(password):
                        self._masker.learn(password)
                        self._masker.learn(unquote(password))

    def watch(self, path: Path) -> None:
        """A .env file, or a folder for the .env files right in it."""
        if str(path) not in self._stamps:
            self._stamps[str(path)] = None
            self._look_at(str(path))

    def search(self, root: Path) -> None:
        """Watch the .env files of a project's parts."""
        folders = [str(root)]
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        if "env" in entry.name and _is_dotenv(entry.name):
                            self.watch(Path(entry.path))
                    elif len(folders) < MOST_FOLDERS and not entry.name.startswith((".venv", "venv", "node_modules")):
                        folders += [entry.path] * (entry.name not in NEVER_LISTED)

    def refresh(self) -> None:
        """Cheap enough for every chunk of output. A value that has gone from its file stays masked."""
        for path in list(self._stamps):
            self._look_at(path)

    def study(self, path: Path, largest: int = LARGEST_STUDIED) -> dict[str, str]:
        """Each mask that has come from this file, with its value.

        What only its context gives away is learned, as a diff or `tail` may show it without that context.
        """
        origins = self._origins.get(path, {})
        with suppress(OSError, NotText):
            # What /proc holds has no size, and reading it may never end.
            content = decode(read_bytes(path, largest)).content if path.stat().st_size else ""
            if _is_dotenv(path.name):
                self.watch(path)
            for start, end in shapes.in_context(content):
                if len(self._masker) < MOST_LEARNED:
                    self._masker.learn(content[start:end])
            self._masker.mask(content, origins)
            origins |= {mask: mask for mask in re.findall(shapes.MASK, content) if mask not in origins}
        if origins:
            self._origins[path] = origins
        return origins

    def _look_at(self, path: str) -> None:
        with suppress(OSError):
            status = os.stat(path)
            if self._stamps[path] == (stamp := (status.st_ctime_ns, status.st_size)):
                return
            self._stamps[path] = stamp
            if os.path.isdir(path):
                for name in os.listdir(path):
                    if "env" in name and _is_dotenv(name) and os.path.isfile(file := Path(path, name)):
                        self.watch(file)
            elif os.path.isfile(path):
                self._learn_dotenv(Path(path))

    def _learn_dotenv(self, path: Path) -> None:
        try:
            text = read_text(path)
        except NotText as error:
            if not re.search(_MEANT_TO_BE_BINARY, path.name):
                self._warn(f"{path} {error}, so it is not read, and a secret in it may go unmasked.")
            return
        self.learn_variables(parse_dotenv(text)[0].items())
        self.learn_variables((name, "".join(values)) for name, *values in re.findall(_LINE, text))


def _is_dotenv(name: str) -> bool:
    return bool(re.fullmatch(_DOTENV, name)) and not re.search(_SAMPLE, name)
