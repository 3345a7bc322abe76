"""Events as plain lines, for front ends that do not redraw."""

import re

from pith import Result, events
from pith.host.words import headline
from pith.plugins.subagents.child import SubagentEvent

# Control codes, and the marks that make text run backwards or vanish.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060\u2066-\u2069\ufeff]")


def visible(text: str) -> str:
    """Text from a model, a file or a command must never act on the terminal.

    Unlike the stricter `visible` for approvals, this keeps the joiners that emoji and Persian need.
    """
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def is_routine(notice: events.Notice) -> bool:
    """Help that a small model gets in every session. Someone who watches all day need not be told each time."""
    return notice.level == "info" and notice.source in ("guidance", "overview")


def progress(event: events.Event) -> str | None:
    match event:
        case events.CallStarted(call):
            return f"> {headline(call)}"
        case events.CallFinished(call, result) if result.status != "ok":
            return f"  {headline(call, 40)}: {_failure(result)}"
        case events.Notice(_, text, level) if not is_routine(event):
            return f"pith: {text}" if level == "info" else f"pith: {level}: {text}"
        case SubagentEvent() if line := progress(event.event):
            return f"  [{event.name}] {line.strip()}"
    return None


def _failure(result: Result) -> str:
    if code := result.details.get("exit_code"):
        return f"[exit code {code}]"
    if "exit_code" in result.details and code is None:
        return "[timed out]"
    return result.text.strip().partition("\n")[0][:160]
