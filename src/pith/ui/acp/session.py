"""One conversation in the editor: its agent, its running turn, and its updates, sent in order."""

import asyncio
import sys
from contextlib import suppress
from typing import Any, Literal

from acp import Client, RequestError, schema

from pith import CodingAgent, CommandError, JournalError, Reply, UserMessage
from pith.core.messages import new_id
from pith.events import Answer, Event, Notice, Outcome, Question
from pith.host.words import fenced
from pith.ui.acp import content
from pith.ui.acp.updates import Updates
from pith.ui.lines import progress, visible
from pith.ui.questions import with_all_options

FAILED = -32603
StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]


class EditorSession:
    def __init__(self, editor: Client) -> None:
        self.agent: CodingAgent
        self.id = ""
        self._editor = editor
        self._updates: Updates
        self._loop = asyncio.get_running_loop()
        self._outbox: asyncio.Queue[Any] = asyncio.Queue()  # events, ready updates, and futures that wait for them
        self._sender: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[Outcome | None] | None = None

    async def begin(self, agent: CodingAgent) -> None:
        self.agent, self.id, self._updates = agent, agent.journal.id, Updates(agent)
        try:
            await agent.start()
        except BaseException:
            await agent.aclose()
            raise
        self._post(self._updates.commands)

    def start_sending(self, after: float = 0) -> None:
        self._sender = asyncio.create_task(self._send(after))

    def on_event(self, event: Event) -> None:
        if isinstance(event, Notice):
            print(visible(progress(event) or ""), file=sys.stderr)
        self._post(event)

    async def replay(self) -> None:
        for update in self._updates.history():
            await self._editor.session_update(session_id=self.id, update=update)
        self.start_sending()
        await self._flush()

    async def run_turn(self, message: UserMessage) -> StopReason:
        if self._turn and self._turn.cancelling():  # editors cancel and send the next message in one breath
            await asyncio.wait([self._turn])
        if self._turn and not self._turn.done():
            raise RequestError(FAILED, "This session is in a turn. Cancel it, or wait for its end.")
        turn = self._turn = asyncio.create_task(self._take_turn(message))
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            self.cancel()
            raise
        self._post(self._updates.commands)
        await self._flush()
        return "cancelled" if turn.cancelled() else self._stop_reason(turn.result())

    def cancel(self) -> None:
        if self._turn and not self._turn.cancelling():  # a second cancel would cut short the saving of the first
            self._turn.cancel()

    async def ask(self, question: Question) -> Answer | None:
        """The protocol has only choices. A question without options gets the answer that nobody is there."""
        if not question.options:
            return None
        context, call_id = self.agent.context, question.call.id if question.call else ""
        is_ours = call_id in context.open_calls and call_id not in context.started
        subject = self._updates.permission_subject(
            question, call_id if is_ours else new_id()
        )  # a sub-agent's ids may clash
        self._post(lambda: self._updates.show(subject))
        await self._flush()
        answer = None
        try:
            options = [content.option(number, text) for number, text in enumerate(with_all_options(question).options)]
            response = await self._editor.request_permission(session_id=self.id, tool_call=subject, options=options)
            chosen = response.outcome.option_id if isinstance(response.outcome, schema.AllowedOutcome) else None
            answer = Answer(next((option.name for option in options if option.option_id == chosen), ""))
        except (RequestError, ConnectionError):
            pass
        finally:
            if not is_ours:  # such as a sub-agent's, of which the editor gets no further update
                approved = bool(answer and answer.option and not content.is_refusal(answer.option))
                self._post(lambda: self._updates.close(subject.tool_call_id, approved))
        return answer

    async def close(self) -> None:
        self.cancel()
        if self._turn:
            await asyncio.wait([self._turn])
        await self.agent.aclose()
        self._post(None)

    async def _take_turn(self, message: UserMessage) -> Outcome | None:
        task: str | UserMessage | None = message
        if (message.text.split() or [""])[0] in self.agent.commands:
            try:
                task = await self.agent.run_command(message.text)
            except (CommandError, JournalError) as error:
                task = str(error)
        if not isinstance(task, UserMessage):
            self._post(lambda: self._updates.own_message(fenced(task) if "\n" in task else task) if task else [])
            return None
        return await self.agent.run_async(
            task if task is message else UserMessage(task.text, task.images + message.images)
        )

    def _stop_reason(self, outcome: Outcome | None) -> StopReason:
        if outcome is None:
            return "end_turn"
        if outcome.status == "error":
            raise RequestError(FAILED, outcome.reason)
        if outcome.status == "interrupted":
            return "cancelled"
        limit, last = self.agent.settings.max_steps, self.agent.context.messages[-1:]
        if outcome.status == "stopped" and limit and outcome.steps >= limit:
            return "max_turn_requests"
        cut = outcome.steps and isinstance(last[0], Reply) and last[0].stop == "length"
        return "max_tokens" if cut else "end_turn"

    def _post(self, item: Any) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, item)

    async def _flush(self) -> None:
        self._post(sent := asyncio.Event())
        await sent.wait()

    async def _send(self, after: float) -> None:
        await asyncio.sleep(after)
        while (item := await self._outbox.get()) is not None:
            if isinstance(item, asyncio.Event):
                item.set()
                continue
            try:
                for update in self._updates.of(item) if isinstance(item, Event) else item():
                    await self._editor.session_update(session_id=self.id, update=update)
            except ConnectionError:
                pass
            except Exception as error:  # one odd event, perhaps a plug-in's, must not silence the rest
                print(f"pith: could not tell the editor of {type(item).__name__}: {error}", file=sys.stderr)
