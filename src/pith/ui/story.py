"""What was said and done on a branch, told again from the journal: for a recap, and as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from pith.core import events
from pith.core.journal import Record
from pith.core.messages import Call, Reply, Result, UserMessage
from pith.host.words import fenced, headline
from pith.ui.mentions import without_attachments


def retell(records: Iterable[Record]) -> Iterator[events.Event]:
    """The events that the records once were. What compaction hides from the model is still here."""
    calls: dict[str, Call] = {}
    for record in records:
        match record.kind:
            case "user" if (message := record.read(UserMessage)).by_user:
                yield events.TurnStarted(message)
            case "note" if (note := record.read(UserMessage)).by_user:
                yield events.Noted(note)
            case "reply":
                reply = record.read(Reply)
                calls |= {call.id: call for call in reply.calls}
                yield events.Replied(reply)
            case "started":  # the call as it ran, after any repair
                call = record.read(Call)
                calls[call.id] = call
            case "finished":
                result = record.read(Result)
                yield events.CallFinished(calls.get(result.call_id, Call(result.call_id, result.name)), result)


def as_markdown(session: str, records: Iterable[Record]) -> str:
    parts, speaker = [f"# pith session {session}"], ""
    for event in retell(records):
        match event:
            case events.TurnStarted(message) | events.Noted(message):
                who, text = "You", without_attachments(message.text)
            case events.Replied(reply):
                who, text = "pith", _closed(reply.text.strip())
            case events.CallFinished(call, result):
                who, text = "pith", _call(call, result)
            case _:
                continue
        if text:
            parts += [f"## {who}"] * (who != speaker) + [text]
            speaker = who
    return "\n\n".join(parts) + "\n"


def _call(call: Call, result: Result) -> str:
    title = headline(call).replace("`", "'")
    outcome = "" if result.status == "ok" else f" ({result.status})"
    command = f"$ {call.arguments['command']}\n" if "command" in call.arguments else ""
    body = fenced(result.diff, "diff") if result.diff else fenced(command + result.text, "text")
    return f"`{title}`{outcome}\n\n{body}"


def _closed(text: str) -> str:
    """A reply that was cut off inside a code block must not swallow the rest of the page."""
    return f"{text}\n```" if len(re.findall(r"(?m)^ *```", text)) % 2 else text
