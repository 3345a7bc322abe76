"""JSON and TOML that people wrote, or that came with a clone. Every fault is a ValueError."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from pith.host.files.text import NotText

TOO_DEEP = "is nested too deeply"
_LONG_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}[.=\]]"""


def from_json(text: str) -> Any:
    return _parse(json.loads, text)


def from_toml(text: str) -> Any:
    if re.search(_LONG_KEY, text):  # tomllib is quadratic in a key's parts
        raise NotText(TOO_DEEP)
    return _parse(tomllib.loads, text)


def _parse(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except RecursionError:
        raise NotText(TOO_DEEP) from None
