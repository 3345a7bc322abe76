"""What the user is asked to approve must be what they see."""

from __future__ import annotations

import re
import unicodedata


def visible(text: str) -> str:
    """With control codes, and characters that vanish or turn text around, spelled out."""
    return re.sub(r"[^\n\t -~]", _spelled, text)


def _spelled(match: re.Match[str]) -> str:
    unseen = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
    return match[0].encode("unicode_escape").decode() if unseen else match[0]
