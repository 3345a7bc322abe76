"""The warm start: a local server reads the prompt's fixed part while the user is still typing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import aclosing, suppress

from msgspec.structs import replace

from pith.agent.coding_agent import CodingAgent
from pith.core.events import Event, Notice, State
from pith.core.messages import UserMessage
from pith.core.model import ModelError
from pith.models.prices import is_free
from pith.plugins.guided import is_guided


async def warm(agent: CodingAgent, show: Callable[[Event], None]) -> None:
    """No message is recorded, and a failure is left for the real request to report."""
    settings, info = agent.settings, agent.model.info
    if not settings.warm_start or not is_free(info) or info.name.endswith("cloud"):  # Ollama passes those on
        return
    if "guided" in agent.plugins and is_guided(agent):
        return  # a guided task does not use this prompt, and would have to wait until it has been read
    request = settings.applied_to(agent.context.request())
    # Templates want a user's turn. Whatever comes before it is the same in the real request.
    request = replace(request, messages=(*request.messages, UserMessage(".")), max_output=1)
    with suppress(ModelError):
        async with aclosing(agent.model.stream(agent.filter(request))) as stream:
            async for item in stream:
                if isinstance(item, Notice) and item.source in ("retry", "fallback"):
                    break  # before the wrappers can turn to another model
                if isinstance(item, Notice) or (isinstance(item, State) and item.key == "prompt_progress"):
                    show(agent.filter(item))
    show(State("prompt_progress", None))
