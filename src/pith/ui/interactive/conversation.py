"""What a line of input does, and which session it goes to. Both interactive front ends share this."""

from __future__ import annotations

import argparse
import asyncio
import signal
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from pith.agent import sessions
from pith.agent.coding_agent import CodingAgent, CommandError
from pith.agent.create import create_agent
from pith.core import events
from pith.core.agent import Agent
from pith.core.journal import JournalError
from pith.core.messages import UserMessage
from pith.host.settings import SettingsError
from pith.host.words import count
from pith.ui import mentions, story
from pith.ui.answers import ask_before_start
from pith.ui.cli import agent_options
from pith.ui.download import Bar
from pith.ui.interactive import commands
from pith.ui.interactive.own_command import run_own
from pith.ui.interactive.warm import warm

TURNS_IN_A_RECAP = 3


class Line(NamedTuple):
    typed: str  # as it stood on the screen, with long pastes folded
    text: str

    @property
    def command(self) -> str | None:
        """The slash command's name. `/etc/hosts is wrong` is a message."""
        first = next(iter(self.typed.split()), "")
        return first if first.startswith("/") and "/" not in first[1:] else None

    @property
    def is_message(self) -> bool:
        return not self.command and not self.typed.startswith("!")


class FrontEnd(Protocol):
    keys: str  # for /help

    def show(self, event: events.Event) -> None:
        """May be called from any thread, and before there is an event loop."""

    async def ask(self, question: events.Question) -> events.Answer | None: ...

    def say(self, text: str) -> None:
        """Show what a command answered."""

    def echo(self, text: str) -> None:
        """Show what the user once said."""


class Conversation:
    def __init__(self, flags: argparse.Namespace, front: FrontEnd) -> None:
        self.front = front
        self.over = False
        self._options = agent_options(flags)
        self._warming: asyncio.Task[None] | None = None
        choosing = flags.resume == ""
        opening = ["/resume" * choosing, " ".join(flags.task).strip()]
        self.opening = [Line(text, text) for text in opening if text]  # as if typed
        self._download = Bar()
        self._set_up = False
        self.agent = self._create(on_setup=ask_before_start, **({"resume": None} if choosing else {}))
        self._set_up = True

    async def start(self) -> None:
        self.recap()
        await self.agent.start()

    def recap(self) -> None:
        """Show the last turns of the present branch."""
        past = list(story.retell(self.agent.journal.branch()))
        if not (turns := [at for at, event in enumerate(past) if isinstance(event, events.TurnStarted)]):
            return
        shown = turns[-TURNS_IN_A_RECAP:]
        earlier = f", of which these are the last {len(shown)}" * (len(turns) > len(shown))
        self.front.show(
            events.Notice("resume", f"Session {self.agent.journal.id}: {count(len(turns), 'turn')}{earlier}.")
        )
        for event in past[shown[0] :]:
            match event:
                case events.TurnStarted(message) | events.Noted(message):
                    self.front.echo(mentions.without_attachments(message.text))
                case events.Replied(reply):
                    self.front.show(events.TextDelta(reply.text))
                    self.front.show(event)
                case events.CallFinished(call):
                    self.front.show(events.CallStarted(call))
                    self.front.show(event)

    def warm_up(self) -> None:
        self._warming = asyncio.create_task(warm(self.agent, self.front.show))

    async def submit(self, line: Line) -> None:
        """Do what the line says, to its end. To interrupt it, cancel it."""
        agent, model = self.agent, self.agent.model
        try:
            message = await self._interpret(line)
            if isinstance(message, UserMessage):
                if self._warming:  # it is doing the first part of this request's work
                    warming, self._warming = self._warming, None
                    await asyncio.gather(warming, return_exceptions=True)
                await self.agent.run_async(message)
                return
            if message:
                self.front.say(message)
        except (CommandError, JournalError) as error:
            self.front.show(events.Notice("command", str(error), "error"))
        if self.agent.model is not model and not agent.busy and not self.over:  # another model, or another session
            await self._stop_warming()
            self.warm_up()

    async def switch(self, session: str | None) -> None:
        """Go to another session of this folder, or to a new one. Model, mode and reasoning effort stay."""
        old = self.agent
        kept = {"model": old.bare_model, "mode": old.settings.mode, "think": old.settings.think}
        await self._stop_warming()
        with suppress(asyncio.CancelledError):  # an interrupt only cuts a slow last hook short
            await Agent.aclose(old)  # the session alone, and not the model or its server
        way_back = old.journal.id if self._tidy() else None
        self.front.show(events.State("todo", []))
        try:
            self.agent = self._create(**kept, resume=session)
        except (JournalError, SettingsError):
            self.over = True  # unless the old one opens again, which a broken config.toml would prevent
            self.agent = self._create(**kept, resume=way_back)
            self.over = False
            await asyncio.shield(self.agent.start())
            raise
        await asyncio.shield(self.start())

    async def close(self) -> str:
        """The words to leave with."""
        await self._stop_warming()
        closing = asyncio.create_task(self.agent.aclose())
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, closing.cancel)  # a last hook may be slow
        await asyncio.wait([closing])
        await (self.agent.aclose() if closing.cancelled() else closing)
        return f"To go on: pith --resume {self.agent.journal.id}" if self._tidy() else ""

    async def _interpret(self, line: Line) -> str | UserMessage | None:
        if line.command:
            return await self.agent.run_command(line.text)
        if line.is_message:
            return await mentions.attach(self.agent, line.typed, line.text)
        if not (command := line.text[1:].strip()):
            raise CommandError("Put a shell command after the !, such as: !git status")
        await run_own(self.agent, command)
        return None

    def _create(self, **changes: Any) -> CodingAgent:
        agent = create_agent(on_event=self._show, on_question=self.front.ask, **self._options | changes)
        commands.register(self, agent)
        return agent

    def _show(self, event: events.Event) -> None:
        if not self._set_up:
            self._download(event)
        self.front.show(event)

    async def _stop_warming(self) -> None:
        if warming := self._warming:
            self._warming = None
            warming.cancel()
            await asyncio.gather(warming, return_exceptions=True)

    def _tidy(self) -> bool:
        """Was anything asked in the session just closed? If not, it cannot be resumed, and its file goes."""
        journal = self.agent.journal
        if any(record.kind == "user" for record in journal.records.values()):
            return True
        if journal.path:
            with suppress(OSError, JournalError):
                sessions.remove(journal.path)
        return False
