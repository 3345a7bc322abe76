"""Events as plain lines, for front ends that do not redraw."""

from __future__ import annotations

import re

from pith.core import events
from pith.core.messages import Call, Result
from pith.host.words import headline
from pith.plugins.subagents.child import SubagentEvent

# Control codes, and the marks that make text run backwards or vanish.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060\u2066-\u2069\ufeff]")


def visible(text: str) -> str:
    """Text from a model, a file or a command must never act on the terminal."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def is_routine(notice: events.Notice) -> bool:
    """Help that a small model gets in every session. Someone who watches all day need not be told each time."""
    return notice.level == "info" and notice.source in ("guidance", "overview")


def progress(event: events.Event) -> str | None:
    match event:
        case events.CallStarted(call):
            return f"> {headline(call)}"
        case events.CallFinished(call, result) if result.status != "ok":
            return f"  {headline(call, 40)}: {trouble(call, result)}"
        case events.Notice(_, text, level) if not is_routine(event):
            return f"pith: {text}" if level == "info" else f"pith: {level}: {text}"
        case SubagentEvent() if line := progress(event.event):
            return f"  [{event.name}] {line.strip()}"
    return None


def trouble(call: Call, result: Result) -> str:
    """The line of a result that says what went wrong."""
    rows = result.text.strip().split("\n")
    ending = next((row for row in reversed(rows) if row.startswith("[")), None) if "command" in call.arguments else None
    return (ending or rows[0])[:160]
