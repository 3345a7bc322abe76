"""An interactive loop that only prints lines and reads lines: for dumb terminals, screen readers and pipes."""

from __future__ import annotations

import argparse
import asyncio
import os
import signal
import sys
from contextlib import suppress

from pith import events
from pith.plugins.todo import MARKS
from pith.ui import questions
from pith.ui.interactive import user_command
from pith.ui.interactive.commands import add_commands
from pith.ui.interactive.conversation import Conversation, Line
from pith.ui.lines import progress, visible


def main(flags: argparse.Namespace) -> int:
    console = Console()
    code = asyncio.run(_loop(Conversation(flags, console, add_commands), console))
    if console.broken:
        raise BrokenPipeError
    return code


async def _loop(conversation: Conversation, console: Console) -> int:
    loop, code = asyncio.get_running_loop(), 0

    def leave(number: int) -> None:
        nonlocal code
        code, conversation.finished = 128 + number, True
        console.interrupt()

    loop.add_signal_handler(signal.SIGINT, console.interrupt)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, leave, number)
    try:
        model = conversation.agent.model.info.name or "the server"
        console.say(f"pith with {model}. /help lists commands; Ctrl-D exits.")
        await conversation.start()
        if sys.stdin.isatty() and not conversation.initial_lines:
            conversation.warm_up()
        while not (conversation.finished or console.closed or console.broken):
            console.work = asyncio.create_task(_take_line(conversation, console))
            await asyncio.wait([console.work])
            if not console.work.cancelled():
                console.work.result()
    finally:
        console.say(await conversation.close())
    return code


async def _take_line(conversation: Conversation, console: Console) -> None:
    if conversation.initial_lines:
        await conversation.submit(conversation.initial_lines.pop(0))
    elif text := await console.read("\n> "):
        await conversation.submit(Line(text, text))


class Console:
    keys = "@path attaches a file, and !command runs a shell command.\nCtrl-C interrupts, and Ctrl-D exits."

    def __init__(self) -> None:
        self.closed = False  # the input has ended
        self.broken = False  # nobody reads the output any more
        self.work: asyncio.Task[None] | None = None
        self._mid_line = False
        self._typed = b""

    def interrupt(self) -> None:
        if self.work and not self.work.cancelling():
            self.work.get_loop().call_soon_threadsafe(self.work.cancel)

    def show(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text):
                self._write(text)
            case events.Replied():
                self.say("")
            case events.Restarted():
                self.say("(The reply starts again.)")
            case events.TurnEnded(outcome) if outcome.status not in ("done", "refused"):
                self.say(outcome.reason)
            case events.CallFinished(call, result) if call.name == user_command.NAME:
                self.say(result.text)
            case events.State("todo", items):
                self.say("\n".join(f"  {MARKS.get(item['status'], '[ ]')} {item['text']}" for item in items))
            case _ if line := progress(event):
                self.say(line)

    def say(self, text: str) -> None:
        if self._mid_line:
            self._write("\n")
        self._write(text and f"{text}\n")

    def echo(self, text: str) -> None:
        self.say(f"\n> {text}")

    def clear(self) -> None:
        pass

    def copy(self, text: str) -> bool:
        return False

    async def ask(self, question: events.Question) -> events.Answer | None:
        self.say("")
        if sys.stdin.isatty():
            questions.drop_typed_keys()
            self._typed = b""
        words = await self.read(questions.as_lines(question))
        return None if self.closed else questions.interpret(question, words)

    async def read(self, prompt: str) -> str:
        """Not input() in a thread, which an interrupt could not end."""
        self._write(prompt)
        loop, source = asyncio.get_running_loop(), sys.stdin.fileno()
        while b"\n" not in self._typed:
            ready = asyncio.Event()
            with suppress(PermissionError):  # a plain file is always ready
                loop.add_reader(source, ready.set)
                try:
                    await ready.wait()
                finally:
                    loop.remove_reader(source)
            if not (data := os.read(source, 65536)):
                self.closed = not self._typed
                break
            self._typed += data
        line, _, self._typed = self._typed.partition(b"\n")
        text = line.decode(errors="replace").removeprefix("\ufeff").strip()
        if sys.stdin.isatty() and sys.stdout.isatty() and not self.closed:
            self._mid_line = False  # the terminal has shown the line, and its end
        else:
            self._write(f"{text}\n")
        return text

    def _write(self, text: str) -> None:
        """A closed pipe must not surface inside the agent, where it would pass for a tool's failure."""
        if text and not self.broken:
            self._mid_line = not text.endswith("\n")
            encoding = sys.stdout.encoding
            try:
                print(visible(text).encode(encoding, "replace").decode(encoding), end="", flush=True)
            except OSError:
                self.broken = True
                self.interrupt()
