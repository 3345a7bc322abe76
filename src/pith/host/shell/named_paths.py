"""The files that a command names in plain words. A guess: a command can always reach a file without naming it."""

import os
import re
import shlex
from collections.abc import Iterator
from glob import iglob
from itertools import islice
from pathlib import Path

from pith.host.shell.syntax import parse

MOST_WORDS = 200
MOST_MATCHES = 50  # of one word with a wildcard
_RUN_A_FILE = re.compile(r"(python|node|ruby|perl|php|deno|bun|tsx|uv|npx|env|source|\.|(ba|z|da)?sh)[\d.]*")
_PROJECT = re.compile(r"^\$\{?\w*(PROJECT_DIR|PWD)(:-[^}]*)?\}?/")


def named_paths(command: str, cwd: Path) -> list[Path]:
    """Those that exist, with links followed."""
    found: dict[Path, None] = {}
    folder, previous = str(cwd), ""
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


def hook_scripts(configuration: object, root: Path, *, plain_only: bool = False) -> list[Path]:
    """The project's files that hooks and MCP servers run, outside the sandbox: from each table with a `command`.

    `plain_only` follows neither a `cwd` nor a variable's default, as in the oldest records of trust.
    """
    found = []
    for command, cwd in _commands(configuration):
        for part in parse(command).parts:
            for word in part.words if part.kind == "command" else []:
                name, from_root = _PROJECT.subn("", word.unquoted)
                name = word.unquoted if plain_only and ":-" in word.unquoted else name
                folder = _PROJECT.sub("", f"{cwd}/") if cwd and not (from_root or plain_only) else ""
                path = Path(os.path.realpath(root / os.path.join(folder, name).replace("\0", "")))
                if _RUN_A_FILE.fullmatch(os.path.basename(name)) or name.startswith("-") or name == "run":
                    continue
                if path.is_relative_to(root) and os.path.isfile(path):
                    found.append(path)
                break
    return list(dict.fromkeys(found))


def _commands(value: object) -> Iterator[tuple[str, object]]:
    """Each with its `cwd`, if it has one."""
    if isinstance(value, dict) and isinstance(command := value.get("command"), str):
        arguments = value.get("args")
        line = f"{command} {shlex.join(map(str, arguments))}" if isinstance(arguments, list) else command
        yield line, value.get("cwd")
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _commands(inner)
