"""JSON and TOML that people wrote, or that came with a clone. Deep nesting would hang or crash what reads it."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from pith.host.files.text import NotText

DEEPEST = 32
TOO_DEEP = f"is nested too deeply (the limit is {DEEPEST} levels)"
_LONG_KEY = rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{DEEPEST}}}[.=\]]"""


def from_json(text: str) -> Any:
    return _shallow(json.loads, text)


def from_toml(text: str) -> Any:
    if text.count(".") >= DEEPEST and re.search(_LONG_KEY, text):  # tomllib is quadratic in a key's parts
        raise NotText(TOO_DEEP)
    return _shallow(tomllib.loads, text)


def _shallow(parse: Callable[[str], Any], text: str) -> Any:
    try:
        value = parse(text)
    except RecursionError:
        raise NotText(TOO_DEEP) from None
    level = [value]
    for _ in range(DEEPEST + 1):
        holders = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not holders:
            return value
        level = [item for holder in holders for item in holder]
    raise NotText(TOO_DEEP)
