"""Control codes in text: removed from a program's output, or escaped in what the user is asked to approve."""

import re
import unicodedata

ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][0-9A-B])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def plain(text: str) -> str:
    """Text as a terminal would leave it: no colours, and only the last state of a progress bar."""
    text = _CONTROL.sub("", ESCAPES.sub("", text))
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return text


def visible(text: str) -> str:
    """With control codes, and invisible or text-reversing characters, written as escapes."""
    return re.sub(r"[^\n\t -~]", _escaped, text)


def _escaped(match: re.Match[str]) -> str:
    unseen = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
    return match[0].encode("unicode_escape").decode() if unseen else match[0]
