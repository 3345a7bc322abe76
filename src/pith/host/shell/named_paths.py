"""The files that a command names in plain words. A guess: a command can always reach a file without naming it."""

from __future__ import annotations

import os
import re
import shlex
from glob import iglob
from itertools import islice
from pathlib import Path

from pith.host.workspace import Workspace

MOST_WORDS = 200
MOST_MATCHES = 50  # of one word with a wildcard


def named_paths(command: str, workspace: Workspace) -> list[Path]:
    """Those that exist, with links followed."""
    found: dict[Path, None] = {}
    folder, previous = str(workspace.shell.cwd), ""
    for word in _words(command[:20_000])[:MOST_WORDS]:
        path = os.path.join(folder, os.path.expanduser(re.sub(r"^(?:--?[\w-]+=|\w+=|@)", "", word)))
        if os.path.lexists(path):
            found[Path(os.path.realpath(path))] = None
            folder = path if previous == "cd" else folder
        elif re.fullmatch(r"[^*?]*[*?][^/]*", word):  # in the last part alone, or the search could be long
            for name in islice(iglob(word, root_dir=folder), MOST_MATCHES):
                found[Path(os.path.realpath(os.path.join(folder, name)))] = None
        previous = word
    return list(found)


def _words(command: str) -> list[str]:
    reader = shlex.shlex(command, posix=True, punctuation_chars=True)
    reader.whitespace_split, reader.commenters = True, ""
    try:
        return [word for word in reader if word and "\0" not in word]
    except ValueError:  # an unclosed quote, as in a here-document
        return re.findall(r"[^\s\0;&|<>()'\"]+", command)
