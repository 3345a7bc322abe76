"""The consent modes, and how a sub-agent follows its parent's."""

from __future__ import annotations

from typing import Literal
from weakref import WeakSet

from pith import CodingAgent
from pith.events import State

Mode = Literal["ask", "edits", "yes", "plan"]
# The strictest first.
ABOUT: dict[Mode, str] = {
    "plan": "read only, and end with a plan",
    "ask": "ask before each change",
    "edits": "edit files unasked, and ask before commands",
    "yes": "do anything inside the sandbox unasked",
}
_following: WeakSet[CodingAgent] = WeakSet()


def follow_parent(agent: CodingAgent) -> None:
    """From now on, unless this sub-agent was given a mode of its own or was started only to look."""
    if agent.parent and agent.settings.mode == agent.parent.settings.mode != "plan":
        _following.add(agent)


def current(agent: CodingAgent) -> Mode:
    if not agent.parent:
        return agent.settings.mode
    above = current(agent.parent)
    return above if agent in _following else min(above, agent.settings.mode, key=list(ABOUT).index)


def switch(agent: CodingAgent, mode: Mode) -> None:
    agent.settings.mode = mode
    agent.emit(State("mode", mode))
