"""Which words a project uses in the open. A password that is also its package's name cannot be hidden everywhere."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pith.host.files import listing
from pith.host.files.text import NotText, read_text
from pith.plugins.secrets import patterns

MOST_FILES = 20_000
MOST_CHARACTERS = 20 << 20
# Not scripts, settings or logs: those are where a password stands without a name.
_SOURCE = re.compile(
    r".*\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kts?|scala|cs|swift|dart|[ch](?:pp|xx)?|cc|rb|php|exs?|lua|vue|svelte|proto)"
    r"|pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml|go\.mod|pom\.xml"
)


def used_in(project: Path, words: set[str]) -> set[str]:
    """Those of the words that are part of a file's name, or stand in source code other than as a password."""
    files = list(islice(listing.files(project), MOST_FILES))
    names = "\n".join([project.name, *(file[len(str(project)) :] for file in files)])
    unseen, room = {word for word in words if word not in names}, MOST_CHARACTERS
    for file in files:
        if not unseen or room < 0:
            break
        if _SOURCE.fullmatch(os.path.basename(file)):
            with suppress(OSError, NotText):
                source = read_text(Path(file))
                room -= len(source)
                unseen = {word for word in unseen if not _is_used(word, source)}
    return words - unseen


def _is_used(word: str, source: str) -> bool:
    for match in re.finditer(re.escape(word), source):
        # A string such as "Summer2024" is more likely the password itself, passed by position.
        quoted = re.fullmatch(r"([\"'`]).*\1", source[max(0, match.start() - 1) : match.end() + 1])
        if not (quoted and re.search(r"\d", word)) and not patterns.stands_as_secret(source, *match.span()):
            return True
    return False
