"""Guidance cards: short Markdown files, each on one tool or one topic."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from pith.host.files import frontmatter

SHIPPED = Path(__file__).with_name("cards")
THRESHOLD = 2


class Card(NamedTuple):
    name: str
    tool: str  # empty for a knowledge sheet
    keywords: tuple[str, ...]
    body: str

    def score(self, request: str) -> int:
        """`request` comes from `stems`. A word that it holds counts 1, and a phrase 2."""
        return sum(min(len(keyword.split()), 2) for keyword in self.keywords if keyword in request)


def stems(text: str) -> str:
    """Words without their commonest endings, with a space on each side."""
    words = re.findall(r"\w+", text.lower())
    return f" {' '.join(re.sub(r'(?<=...)(?:ing|ed|es|e|(?<!s)s)$', '', word) for word in words)} "


def load(folders: Iterable[Path], complain: Callable[[str], None]) -> list[Card]:
    """A card replaces an earlier one of the same name. An empty one so takes it away."""
    cards: dict[str, Card] = {}
    for folder in folders:
        for path in sorted(folder.glob("*.md")):
            try:
                cards[path.stem] = _read(path)
            except frontmatter.BadFrontMatter as error:
                complain(f"The card {path} {error}.")
    return [card for card in cards.values() if card.body]


def _read(path: Path) -> Card:
    document = frontmatter.load(path)
    listed = document.fields.get("keywords", "")
    phrases = listed.split(",") if isinstance(listed, str) else map(str, listed)
    keywords = tuple(dict.fromkeys(stems(phrase) for phrase in phrases if re.search(r"\w", phrase)))
    card = Card(path.stem, document.text("tool"), keywords, document.body.strip())
    if card.body and not (card.tool or keywords):
        raise frontmatter.BadFrontMatter("can never be chosen: give it `keywords:` or `tool:` in its front matter")
    return card
