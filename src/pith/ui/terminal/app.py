"""The interface as a whole: it hands events to the transcript, keys to the work, and questions to the user."""

from __future__ import annotations

import argparse
import asyncio
import os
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
from prompt_toolkit.output import ColorDepth
from rich.text import Text

from pith import __version__
from pith.agent.coding_agent import CommandError
from pith.core import events
from pith.ui.interactive.conversation import Conversation
from pith.ui.terminal import keys
from pith.ui.terminal.asking import Asking
from pith.ui.terminal.completer import Completions
from pith.ui.terminal.draft import Draft
from pith.ui.terminal.history import InputHistory
from pith.ui.terminal.layout import STYLE, View
from pith.ui.terminal.paste_input import PasteInput
from pith.ui.terminal.rows import ACCENT, literal
from pith.ui.terminal.screen import Screen, Stray
from pith.ui.terminal.status import Status
from pith.ui.terminal.transcript import Transcript
from pith.ui.terminal.work import Work

LONG_TURN = 10  # seconds after which the user has probably looked away
FRAME_SECONDS = 0.025


def main(flags: argparse.Namespace) -> int:
    return asyncio.run(Interface(flags).run())


class Interface:
    keys = keys.HELP

    def __init__(self, flags: argparse.Namespace) -> None:
        self.screen = Screen(sys.stdout)
        self.transcript = Transcript(self.screen.put, lambda: self.screen.width)
        self.status = Status()
        self.asking: Asking | None = None
        self.reply = Buffer(multiline=False)  # to a question
        self._loop: asyncio.AbstractEventLoop | None = None
        self._exit_code = 0
        self._modes = ["ask", "edits", "plan"]
        self._greet()
        self.conversation = Conversation(flags, self)
        self.draft = Draft(self._history(), Completions(lambda: self.conversation.agent))
        self.work = Work(self.conversation, self.draft.give_back, self._work_changed)
        self.app = self._application()

    async def run(self) -> int:
        self._loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGHUP):
            self._loop.add_signal_handler(number, self.leave, 128 + number)
        stray = cast(TextIO, Stray(lambda line: self._on_loop(self.say, self.conversation.agent.filter(line))))
        try:
            with redirect_stdout(stray), redirect_stderr(stray), suppress(EOFError):
                await self.app.run_async(pre_run=self._begin, set_exception_handler=False)
        finally:
            await self.work.stop()
            self.draft.take()  # into the history
            farewell = await self.conversation.close()
            self.transcript.add("farewell", [Text(farewell, "dim")] * bool(farewell))
            self.screen.settle()
        return self._exit_code

    def show(self, event: events.Event) -> None:
        self._on_loop(self._handle, event)

    def say(self, text: str) -> None:
        self.transcript.say(text)

    def echo(self, text: str) -> None:
        self.transcript.echo(self.conversation.agent.filter(text))

    async def ask(self, question: events.Question) -> events.Answer | None:
        if not self.app.is_running or self.app.is_done:
            return None
        asking = self.asking = Asking(question, self.reply, lambda: bool(self.draft.buffer.text), self._listen)
        if not question.call:
            self.print_detail(asking)
        if self.conversation.agent.busy:
            self._ring()
        self.app.invalidate()
        try:
            answer = await asking.answer
        finally:
            asking.close()
            self.asking = None
            self.reply.reset()
            self.app.layout.focus(self.draft.buffer)
            self.app.invalidate()
        if answer and not (question.call or asking.searchable or self.transcript.shows_activity):
            self.transcript.notice(self.conversation.agent.filter(f"{question.text} → {answer.option or answer.text}"))
        elif answer and answer.option.startswith("always"):
            self.transcript.notice(f"Allowed {answer.option}")
        return answer

    def print_detail(self, asking: Asking) -> None:
        asking.detail_printed, detail = True, asking.question.detail
        if asking.question.call or detail.strip() != self.transcript.last_reply.strip():  # as a plan is
            self.transcript.add("detail", asking.detail(self.screen.width))
            self.transcript.diff_shown = detail

    def interrupt(self) -> None:
        self.work.interrupt()
        if self.asking:
            self.asking.settle(None)

    def leave(self, code: int = 0) -> None:
        self._exit_code = self._exit_code or code
        if self.app.is_running and not self.app.is_done:
            self.app.exit()

    async def next_mode(self) -> None:
        """`yes` is in the round only once it has been chosen: a slip of the finger should not allow everything."""
        agent = self.conversation.agent
        if (mode := agent.settings.mode) not in self._modes:
            self._modes.append(mode)
        try:
            await agent.run_command(f"/mode {self._modes[(self._modes.index(mode) + 1) % len(self._modes)]}")
        except CommandError as error:
            self.transcript.notice(str(error), "error")

    def _application(self) -> Application[None]:
        view = View(self)
        app: Application[None] = Application(
            view.layout,
            STYLE,
            key_bindings=keys.bindings(self),
            color_depth=ColorDepth.MONOCHROME if os.environ.get("NO_COLOR") else ColorDepth.ANSI_COLORS_ONLY,
            erase_when_done=True,
            min_redraw_interval=FRAME_SECONDS,
            terminal_size_polling_interval=None,
            input=PasteInput(sys.stdin),
            output=self.screen,
        )
        app.ttimeoutlen = 0.02  # how long an Esc waits for the rest of an arrow key's bytes
        app.key_processor.after_key_press += self._after_key
        app.key_processor.before_key_press += lambda _: setattr(self.status, "hint", "")
        self.screen.attach(app, view.prepare)
        return app

    def _history(self) -> InputHistory:
        agent = self.conversation.agent
        path = agent.workspace.folders.of_project("history", Path.cwd().resolve()).with_suffix(".jsonl")
        return InputHistory(
            path, lambda text: self.conversation.agent.filter(text), lambda why: self.transcript.notice(why, "warning")
        )

    def _greet(self) -> None:
        folder = Path.cwd()
        place = f"~/{folder.relative_to(Path.home())}" if Path.home() in folder.parents else str(folder)
        room = max(self.screen.width - 25, 8)
        words = literal(f"{__version__} · {place if len(place) <= room else '…' + place[-room:]} · /help", "dim")
        self.transcript.add("greeting", [Text.assemble(("pith ", f"bold {ACCENT}"), words)])

    def _begin(self) -> None:
        self.work.start()
        self.app.create_background_task(self._tick())

    async def _tick(self) -> None:
        """For the timers. An idle interface draws nothing."""
        while True:
            await asyncio.sleep(0.1)
            if self.work.busy and not self.asking:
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
            self.work.handle(event)
            self.app.invalidate()
            if isinstance(event, events.TurnEnded) and event.outcome.status != "interrupted":
                if time.monotonic() - self.work.began > LONG_TURN:
                    self._ring()

    def _listen(self) -> None:
        self.draft.buffer.complete_state = None
        self.app.layout.focus(self.reply)
        self.app.invalidate()

    def _after_key(self, _: object) -> None:
        if self.asking:
            self.asking.key_pressed()

    def _work_changed(self) -> None:
        if self.conversation.over:
            self.leave()
        self.app.invalidate()

    def _ring(self) -> None:
        if self.conversation.agent.settings.bell:
            self.screen.bell()
