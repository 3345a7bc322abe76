"""Finds the manual's examples, and hands them to the tests that run them."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pith.testing import call

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# The code in a line of prose or a table that counts as an example.
INLINE = re.compile(
    r"""[\w.-]+\ =\ | --set\ [a-z] | PITH_\w+=   # a setting with its value
    | (.*[(|]\ ?)?pith\ [^<]                     # a command line
    | (pipx?|uv\ tool)\ install\ | git\ worktree\ | scripts/\w+(\ |$) | \S*python\ benchmarks/
    | /(?!(tmp|name|command)$)[a-z][\w:]*(\ |$)  # a slash command
    | !`                                         # a command inside a skill
    | \w+\{.*\}$                                 # a tool's call or signature
    """,
    re.VERBOSE,
)
CLAIMS = set()  # (page, words), for each example that a test has asked for


@cache
def examples(page):
    found = set()
    for token in MarkdownIt().enable("table").parse(PAGES[page].read_text()):
        if token.type in ("fence", "code_block"):
            found.add(token.content)
        found |= {
            part.content for part in token.children or () if part.type == "code_inline" and INLINE.match(part.content)
        }
    return found


def find(page, words):
    """The example that is these words, or else the only one that holds them, or else None."""
    holding = [text for text in examples(page) if words in text]
    return words if words in holding else holding[0] if len(holding) == 1 else None


def runs(page, **wanted):
    """Gives a test each example as an argument: `@runs("hooks.md", config="[[hooks]]")`. A list gives a list."""

    def claim(words):
        if isinstance(words, list):
            return [claim(one) for one in words]
        CLAIMS.add((page, words))
        return find(page, words)

    return pytest.mark.parametrize(list(wanted), [pytest.param(*map(claim, wanted.values()), id=page)])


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
