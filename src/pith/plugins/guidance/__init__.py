"""Appends the cards, short Markdown files on one tool or topic, that a step calls for. None is given twice."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta

from pith import Call, CodingAgent, Plugin, Request, Result, Section, UserMessage
from pith.events import Notice
from pith.host import tokens
from pith.host.files import frontmatter

SHIPPED = Path(__file__).with_name("cards")
CARD_FORMAT = 1
THRESHOLD = 2  # the score at which a card fits a request
GIVEN = "guidance.given"
LONGEST_REQUEST = 4000  # characters that are scored. Past that it is pasted material, which matches anything.
MOST_TOPICS = 2  # for one request


class GuidanceSettings(Section):
    guidance_budget: Annotated[int, Meta(ge=0)] = 300
    """Tokens of guidance cards that one step may be given."""
    guidance_skip: tuple[str, ...] = ("bash", "edit", "read", "write")  # they did not help in the ablation
    """Built-in cards that are not given. Your own cards of these names are."""


PLUGIN = Plugin(
    "guidance",
    "Adds a short card of advice when a step calls for one.",
    stage="assist",
    after=["overview"],
    settings=GuidanceSettings,
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    guide = Guide(agent)
    agent.on("session_start")(guide.load_given)
    agent.on("branch")(guide.load_given)
    agent.on("turn_start")(guide.note_request)
    agent.on("after_tool")(guide.note_result)
    agent.on("before_request")(guide.advise)


class Card(NamedTuple):
    name: str
    tool: str  # empty for a card on a topic
    keywords: tuple[str, ...]
    body: str

    def score(self, request: str) -> int:
        """`request` comes from `stems`. A word that it holds counts 1, and a phrase 2."""
        return sum(min(len(keyword.split()), 2) for keyword in self.keywords if keyword in request)


class Guide:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent, self._settings = agent, agent.settings_of(GuidanceSettings)
        self._request = ""  # until it has been scored
        self._failed: list[str] = []  # tools of the last step, oldest first
        self._used: list[str] = []
        self._given: set[str] = set()

    @cached_property
    def _cards(self) -> list[Card]:
        workspace = self.agent.workspace
        folders = [SHIPPED, workspace.folders.config / "cards"]
        project = workspace.root / ".pith/cards"
        # Plain text needs no trust. A link could bring any file into the prompt, though.
        if all(path.resolve().is_relative_to(project) for path in (project, *project.glob("*.md"))):
            folders.append(project)
        else:
            self._warn(f"Skipped the cards in {project}, as a link there leads out of the folder.")
        cards = load_cards(folders, self._warn, [SHIPPED / f"{name}.md" for name in self._settings.guidance_skip])
        for card in cards:
            if tokens.of_text(card.body) > self._settings.guidance_budget >= 200:
                self._warn(f"The card {card.name} is longer than guidance_budget, so it is never given.")
        return cards

    def load_given(self) -> None:
        self._given = set(self.agent.records(GIVEN, str))

    def note_request(self, message: UserMessage) -> None:
        self._request, self._failed, self._used = message.text[:LONGEST_REQUEST], [], []

    def note_result(self, result: Result, call: Call) -> None:
        (self._failed if result.status in ("error", "refused") else self._used).append(call.name)

    def advise(self, request: Request) -> None:
        agent = self.agent
        wanted = self._wanted() if agent.turn.running else []
        self._request, self._failed, self._used = "", [], []
        room, chosen = min(self._settings.guidance_budget, agent.model.info.window // 25), []
        for card in wanted:
            if card.name not in self._given and (size := tokens.of_text(card.body)) <= room:
                room -= size
                chosen.append(card)
                self._given.add(card.name)
                agent.record(GIVEN, card.name)
        if chosen:
            agent.note("\n\n".join(card.body for card in chosen))
            agent.emit(Notice("guidance", f"Gave the model advice on: {', '.join(card.name for card in chosen)}."))

    def _wanted(self) -> list[Card]:
        """Best first: for the last error, for recent use, and then for the request."""
        cards = [card for card in self._cards if not card.tool or card.tool in self.agent.tools]
        by_tool = [card for tool in (*self._failed[::-1], *self._used[::-1]) for card in cards if card.tool == tool]
        words = stems(self._request)
        scored = sorted(cards, key=lambda card: -card.score(words)) if self._request else []
        fitting = [card for card in scored if card.score(words) >= THRESHOLD and card.name not in self._given]
        by_intent = [card for card in fitting if card.tool][:1]
        return by_tool + by_intent + [card for card in fitting if not card.tool][:MOST_TOPICS]

    def _warn(self, text: str) -> None:
        if not self.agent.parent:
            self.agent.emit(Notice("guidance", text, "warning"))


def stems(text: str) -> str:
    """Words without their commonest endings, with a space on each side."""
    words = re.findall(r"\w+", unicodedata.normalize("NFC", text).lower())
    return f" {' '.join(re.sub(r'(?<=...)(?:ing|ed|es|e|(?<!s)s)$', '', word) for word in words)} "


def load_cards(folders: Iterable[Path], warn: Callable[[str], None], skipped: Iterable[Path] = ()) -> list[Card]:
    """A card replaces an earlier one of the same name. So an empty one removes it."""
    cards, left_out = dict[str, Card](), set(skipped)
    for folder in folders:
        for path in sorted(set(folder.glob("*.md")) - left_out):
            try:
                cards[path.stem] = _read_card(path)
            except frontmatter.BadFrontMatter as error:
                warn(f"The card {path} {error}.")
    return [card for card in cards.values() if card.body]


def _read_card(path: Path) -> Card:
    document = frontmatter.load(path)
    if not re.fullmatch(r"[1-9][0-9]{0,8}", version := document.text("version") or "1"):
        raise frontmatter.BadFrontMatter(f"has a bad version: write `version: {CARD_FORMAT}`, or leave it out")
    if int(version) > CARD_FORMAT:
        raise frontmatter.BadFrontMatter(f"is in card format {version}, and is skipped. Upgrade pith to read it")
    listed = document.fields.get("keywords", "")
    phrases = listed.split(",") if isinstance(listed, str) else map(str, listed)
    keywords = tuple(dict.fromkeys(stems(phrase) for phrase in phrases if re.search(r"\w", phrase)))
    card = Card(path.stem, document.text("tool"), keywords, document.body.strip())
    if card.body and not (card.tool or keywords):
        raise frontmatter.BadFrontMatter("can never be chosen: give it `keywords:` or `tool:` in its front matter")
    return card
