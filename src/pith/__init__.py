"""pith, a terminal coding agent. The names in `__all__`, and `pith.testing`, are the public API."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pith import events
    from pith.agent.coding_agent import CodingAgent, CommandError
    from pith.agent.create import create_agent
    from pith.agent.plugin import Plugin
    from pith.agent.typed_answers import TypedOutcome
    from pith.core.context import Rewrite
    from pith.core.events import Answer, Outcome, Question
    from pith.core.hooks import Allow, Refusal
    from pith.core.journal import JournalError, Record
    from pith.core.messages import Call, Image, Json, Message, Reply, Result, Usage, UserMessage, Value
    from pith.core.model import Model, ModelError, ModelInfo, Request, Stream, ToolSpec
    from pith.core.tools import Action, Effects, Interrupted, Output, Tool, ToolError
    from pith.host.settings import Section, SettingsError
    from pith.models.providers import Provider

__version__ = "0.2.0"
__all__ = [
    "Action",
    "Allow",
    "Answer",
    "Call",
    "CodingAgent",
    "CommandError",
    "Effects",
    "Image",
    "Interrupted",
    "JournalError",
    "Json",
    "Message",
    "Model",
    "ModelError",
    "ModelInfo",
    "Outcome",
    "Output",
    "Plugin",
    "Provider",
    "Question",
    "Record",
    "Refusal",
    "Reply",
    "Request",
    "Result",
    "Rewrite",
    "Section",
    "SettingsError",
    "Stream",
    "Tool",
    "ToolError",
    "ToolSpec",
    "TypedOutcome",
    "Usage",
    "UserMessage",
    "Value",
    "create_agent",
    "events",
]
_HOMES = (
    *("core.messages", "core.events", "core.model", "core.tools", "core.hooks", "core.journal", "core.context"),
    *("host.settings", "agent.plugin", "agent.typed_answers", "agent.coding_agent", "agent.create"),
)


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that `pith --help` and `import pith.core` stay quick."""
    if name == "events":
        return import_module("pith.events")
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"pith.{home}"), name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'pith' has no attribute {name!r}")
