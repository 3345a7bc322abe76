"""Puts the user's choices of reasoning and sampling on each request."""

from __future__ import annotations

from pith.coding_agent import CodingAgent
from pith.core.model import Request


def setup(agent: CodingAgent) -> None:
    @agent.on("before_request")
    def choose(request: Request) -> Request:
        return agent.settings.applied_to(request)
