"""The project's own files that hooks and MCP servers run. To change one is to change what runs outside the sandbox."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from pith.host.shell.syntax import parse

_RUN_A_FILE = re.compile(r"(python|node|ruby|perl|php|deno|bun|tsx|uv|npx|env|source|\.|(ba|z|da)?sh)[\d.]*")


def named_in(configuration: object, root: Path) -> list[Path]:
    """From each table in it that has a `command`, and perhaps `args`."""
    found = []
    for command in _commands(configuration):
        for part in parse(command).parts:
            for word in part.words if part.kind == "command" else []:
                name = re.sub(r"^\$\{?\w*(PROJECT_DIR|PWD)\}?/", "", word.spelled)
                path = Path(os.path.realpath(root / name.replace("\0", "")))
                if _RUN_A_FILE.fullmatch(os.path.basename(name)) or name.startswith("-") or name == "run":
                    continue
                if path.is_relative_to(root) and os.path.isfile(path):
                    found.append(path)
                break
    return list(dict.fromkeys(found))


def _commands(value: object) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(command := value.get("command"), str):
        arguments = value.get("args")
        yield f"{command} {shlex.join(map(str, arguments))}" if isinstance(arguments, list) else command
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _commands(inner)
