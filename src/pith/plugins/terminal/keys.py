"""Keys, from the names that models give them to those that tmux knows."""

from __future__ import annotations

import re

from pith import ToolError

_NAMED = {
    name.lower(): name
    for name in (
        *("Enter", "Escape", "Tab", "BTab", "Space", "BSpace", "DC", "Up", "Down", "Left", "Right"),
        *("Home", "End", "PageUp", "PageDown", *(f"F{number}" for number in range(1, 13))),
    )
} | {"return": "Enter", "esc": "Escape", "backspace": "BSpace", "delete": "DC"}


def key_name(key: str) -> str:
    """A key as tmux spells it. tmux would type an unknown name out as text."""
    if len(key) == 1 and key.isprintable():
        return key
    if named := _NAMED.get(key.lower().removeprefix("arrow")):
        return named
    if chord := re.fullmatch(r"(?i)(?:(c|ctrl|control)[-+]|(\^)|(?:m|alt|meta)[-+])(.+)", key):
        rest = key_name(chord[3])
        return f"C-{rest.lower() if len(rest) == 1 else rest}" if chord[1] or chord[2] else f"M-{rest}"
    raise ToolError(f"{key!r} is not a key. Use line for text. Keys are single characters, Enter, Up, Escape, C-c...")
