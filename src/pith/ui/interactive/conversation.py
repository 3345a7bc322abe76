"""What a line of input does, and which session it goes to. Both interactive front ends share this."""

import argparse
import asyncio
import signal
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from pith import CodingAgent, CommandError, JournalError, ModelError, SettingsError, UserMessage, create_agent, events
from pith.agent import sessions
from pith.core.agent import Agent
from pith.host.replay import replay
from pith.host.words import count
from pith.models.prices import is_free
from pith.plugins.guided import is_guided
from pith.ui import mentions
from pith.ui.cli import agent_options
from pith.ui.download import Bar
from pith.ui.interactive.user_command import run_user_command
from pith.ui.questions import ask_before_start, with_all_options

TURNS_IN_A_RECAP = 3
AddCommands = Callable[["Conversation", CodingAgent], None]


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

    def clear(self) -> None:
        """Empty the screen, if there is one."""

    def copy(self, text: str) -> bool:
        """Ask the terminal to put text on the clipboard. False if it cannot be asked."""


class Conversation:
    def __init__(self, flags: argparse.Namespace, front: FrontEnd, add_commands: AddCommands) -> None:
        self.front, self._add_commands = front, add_commands
        self.finished = False
        self._options = agent_options(flags)
        self._warming: asyncio.Task[None] | None = None
        self._instructions: list[str] = []
        choosing = flags.resume == ""
        initial = ["/resume" if choosing else "", " ".join(flags.task).strip()]
        self.initial_lines = [Line(text, text) for text in initial if text]  # as if typed
        self._download: Bar | None = Bar()  # until the front end takes the terminal
        self.agent = self._create(on_setup=ask_before_start, **({"resume": None} if choosing else {}))
        self._download = None
        if flags.name:
            sessions.rename(self.agent, flags.name)

    async def start(self) -> None:
        self.recap()
        await self.agent.start()
        files = f"instructions from {', '.join(self._instructions)}" if self._instructions else "no instruction files"
        self.front.show(events.Notice("banner", f"{self.agent.settings.profile} profile, {files}"))

    def recap(self) -> None:
        """Show the last turns of the present branch."""
        past = list(replay(self.agent.journal.branch()))
        turns = [at for at, event in enumerate(past) if isinstance(event, events.TurnStarted) and event.message.by_user]
        if not turns:
            return
        shown = turns[-TURNS_IN_A_RECAP:]
        earlier = f", of which these are the last {len(shown)}" if len(turns) > len(shown) else ""
        name = sessions.name_of(self.agent.journal)
        heading = f"Session {name or self.agent.journal.id}: {count(len(turns), 'turn')}{earlier}."
        self.front.show(events.Notice("resume", heading))
        for event in past[shown[0] :]:
            match event:
                case events.TurnStarted(message) | events.Noted(message) if message.by_user:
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
        if self.agent.model is not model and not agent.busy and not self.finished:  # another model, or another session
            await self._stop_warming()
            self.warm_up()

    async def switch(self, session: str | None) -> None:
        """Go to another session of this folder, or to a new one. Model, mode, effort and added folders stay."""
        old = self.agent
        kept: dict[str, Any] = {"model": old.bare_model, "mode": old.settings.mode, "think": old.settings.think}
        if added := old.workspace.boundary.added:
            kept["add_dirs"] = [str(folder) for folder in added if folder.is_dir()]
        await self._stop_warming()
        with suppress(asyncio.CancelledError):  # an interrupt only cuts a slow last hook short
            await Agent.aclose(old)  # the session alone, and not the model or its server
        previous = old.journal.id if self._keep_or_remove_journal() else None
        try:
            self.agent = self._create(**kept, resume=session)
        except (JournalError, SettingsError):
            self.finished = True  # unless the old one opens again, which a broken config.toml would prevent
            self.agent = self._create(**kept, resume=previous)
            self.finished = False
            await asyncio.shield(self.agent.start())
            raise
        await asyncio.shield(self.start())

    async def close(self) -> str:
        """Returns the line that says how to resume."""
        await self._stop_warming()
        closing = asyncio.create_task(self.agent.aclose())
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, closing.cancel)  # a last hook may be slow
        await asyncio.wait([closing])
        await (self.agent.aclose() if closing.cancelled() else closing)
        return f"To continue: pith --resume {self.agent.journal.id}" if self._keep_or_remove_journal() else ""

    async def _interpret(self, line: Line) -> str | UserMessage | None:
        if line.command:
            return await self.agent.run_command(line.text)
        if line.is_message:
            return await mentions.attach(self.agent, line.typed, line.text)
        if not (command := line.text[1:].strip()):
            raise CommandError("Put a shell command after the !, such as: !git status")
        await run_user_command(self.agent, command)
        return None

    def _create(self, **changes: Any) -> CodingAgent:
        agent = create_agent(
            on_event=self._show,
            on_question=lambda question: self.front.ask(with_all_options(question)),
            **self._options | changes,
        )
        with agent.owned_by("pith"):
            self._add_commands(self, agent)
        return agent

    def _show(self, event: events.Event) -> None:
        if isinstance(event, events.State) and event.key == "instructions":
            self._instructions = event.value
        if self._download:
            self._download(event)
        self.front.show(event)

    async def _stop_warming(self) -> None:
        if warming := self._warming:
            self._warming = None
            warming.cancel()
            await asyncio.gather(warming, return_exceptions=True)

    def _keep_or_remove_journal(self) -> bool:
        """Was anything asked in the session just closed? If not, it cannot be resumed, and its file goes."""
        journal = self.agent.journal
        if any(record.kind == "user" for record in journal.records.values()):
            return True
        if journal.path:
            with suppress(OSError, JournalError):
                sessions.remove(journal.path)
        return False


async def warm(agent: CodingAgent, show: Callable[[events.Event], None]) -> None:
    """Have a local server read the prompt while the user types. A failure is left for the real request to report."""
    settings, info = agent.settings, agent.model.info
    if not settings.warm_start or not is_free(info) or info.name.endswith("cloud"):  # Ollama passes those on
        return
    if "guided" in agent.plugins and is_guided(agent):
        return  # a guided task does not use this prompt, and would have to wait until it has been read
    request = settings.applied_to(agent.context.request())
    # Templates want a user's turn. Whatever comes before it is the same in the real request.
    request = replace(request, messages=(*request.messages, UserMessage(".")), max_output=1)
    with suppress(ModelError):
        async with aclosing(agent.model.stream(agent.filter(request))) as stream:
            async for item in stream:
                if isinstance(item, events.Notice) and item.source in ("retry", "fallback"):
                    break  # before the wrappers can turn to another model
                if isinstance(item, events.Notice) or (
                    isinstance(item, events.State) and item.key == "prompt_progress"
                ):
                    show(agent.filter(item))
    show(events.State("prompt_progress", None))
