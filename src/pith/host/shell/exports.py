"""Carries exported variables from one bash to the next: as data, so that no command can leave code for a later one."""

import os
import re
import shlex
from collections.abc import Mapping
from functools import lru_cache

_DECLARED = re.compile(
    rb"""^(?:declare -\w+|export) (\w+)=(?:"((?:[^"\\]++|\\.)*+)"|\$'((?:[^'\\]++|\\.)*+)')$""", re.M | re.S
)
_ESCAPED_LETTERS = dict(zip(b"abeEfnrtv", b"\a\b\x1b\x1b\f\n\r\t\v", strict=True))
_FUNCTION = re.compile(r"BASH_FUNC_([\w.:+-]+)(?:%%|\(\))")  # the second ending is Red Hat's and Apple's
_SET_BY_BASH = ("PWD", "SHLVL", "_")


@lru_cache(maxsize=4)  # few commands change anything
def parse(listing: bytes) -> Mapping[str, str]:
    """From the output of `export -p`."""
    variables = {}
    for name, quoted, escaped in _DECLARED.findall(listing):
        value = re.sub(rb"\\([0-7]{1,3}|.)", _unescape, escaped) or re.sub(rb'\\([$`"\\])', rb"\1", quoted)
        variables[name.decode()] = os.fsdecode(value.replace(b"\0", b""))
    return variables


def script(variables: Mapping[str, str]) -> bytes:
    """A function can only be the user's own, from pith's environment: `changes` carries none over."""
    lines = []
    for name, value in variables.items():
        if name.isascii() and name.isidentifier():
            lines.append(f"export {name}={shlex.quote(value)}\n")
        elif (function := _FUNCTION.fullmatch(name)) and value.startswith("() {"):
            lines.append(f"eval {shlex.quote(f'{function[1]} {value}')} && export -f {function[1]}\n")
    return os.fsencode("".join(lines))


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    """What was set, and with None, what was unset."""
    names = (name for name in {**old, **new} if name.isidentifier() and name not in _SET_BY_BASH)
    return {name: new.get(name) for name in names if old.get(name) != new.get(name)}


def changed(variables: Mapping[str, str], by: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**variables, **by}.items() if value is not None}


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code, 8) & 255 if code[0] in b"01234567" else _ESCAPED_LETTERS.get(code[0], code[0])])
