"""The terminal's state. It hands events to the transcript, and questions to the user."""

import argparse
import asyncio
import base64
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO, cast

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from rich.text import Text

from pith import CommandError, __version__, events
from pith.plugins.shell.jobs import Jobs
from pith.ui.interactive.commands import add_commands
from pith.ui.interactive.conversation import Conversation
from pith.ui.terminal.dialog import Dialog
from pith.ui.terminal.draft import Draft
from pith.ui.terminal.rows import ACCENT, literal
from pith.ui.terminal.screen import CapturedOutput, Screen
from pith.ui.terminal.status import Status
from pith.ui.terminal.tasks import TaskQueue
from pith.ui.terminal.transcript import Transcript

LONG_TURN = 10  # seconds after which the user has probably looked away


class Interface:
    app: Application[None]  # set by `main`, since its layout and keys refer to this object

    def __init__(self, flags: argparse.Namespace, keys: str) -> None:
        self.keys = keys
        self.screen = Screen(sys.stdout)
        self.transcript = Transcript(self.screen.put, lambda: self.screen.width)
        self.status = Status()
        self.dialog: Dialog | None = None
        self.reply = Buffer(multiline=False)  # to a question
        self._loop: asyncio.AbstractEventLoop | None = None
        self._exit_code = 0
        self._modes = ["ask", "edits", "auto", "plan"]
        self._greet()
        self.conversation = Conversation(flags, self, add_commands)
        self.draft = Draft(lambda: self.conversation.agent, lambda why: self.transcript.notice(why, "warning"))
        self.tasks = TaskQueue(self.conversation, self.draft.restore, self._tasks_changed)

    async def run(self) -> int:
        self._loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGHUP):
            self._loop.add_signal_handler(number, self.leave, 128 + number)
        captured = cast(
            TextIO, CapturedOutput(lambda line: self._on_loop(self.say, self.conversation.agent.filter(line)))
        )
        try:
            with redirect_stdout(captured), redirect_stderr(captured), suppress(EOFError):
                await self.app.run_async(pre_run=self._begin, set_exception_handler=False)
        finally:
            await self.tasks.stop()
            self.draft.take()  # into the history
            if how_to_resume := await self.conversation.close():
                self.transcript.add("exit", [Text(how_to_resume, "dim")])
            self.screen.write_pending()
        return self._exit_code

    def show(self, event: events.Event) -> None:
        self._on_loop(self._handle, event)

    def say(self, text: str) -> None:
        self.transcript.say(text)

    def echo(self, text: str) -> None:
        self.transcript.echo(self.conversation.agent.filter(text))

    def clear(self) -> None:
        self.app.renderer.erase()
        self.screen.write_pending()
        self.app.renderer.clear()
        self.screen.put([])  # one row down: tmux keeps a copy of whatever is erased from the top corner

    def copy(self, text: str) -> bool:
        self.screen.write_raw(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\x07")
        self.screen.flush()
        return True

    @property
    def can_send_to_background(self) -> bool:
        agent = self.conversation.agent
        return "jobs" in agent.plugins and bool(agent.state(Jobs).foreground)

    async def ask(self, question: events.Question) -> events.Answer | None:
        if not self.app.is_running or self.app.is_done:
            return None
        dialog = self.dialog = Dialog(question, self.reply, lambda: bool(self.draft.buffer.text), self._listen)
        if not question.call:
            self.print_detail(dialog)
        if self.conversation.agent.busy:
            self._ring()
        self.app.invalidate()
        try:
            answer = await dialog.answer
        finally:
            dialog.close()
            self.dialog = None
            self.reply.reset()
            self.app.layout.focus(self.draft.buffer)
            self.app.invalidate()
        if answer and not (question.call or dialog.searchable or self.transcript.shows_activity):
            self.transcript.notice(self.conversation.agent.filter(f"{question.text} → {answer.option or answer.text}"))
        elif answer and answer.option.startswith("always"):
            self.transcript.notice(f"Allowed {answer.option}")
        return answer

    def print_detail(self, dialog: Dialog) -> None:
        dialog.detail_printed, detail = True, dialog.question.detail
        if dialog.question.call or detail.strip() != self.transcript.last_reply.strip():  # as a plan is
            self.transcript.add("detail", dialog.detail(self.screen.width))
            self.transcript.diff_shown = detail

    def interrupt(self) -> None:
        self.tasks.interrupt()
        if self.dialog:
            self.dialog.resolve(None)

    def leave(self, code: int = 0) -> None:
        self._exit_code = self._exit_code or code
        if self.app.is_running and not self.app.is_done:
            self.app.exit()

    async def next_mode(self) -> None:
        """`yes` joins the cycle only once it has been chosen: one stray key should not allow everything."""
        agent = self.conversation.agent
        if (mode := agent.settings.mode) not in self._modes:
            self._modes.append(mode)
        try:
            await agent.run_command(f"/mode {self._modes[(self._modes.index(mode) + 1) % len(self._modes)]}")
        except CommandError as error:
            self.transcript.notice(str(error), "error")

    def _greet(self) -> None:
        folder = Path.cwd()
        place = f"~/{folder.relative_to(Path.home())}" if Path.home() in folder.parents else str(folder)
        room = max(self.screen.width - 25, 8)
        words = literal(f"{__version__} · {place if len(place) <= room else '…' + place[-room:]} · /help", "dim")
        self.transcript.add("greeting", [Text.assemble(("pith ", f"bold {ACCENT}"), words)])

    def _begin(self) -> None:
        self.tasks.start()
        self.app.create_background_task(self._tick())

    async def _tick(self) -> None:
        """For the timers. An idle interface draws nothing."""
        while True:
            await asyncio.sleep(0.1)
            if self.tasks.busy and not self.dialog:
                self.app.invalidate()

    def _on_loop(self, action: Callable[[Any], None], value: object) -> None:
        if self._loop and threading.current_thread() is not threading.main_thread():
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(action, value)
        else:
            action(value)

    def _handle(self, event: events.Event) -> None:
        self.status.handle(event)
        self.transcript.handle(event)
        if self._loop:
            self.tasks.handle(event)
            self.app.invalidate()
            if isinstance(event, events.TurnEnded) and event.outcome.status != "interrupted":
                if time.monotonic() - self.tasks.began > LONG_TURN:
                    self._ring()

    def _listen(self) -> None:
        self.draft.buffer.complete_state = None
        self.app.layout.focus(self.reply)
        self.app.invalidate()

    def _tasks_changed(self) -> None:
        if self.conversation.finished:
            self.leave()
        self.app.invalidate()

    def _ring(self) -> None:
        if self.conversation.agent.settings.bell:
            self.screen.bell()
