"""The `[[hooks]]` tables."""

from __future__ import annotations

from typing import Literal

from pith import Section
from pith.host.settings import Seconds

# Every seam but `branch`, which cannot wait for a command.
CallSeam = Literal["unwrap_call", "rewrite_call", "before_tool", "ask_consent", "checkpoint", "after_tool", "truncate"]
TaskSeam = Literal["session_start", "turn_start", "before_stop", "turn_end", "session_end"]
HookSeam = Literal[TaskSeam, CallSeam, "before_request", "after_reply", "before_compact", "before_memory"]


class ShellHook(Section):
    event: HookSeam
    """The seam at which it runs."""
    command: str
    """A bash command. It gets JSON on stdin, and refuses with exit code 2."""
    match: str = ""
    """The tools that it is for: names separated by `|`, or a regular expression. Left out, all."""
    timeout: Seconds = 60
    """Seconds after which it is ended, and counts as failed."""


class HookSettings(Section):
    hooks: list[ShellHook] = []
    """Shell commands that run at the seams, each a `[[hooks]]` table."""
