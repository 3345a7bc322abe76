"""pith, a terminal coding agent. The names in `__all__`, and `pith.testing`, are the public API."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pith.assemble import create_agent
    from pith.coding_agent import CodingAgent, CommandError
    from pith.config import SettingsError
    from pith.core import events
    from pith.core.events import Answer, Outcome, Question
    from pith.core.hooks import Allow, Refusal
    from pith.core.journal import JournalError
    from pith.core.messages import Call, Image, Reply, Result, Usage, UserMessage
    from pith.core.model import Model, ModelError, ModelInfo, Request, ToolSpec
    from pith.core.tools import Action, Effects, Output, ToolError
    from pith.typed_answers import TypedOutcome

__version__ = "0.1.0"
__all__ = [
    "Action",
    "Allow",
    "Answer",
    "Call",
    "CodingAgent",
    "CommandError",
    "Effects",
    "Image",
    "JournalError",
    "Model",
    "ModelError",
    "ModelInfo",
    "Outcome",
    "Output",
    "Question",
    "Refusal",
    "Reply",
    "Request",
    "Result",
    "SettingsError",
    "ToolError",
    "ToolSpec",
    "TypedOutcome",
    "Usage",
    "UserMessage",
    "create_agent",
    "events",
]
_HOMES = (
    *("core.messages", "core.events", "core.model", "core.tools", "core.hooks", "core.journal", "core"),
    *("typed_answers", "coding_agent", "config", "assemble"),
)


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that `pith --help` and `import pith.core` stay quick."""
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"pith.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'pith' has no attribute {name!r}")
