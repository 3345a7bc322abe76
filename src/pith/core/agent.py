"""The loop: ask the model, run its calls, repeat until it answers."""

import asyncio
from collections.abc import Iterator

from msgspec.structs import replace

from pith.core import events
from pith.core.calls import close_open_calls, run_calls
from pith.core.context import Prefix, with_note
from pith.core.events import Outcome
from pith.core.hooks import Refusal, Registered
from pith.core.journal import Journal, JournalError
from pith.core.messages import Reply, UserMessage, new_id
from pith.core.model import Model, ModelError, Request
from pith.core.relay import listen
from pith.core.session import Session, Turn


class Agent(Session):
    def __init__(self, model: Model, journal: Journal | None = None) -> None:
        super().__init__(journal)
        self.model = model
        self.instructions: list[str] = []  # the parts of the system prompt, read when a session begins
        self.busy = False
        self._started = False
        self._start_hooks: Iterator[Registered] = iter(())

    async def _loop(self) -> None:
        while True:
            close_open_calls(self)
            request = await self._next_request()
            if self.turn.running:
                reply = await self._step(request)
                await run_calls(self, reply.calls)
                if reply.calls and self.turn.running:
                    continue
            close_open_calls(self)
            if not await self._sent_back():
                return

    async def start(self) -> None:
        """Begin or resume the session. The first turn does this by itself."""
        if not self._started:
            self._started = True
            for result in close_open_calls(self):
                fate = "may have run" if result.status == "unknown" else "never started"
                text = f"The last run ended at a {result.name} call, which {fate}. It is not repeated."
                self.emit(events.Notice("resume", text, "warning"))
            self._start_hooks = iter(self.hooks.at["session_start"])
        for hook in self._start_hooks:  # after an interrupt, those that were not reached
            await self.hooks.call("session_start", hook)
        if not self.context.prefix:  # also after a start that was interrupted, or not saved
            listed = tuple(tool.spec for tool in self.tools.values() if tool.listed is not False)
            self.record("prefix", Prefix("\n\n".join(self.instructions), listed))

    async def run_async(self, task: str | UserMessage) -> Outcome:
        """Work on a task until it ends. To interrupt it, cancel it."""
        if self.busy:
            raise RuntimeError("This agent is in a turn. Steer it with note(), or wait for its end.")
        self.busy, self.turn = True, Turn()
        try:
            await self.start()
            close_open_calls(self)
            message = await self.hooks.gate("turn_start", UserMessage(task) if isinstance(task, str) else task)
            if isinstance(message, Refusal):
                self.stop("stopped", message.reason)
            else:
                self.record("user", message)
                self.emit(events.TurnStarted(message))
                await self._loop()
        except (ModelError, JournalError) as error:
            self.stop("error", str(error))
        except asyncio.CancelledError:
            self.stop("interrupted", "Interrupted.")
            raise
        except Exception as error:
            self.stop("error", f"{type(error).__name__}: {error}")
            raise
        finally:
            outcome = await self._end_turn()
        return outcome

    async def aclose(self) -> None:
        try:
            if self._started:
                self._started = False
                await self.hooks.collect("session_end")
        finally:
            self.journal.close()

    async def _next_request(self) -> Request:
        request = await self.hooks.pipe("before_request", self.context.request())
        saved = set(map(id, self.context.messages))  # these went through the filter already
        messages = [m if id(m) in saved else self.filter(m) for m in request.messages]
        while self.notes and self.turn.running:
            note = self.record("note", self.notes[0]).read(UserMessage)
            self.emit(events.Noted(self.notes.pop(0)))
            messages = with_note(messages, note)
        return replace(request, system=self.filter(request.system), messages=tuple(messages))

    async def _step(self, request: Request) -> Reply:
        self.emit(events.StepStarted(self.turn.steps + 1))
        reply = await listen(self, self.model, request)
        self.turn.steps += 1
        self.turn.usage += reply.usage
        reply = await self.hooks.pipe("after_reply", reply)
        taken, calls = {""}, []
        for call in reply.calls:  # servers omit ids, and reuse them
            reused = call.id in taken or call.id in self.context.call_order
            calls.append(replace(call, id=new_id()) if reused else call)
            taken.add(call.id)
        reply = replace(reply, calls=tuple(calls))
        self.record("reply", reply)
        self.turn.answer = "" if calls else reply.text
        self.emit(events.Replied(reply))
        return reply

    async def _sent_back(self) -> bool:
        if self.turn.running and any(note.by_user for note in self.notes):
            return True
        for hook in self.hooks.at["before_stop"]:
            if self.turn.final:
                break
            if isinstance(words := await self.hooks.call("before_stop", hook, self._outcome()), str) and words:
                self.turn.status, self.turn.reason = "running", ""
                self.note(words)
                return True
        return self.turn.running and any(note.by_user for note in self.notes)

    def _outcome(self) -> Outcome:
        turn, changed = self.turn, tuple(sorted(self.turn.changed))
        status = "done" if turn.status == "running" else turn.status
        return Outcome(status, turn.answer, turn.reason, self.journal.id, turn.steps, turn.usage, changed)

    async def _end_turn(self) -> Outcome:
        if self.turn.denied and self.turn.running:
            self.stop("refused", "An action needed approval and did not get it.")
        outcome = self._outcome()
        self.turn.status = outcome.status
        try:
            if self.turn.status != "error":  # after a failed save, the next turn closes them
                close_open_calls(self)
            outcome = await self.hooks.pipe("turn_end", outcome)
            self.record("turn_end", outcome, sync=True)
        except (ModelError, JournalError) as error:
            if outcome.status != "error":
                outcome = replace(outcome, status="error", reason=str(error))
        finally:
            self.busy = False
        self.emit(events.TurnEnded(outcome))
        return self.filter(outcome)
