"""Reads the hooks in a project's `.claude/settings.json`. A faulty one is skipped with a warning."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec

from pith import CodingAgent, Json
from pith.events import Notice
from pith.host.project_files import CLAUDE_SETTINGS, read_json
from pith.plugins.hooks import runs

TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
TURN_EVENTS = ("UserPromptSubmit", "Stop", "SubagentStart", "SubagentStop")
EVENTS = (*TOOL_EVENTS, *TURN_EVENTS, "SessionStart", "PreCompact", "SessionEnd")


class Handler(msgspec.Struct):
    type: str = "command"
    command: str = ""
    args: list[str] | None = None  # with these, the command is a program and no shell is used
    timeout: float | None = None
    condition: str = msgspec.field(default="", name="if")
    background: bool = msgspec.field(default=False, name="async")


class Group(msgspec.Struct):
    hooks: list[Handler]
    matcher: str | None = None


class Hook(NamedTuple):
    event: str
    matches: Callable[[Iterable[str]], bool]
    handler: Handler
    variables: dict[str, str]


def load(agent: CodingAgent) -> list[Hook]:
    def warn(text: str) -> None:
        agent.emit(Notice("claude_hooks", text, "warning"))

    hooks: list[Hook] = []
    variables = {"CLAUDE_PROJECT_DIR": str(agent.workspace.origin)}
    for name in CLAUDE_SETTINGS:
        try:
            file = read_json(agent.workspace.origin / name)
            events = msgspec.convert(file.get("hooks") or {}, dict[str, list[Any]])
            variables |= {key: str(value) for key, value in msgspec.convert(file.get("env") or {}, Json).items()}
        except ValueError as error:
            warn(f"Skipped the hooks in {name}: {error}.")
            continue
        if file.get("disableAllHooks"):
            return []
        for event, groups in events.items():
            for group in groups:
                try:
                    hooks += _hooks_of(name, event, msgspec.convert(group, Group, strict=False), variables, warn)
                except (ValueError, re.error) as error:
                    warn(f"Skipped a {event} hook in {name}: {error}.")
    return hooks


def _hooks_of(
    name: str, event: str, group: Group, variables: dict[str, str], warn: Callable[[str], None]
) -> list[Hook]:
    if event not in EVENTS:
        raise ValueError("pith has no such event")
    matches, hooks = runs.matcher(group.matcher or ""), []
    for handler in group.hooks:
        if handler.type != "command":
            warn(f"Skipped a {event} hook of type {handler.type!r}: pith runs only commands.")
        elif not handler.command.strip():
            warn(f"Skipped a {event} hook in {name}: it has no `command`.")
        else:
            hooks.append(Hook(event, matches, handler, variables))
    return hooks
