"""The running task, and the queue of what the user has typed meanwhile."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

from pith import UserMessage, events
from pith.ui import mentions
from pith.ui.interactive.conversation import Conversation, Line

# These only look, or change a setting, so they need not wait for the turn's end.
AT_ONCE = {"/help", "/mode", "/cost", "/context", "/quit"}
# So do these, if they are still their owners'. A user's Markdown command of the same name is a task.
AT_ONCE_IF_OWNED_BY = {
    "/exit": "pith",
    "/status": "pith",
    "/copy": "pith",
    "/jobs": "jobs_command",
    "/btw": "side_question",
}
CLEANUP_SECONDS = 2  # for an interrupted task, before another interrupt cancels its clean-up too


class TaskQueue:
    def __init__(
        self, conversation: Conversation, restore: Callable[[list[Line]], None], changed: Callable[[], None]
    ) -> None:
        self.began = 0.0
        self.interrupted_at: float | None = None
        self._conversation, self._restore, self._changed = conversation, restore, changed
        self._task: asyncio.Task[None] | None = None
        self._starting = False
        self._unrecorded: list[Line] = []  # a message whose turn has not begun
        self._steering: list[tuple[Line, UserMessage]] = []
        self._waiting = list(conversation.initial_lines)
        self._background: set[asyncio.Task[None]] = set()
        self._turn_failed = False
        self.side_commands: set[asyncio.Task[None]] = set()  # started beside a task, which they may outlast

    @property
    def busy(self) -> bool:
        return self._task is not None

    @property
    def queued(self) -> list[Line]:
        return [line for line, _ in self._steering] + self._waiting

    def start(self) -> None:
        async def begin() -> None:
            await self._conversation.start()
            if not self._waiting:
                self._conversation.warm_up()

        self._starting = True
        self._run(begin())

    def runs_at_once(self, line: Line) -> bool:
        name = line.command or ""
        command = self._conversation.agent.commands.get(name)
        return name in AT_ONCE or bool(command and command.owner == AT_ONCE_IF_OWNED_BY.get(name))

    def submit(self, line: Line) -> None:
        asks = line.typed == "/mode"  # and only one question can be open
        if self.busy and self.runs_at_once(line) and not asks and not self._starting:
            self._conversation.front.echo(line.typed)
            self.side_commands.add(task := self.in_background(self._conversation.submit(line)))
            task.add_done_callback(self.side_commands.discard)
        elif self._conversation.agent.busy and line.is_message:
            self.in_background(self._steer(line))
        else:
            self._waiting.append(line)
            self._next()

    def in_background(self, job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._background.add(task := asyncio.create_task(job))
        task.add_done_callback(self._background.discard)
        task.add_done_callback(self._report)
        return task

    def handle(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted():
                self._unrecorded = []
            case events.Noted(note) if note.by_user:
                unread = self._conversation.agent.notes
                for entry in [entry for entry in self._steering if not any(entry[1] is note for note in unread)]:
                    self._steering.remove(entry)
                    self._conversation.front.echo(entry[0].typed)
            case events.TurnEnded(outcome):
                self._turn_failed = outcome.status not in ("done", "refused")

    def interrupt(self) -> None:
        """A session that is starting is left to finish: half started, it would have no system prompt."""
        for task in self.side_commands:
            task.cancel()
        may_cancel = self.interrupted_at is None or time.monotonic() - self.interrupted_at > CLEANUP_SECONDS
        if self._task and not self._starting and may_cancel:
            self.interrupted_at = time.monotonic()
            self._task.cancel()

    def take_back(self) -> None:
        """Return all that is queued to the draft."""
        self._restore(self._withdraw_steering() + self._waiting)
        self._waiting = []

    async def stop(self) -> None:
        tasks = [*self._background, *filter(None, [self._task])]
        self._conversation.finished = True
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _steer(self, line: Line) -> None:
        agent = self._conversation.agent
        message = await mentions.attach(agent, line.typed, line.text)
        if agent.busy:
            agent.note(message.text, by_user=True, images=message.images)
            self._steering.append((line, agent.notes[-1]))
        else:
            self.submit(line)

    def _withdraw_steering(self) -> list[Line]:
        notes, steering, self._steering = self._conversation.agent.notes, self._steering, []
        notes[:] = [note for note in notes if not any(note is ours for _, ours in steering)]
        return [line for line, _ in steering]

    def _next(self) -> None:
        if self._waiting and not self._task and not self._conversation.finished:
            line = self._waiting.pop(0)
            self._unrecorded = [line] if line.is_message else []
            self._conversation.front.echo(line.typed)
            self._run(self._conversation.submit(line))

    def _run(self, job: Coroutine[Any, Any, None]) -> None:
        self.began, self.interrupted_at, self._turn_failed = time.monotonic(), None, False
        self._task = asyncio.create_task(job)
        self._task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._task, self._starting = None, False
        self._waiting[:0] = self._withdraw_steering()
        if task.cancelled() or task.exception() or self._turn_failed:
            # What was queued assumed that this would go well.
            self._waiting[:0] = self._unrecorded
            self.take_back()
        if task.cancelled() and not self._turn_failed and not self._conversation.finished:
            self._conversation.front.show(events.Notice("interface", "Cancelled."))
        self._report(task)
        self._next()

    def _report(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self._turn_failed:
            text = self._conversation.agent.filter(f"{type(error).__name__}: {error}")
            self._conversation.front.show(events.Notice("interface", text, "error"))
        self._changed()
