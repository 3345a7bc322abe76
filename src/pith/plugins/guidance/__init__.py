"""Appends the card that a step calls for. None is given twice, and none ever changes what was already sent."""

from __future__ import annotations

from functools import cached_property

from pith import Call, CodingAgent, Plugin, Request, Result, UserMessage
from pith.events import Notice
from pith.host import tokens
from pith.plugins.guidance import deck
from pith.plugins.guidance.deck import Card

GIVEN = "guidance.given"
LONGEST_REQUEST = 4000  # characters that are scored. Past that it is pasted material, which matches anything.
MOST_SHEETS = 2  # for one request


PLUGIN = Plugin(
    "guidance",
    "Adds a short card of advice when a step calls for one.",
    stage="assist",
    after=["overview"],
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    guide = Guide(agent)
    agent.on("turn_start")(guide.hear)
    agent.on("after_tool")(guide.watch)
    agent.on("before_request")(guide.advise)


class Guide:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self._request = ""  # until it has been scored
        self._failed: list[str] = []  # tools of the last step, oldest first
        self._used: list[str] = []
        self._given: set[str] = set()
        self._context: object = None

    @cached_property
    def _cards(self) -> list[Card]:
        workspace = self.agent.workspace
        folders = [deck.SHIPPED, workspace.folders.config / "cards"]
        project = workspace.root / ".pith/cards"
        # Plain text needs no trust. A link could bring any file into the prompt, though.
        if all(path.resolve().is_relative_to(project) for path in (project, *project.glob("*.md"))):
            folders.append(project)
        else:
            self._complain(f"Skipped the cards in {project}, as a link there leads out of the folder.")
        cards = deck.load(folders, self._complain)
        for card in cards:
            if tokens.of_text(card.body) > self.agent.settings.guidance_budget >= 200:
                self._complain(f"The card {card.name} is longer than guidance_budget, so it is never given.")
        return cards

    def hear(self, message: UserMessage) -> None:
        self._request, self._failed, self._used = message.text[:LONGEST_REQUEST], [], []

    def watch(self, result: Result, call: Call) -> None:
        (self._failed if result.status in ("error", "refused") else self._used).append(call.name)

    def advise(self, request: Request) -> None:
        agent = self.agent
        if self._context is not agent.context:  # the session was opened, or has branched
            self._context, self._given = agent.context, set(agent.records(GIVEN, str))
        wanted = self._wanted() if agent.turn.running else []
        self._request, self._failed, self._used = "", [], []
        room, chosen = min(agent.settings.guidance_budget, agent.model.info.window // 25), []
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
        words = deck.stems(self._request)
        scored = sorted(cards, key=lambda card: -card.score(words)) if self._request else []
        fitting = [card for card in scored if card.score(words) >= deck.THRESHOLD and card.name not in self._given]
        by_intent = [card for card in fitting if card.tool][:1]
        return by_tool + by_intent + [card for card in fitting if not card.tool][:MOST_SHEETS]

    def _complain(self, text: str) -> None:
        if not self.agent.parent:
            self.agent.emit(Notice("guidance", text, "warning"))
