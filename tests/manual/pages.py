"""Finds the manual's examples, and hands them to the tests that run them."""

import json
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pith.testing import call

ROOT = Path(__file__).parents[2]
TEXT = "\n".join(path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
_TOKENS = MarkdownIt().enable("table").parse(TEXT)
BLOCKS = {token.content for token in _TOKENS if token.type in ("fence", "code_block")}
INLINE = {part.content for token in _TOKENS for part in token.children or () if part.type == "code_inline"}
CLAIMS = set()  # the words by which tests have asked for examples


def find(words):
    """In any page: the inline code that is these words, else the only block or inline code that has them, else None."""
    if words in INLINE:
        return words
    holding = [text for text in BLOCKS if words in text] or [text for text in INLINE if words in text]
    return holding[0] if len(holding) == 1 else None


def runs(**wanted):
    """Gives a test each example as an argument: `@runs(config="[prices]")`. A list gives a list."""

    def claim(words):
        if isinstance(words, list):
            return [claim(one) for one in words]
        CLAIMS.add(words)
        return find(words)

    return pytest.mark.parametrize(list(wanted), [pytest.param(*map(claim, wanted.values()), id="example")])


def fill(line, **values):
    """Puts values in the place of `ID`, `[ID]` or `ID...`."""
    for name, value in values.items():
        line, count = re.subn(rf"\[{name}\]|\b{name}\b(\.\.\.)?", str(value), line, count=1)
        assert count, f"{line} has no {name}"
    return line


def calls(text):
    """The replies that make calls written as `tool{key: value}`, one a line."""
    written = (re.fullmatch(r"(\w+)(\{.*\})", line).groups() for line in text.splitlines())
    return [call(name, **json.loads(re.sub(r"([{,] ?)(\w+):", r'\1"\2":', body))) for name, body in written]
