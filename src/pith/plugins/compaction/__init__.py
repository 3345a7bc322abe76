"""Keeps each request inside the window: by stubs, else by a summary, else by a digest. Rarely, and by a lot."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import aclosing

from msgspec.structs import replace

from pith import (
    Action,
    CodingAgent,
    CommandError,
    Model,
    ModelError,
    Outcome,
    Plugin,
    Refusal,
    Reply,
    Request,
    Rewrite,
    Stream,
    UserMessage,
)
from pith.events import Event, Notice, Replied, Restarted, State, StepStarted
from pith.host import tokens
from pith.plugins.compaction import opening, stubs, summary, tiers
from pith.plugins.compaction.ledger import SUMMARY, Ledger
from pith.plugins.compaction.pastes import Pastes
from pith.plugins.memory.keeping import keep_quietly

MOST_OVERFLOWS = 5  # in one step
SMALLEST_WINDOW = 1024
LEAST_ROOM = 600  # tokens for messages, however much the prefix takes
WORTH_A_SUMMARY = 200  # tokens


PLUGIN = Plugin(
    "compaction", "Shortens old messages when the context is nearly full.", stage="model", after=["arguments"]
)
PLUGINS = ["report"]


def setup(agent: CodingAgent) -> None:
    compactor = Compactor(agent)
    agent.wrap_model(lambda model: Compacting(model, compactor))
    agent.listen(compactor.listen)
    agent.on("session_start")(compactor.show)
    agent.on("turn_end")(compactor.end_turn)

    @agent.command("/compact")
    async def compact(focus: str) -> str:
        """Summarise the conversation to free the window; words after it say what to focus on."""
        if agent.busy:
            raise CommandError("Wait for the turn to end, or interrupt it. pith compacts by itself when it must.")
        request = agent.settings.applied_to(agent.context.request())
        if not any(isinstance(message, Reply) for message in request.messages):
            return "There is nothing to compact yet."
        return await compactor.compact(request, by_user=True, focus=focus) or "The conversation is as short as it gets."

    @agent.on("before_compact")
    def where_the_shell_is() -> str | None:
        workspace = agent.workspace
        return f"The directory is now {workspace.shell.cwd}." if workspace.shell.cwd != workspace.root else None

    @agent.on("before_tool")
    def refuse_a_copied_cut(action: Action) -> Refusal | None:
        texts = (value for value in action.call.arguments.values() if isinstance(value, str))
        if not action.effects.read_only and any(map(stubs.CUT_ARGUMENT.search, texts)):
            return Refusal("Not run: this copies an earlier call that was cut in the history. Send the whole text.")
        return None


class Compacting:
    """Around every model that shapes a request, so that it sees each one whole and hears of each overflow."""

    def __init__(self, inner: Model, compactor: Compactor) -> None:
        self.inner, self.info, self.compactor = inner, inner.info, compactor

    def stream(self, request: Request) -> Stream:
        compactor = self.compactor
        is_step, failed = compactor.step_begins, compactor.failed_step
        compactor.step_begins, compactor.failed_step = False, None
        if failed:  # a fallback is trying another model, with messages that we may have compacted since
            return self._step(replace(request, messages=failed.messages))
        return self._step(request) if is_step else self.inner.stream(request)

    async def _step(self, request: Request) -> Stream:
        compactor = self.compactor
        if compactor.is_full(request):
            request = await compactor.shrunk(request) or request
        for overflows in range(MOST_OVERFLOWS + 1):
            began = False
            try:
                async with aclosing(self.inner.stream(compactor.bounded(request))) as items:
                    async for item in items:
                        began |= not isinstance(item, Notice)
                        yield item
                return
            except ModelError as error:
                if error.fault != "overflow" or overflows == MOST_OVERFLOWS:
                    compactor.failed_step = request
                    raise
                if began:
                    yield Restarted()
                compactor.learn(error, request, began)
                if not (smaller := await compactor.shrunk(request, overflowed=True)):
                    raise compactor.hopeless(error, request) from None
                request = smaller


class Compactor:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self.step_begins = False  # tells a step's request from one on the side
        self.failed_step: Request | None = None
        self._ledger = Ledger(agent)
        self._pastes = Pastes(agent.workspace.folders.spill)
        self._scale = 1.0  # the server's tokens for each one that we estimate
        self._floor = 0  # how small this turn's last compaction got the request
        self._warned: object = None  # the turn in which the user heard of a cut

    def listen(self, event: Event) -> None:
        if isinstance(event, StepStarted):
            self.step_begins, self.failed_step = True, None
        elif isinstance(event, Replied):
            self.failed_step = None
            self.show()
        elif isinstance(event, State) and event.key == "branch":
            self._floor = 0
            self.show()

    def end_turn(self, _: Outcome) -> None:
        self.step_begins, self.failed_step, self._floor = False, None, 0

    def show(self) -> int:
        agent = self.agent
        request = agent.context.request()
        if not agent.context.prefix:  # the session is only starting
            listed = tuple(tool.spec for tool in agent.tools.values() if tool.listed is not False)
            wanted = agent.settings.listed_tools
            tools = tuple(spec for spec in listed if wanted is None or spec.name in wanted)
            request = Request("\n\n".join(agent.instructions), tools, ())
        used = tokens.used(request, self._scale)
        agent.emit(State("context", {"used": used, "window": agent.model.info.window}))
        return used

    def is_full(self, request: Request) -> bool:
        usable = tokens.usable(self.agent.model.info.window, request.max_output)
        used = tokens.used(request, self._scale)
        if used <= usable * self.agent.settings.compact_at:
            return False
        # Where a long prefix or request cannot shrink, wait longer, or every step would rewrite history.
        floor = max(self._floor, tokens.of_prefix(request) * self._scale)
        return used > usable or used - floor > (usable - floor) * self.agent.settings.compact_at * 0.7

    def bounded(self, request: Request) -> Request:
        """Some servers count the reply's limit against the window."""
        if not request.max_output:
            return request
        window = self.agent.model.info.window
        left = window - int(tokens.used(request, self._scale) * 1.1)
        return replace(request, max_output=min(request.max_output, max(left, window // 16)))

    def learn(self, error: ModelError, request: Request, began: bool = False) -> None:
        """An overflow shows that the window is smaller than we thought, or the request larger."""
        info = self.agent.model.info
        self._scale = tokens.measured_scale(request) or self._scale
        used = tokens.used(request, self._scale)
        window = min(info.window, max(error.window or (info.window if began else used * 9 // 10), SMALLEST_WINDOW))
        if window != info.window:
            info.window = self.agent.bare_model.info.window = window
            about = "" if error.window else "at most "
            self.agent.emit(Notice("compaction", f"The model's window turns out to be {about}{window:,} tokens."))
        self._scale = max(self._scale, 1) * (1.1 * window / used if used < window and not began else 1)

    def hopeless(self, error: ModelError, request: Request) -> ModelError:
        prefix = round(tokens.of_prefix(request) * self._scale)
        return ModelError(
            f"{error} Nothing is left to compact: the system prompt and tools alone take about {prefix:,} tokens. "
            "A shorter AGENTS.md or --profile small would help a new session.",
            "overflow",
        )

    async def shrunk(self, request: Request, *, overflowed: bool = False) -> Request | None:
        """The request after a compaction. None if that gained nothing."""
        agent = self.agent
        altered = list(request.messages) != agent.context.messages
        if not (report := await self.compact(request, overflowed=overflowed)):
            return None
        agent.emit(Notice("compaction", report))
        request = replace(request, messages=tuple(agent.context.messages))
        if altered:  # by a plug-in, whose change must hold for this request too
            piped = await agent.hooks.pipe("before_request", agent.context.request())
            request = replace(request, messages=agent.filter(piped.messages))
        return request

    async def compact(
        self, request: Request, *, by_user: bool = False, overflowed: bool = False, focus: str = ""
    ) -> str | None:
        """Rewrite the context, and say what was done. Until its one record is saved, nothing has changed."""
        agent, ledger = self.agent, self._ledger
        if not overflowed:
            self._scale = tokens.measured_scale(request) or self._scale
        before, old = tokens.used(request, self._scale), agent.context.messages
        ledger.catch_up()
        survivors = [
            agent.filter(text) for text in await agent.hooks.collect("before_compact") if isinstance(text, str)
        ]
        plan = self._plan(request, survivors, by_user)

        written = None
        lost = [message for message in old[: plan.dropped] if not opening.is_opening(message)]
        if agent.settings.summaries and (by_user or tokens.of_messages(lost) > WORTH_A_SUMMARY):
            window = agent.model.info.window
            written = await self._summarise(request, plan, focus)
            if agent.model.info.window != window:
                plan = self._plan(request, survivors, by_user)
        messages = plan.messages(written.text if written else ledger.summary)
        if tokens.of_messages(messages) >= tokens.of_messages(old) and not (written and by_user):
            self._floor = before
            return None

        tier = "summary" if written else "digest" if lost else "stubs"
        if written:
            agent.record(SUMMARY, written.text)
        agent.record("rewrite", Rewrite(tuple(messages), f"compaction: {tier}"))
        self._floor = self.show()
        for note in written.notes if written and "remember" in agent.tools else ():
            await keep_quietly(agent, note)
        if list(plan.material.current) != ledger.requests[ledger.current :] and self._warned is not agent.turn:
            self._warned = agent.turn
            text = "Your message is too large for the window. The model sees its start and end, and can read the rest."
            agent.emit(Notice("compaction", text, "warning"))
        return f"Compacted the context from {before:,} to about {self._floor:,} tokens ({tier})."

    def _plan(self, request: Request, survivors: list[str], by_user: bool) -> tiers.Plan:
        agent, requests = self.agent, self._ledger.requests[self._ledger.current :]
        room = self._room(request, requests)
        current = self._pastes.fit(requests, room.most)
        messages = self._pastes.apply(agent.context.messages, requests, current)
        material = opening.Material(self._ledger, current, survivors, "search" in agent.tools)
        return tiers.plan(messages, material, room, agent.workspace.folders.spill, drop=by_user)

    def _room(self, request: Request, asked: Sequence[UserMessage]) -> tiers.Room:
        usable, prefix = tokens.usable(self.agent.model.info.window, request.max_output), tokens.of_prefix(request)
        # That the server found old text cheaper than we did says nothing of new text, so only the old is discounted.
        counted = (one.text for one in asked if any(one.text in message.text for message in request.messages[:-1]))
        discount = (prefix + sum(map(tokens.of_text, counted))) * max(1 - self._scale, 0)
        most = max(usable / max(self._scale, 1) - prefix + discount, LEAST_ROOM)
        share = self.agent.settings.compact_at * 0.6
        goal = max(usable / self._scale * share - prefix, most * share * 0.75)
        return tiers.Room(int(most), int(min(goal, most * 0.75)))

    async def _summarise(self, request: Request, plan: tiers.Plan, focus: str) -> summary.Summary | None:
        self.agent.emit(Notice("compaction", "Asking the model for a summary of the work so far."))
        try:
            return await summary.ask(self.agent, request, plan, self._scale, focus)
        except ModelError as error:
            if error.fault == "overflow" and error.window:
                self.learn(error, request)
            self.agent.emit(Notice("compaction", f"No summary could be had, so a digest stands in. {error}", "warning"))
            return None
