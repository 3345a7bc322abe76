"""The result of a call that the user declined: written by what asks, and read by what steers."""

from __future__ import annotations

_DECLINED = "Not run: the user said no. "
_WITHOUT_A_REASON = "Do not try it another way; ask what they want."


def declined(reason: str) -> str:
    return _DECLINED + (reason or _WITHOUT_A_REASON)


def reason_given(result: str) -> str:
    """The user's own words, or ""."""
    words = result.removeprefix(_DECLINED) if result.startswith(_DECLINED) else ""
    return "" if words.startswith(_WITHOUT_A_REASON) else words
