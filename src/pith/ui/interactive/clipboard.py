"""/copy: the last answer, or its last block of code, to the clipboard."""

import asyncio
import os
from contextlib import suppress

from pith import CommandError, Reply
from pith.host.words import count
from pith.ui.interactive.conversation import Conversation
from pith.ui.lines import visible


async def copy(conversation: Conversation, what: str) -> str:
    import pyperclip
    from markdown_it import MarkdownIt

    if what not in ("", "code"):
        raise CommandError("Use /copy for the last answer, or /copy code for its last block of code.")
    answers = [reply.text for reply in conversation.agent.records("reply", Reply) if reply.text.strip()]
    if not answers:
        raise CommandError("There is no answer to copy yet.")
    text = answers[-1].strip()
    if what == "code":
        if not (blocks := [token.content for token in MarkdownIt().parse(text) if token.type == "fence"]):
            raise CommandError("The last answer has no block of code.")
        text = blocks[-1].rstrip("\n")  # or a shell would run it as it is pasted
    text = visible(text.replace("\r\n", "\n"))
    size = count(text.count("\n") + 1, "line")
    if "SSH_CONNECTION" not in os.environ:  # else this machine's clipboard is not the user's
        with suppress(pyperclip.PyperclipException):
            await asyncio.to_thread(pyperclip.copy, text)
            return f"Copied {size}."
    if not conversation.front.copy(text):
        raise CommandError("No clipboard was found. Install wl-clipboard or xclip, or use /export.")
    return f"Sent {size} to the terminal's clipboard. The terminal must allow that (in tmux: set-clipboard on)."
