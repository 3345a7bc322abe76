"""The labelled notes that follow a message's own text, for features that add, find or name them."""

import re
from collections.abc import Sequence

from pith.core.context import PITH_LABEL, USER_LABEL, with_note
from pith.core.messages import Message, UserMessage

__all__ = ["PITH_LABEL", "USER_LABEL", "append_note", "split_notes"]
_START = re.compile(rf"\n\n\[(?:{PITH_LABEL}|{USER_LABEL})\]\n")


def append_note(messages: Sequence[Message], text: str) -> tuple[Message, ...]:
    """As `agent.note` does, for one request and not for the history."""
    return tuple(with_note(messages, UserMessage(text, by_user=False)))


def split_notes(text: str) -> tuple[str, str]:
    """A message's own text, and the notes that were appended to it."""
    note = _START.search(text)
    return (text[: note.start()], text[note.start() :]) if note else (text, "")
