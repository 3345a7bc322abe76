"""Keeps each request inside the window. It removes old output, and if that is not enough, summarises old messages.

A compaction costs the server's cached prefix, so each one frees enough room for many steps.
"""

from __future__ import annotations

from contextlib import aclosing
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

import pith
from pith import Action, CodingAgent, CommandError, Model, ModelError, Outcome, Refusal, Reply, Request, Stream
from pith.events import Event, Notice, Replied, Restarted, State, StepStarted
from pith.host import tokens
from pith.plugins.compaction import digest, planning, shorten, summary
from pith.plugins.memory.store import save_if_new

MOST_OVERFLOWS = 5  # in one step
SMALLEST_WINDOW = 1024
LEAST_ROOM = 600  # tokens for messages, however much the prefix takes
WORTH_A_SUMMARY = 200  # tokens
# By the name that the journal stores.
METHODS = {"stubs": "old output removed", "digest": "old messages dropped", "summary": "summary"}


class CompactionSettings(pith.Section):
    compact_at: Annotated[float, Meta(ge=0.2, le=0.95)] = 0.75
    """The share of the usable window at which history is compacted, to three fifths of that share."""
    summaries: bool = True
    """Whether compaction may ask the model for a summary. If not, it lists the requests and the last steps."""


PLUGIN = pith.Plugin(
    "compaction",
    "Shortens old messages when the context is nearly full.",
    stage="model",
    uses=["memory"],
    after=["arguments"],
    settings=CompactionSettings,
)
PLUGINS = ["report"]


def setup(agent: CodingAgent) -> None:
    compactor = Compactor(agent)
    agent.wrap_model(lambda model: CompactingModel(model, compactor))
    agent.listen(compactor.listen)
    agent.on("session_start")(compactor.report_usage)
    agent.on("branch")(compactor.follow_branch)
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
    def preserve_directory() -> str | None:
        workspace = agent.workspace
        return f"The directory is now {workspace.shell.cwd}." if workspace.shell.cwd != workspace.root else None

    @agent.on("before_tool")
    def refuse_truncated_argument(action: Action) -> Refusal | None:
        texts = (value for value in action.call.arguments.values() if isinstance(value, str))
        if not action.effects.read_only and any(map(shorten.CUT_ARGUMENT.search, texts)):
            return Refusal("Not run: this copies an earlier call that was cut in the history. Send the whole text.")
        return None


class CompactingModel:
    """Wraps the models that shape a request, so that it sees the whole request and every overflow error."""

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
            request = await compactor.compacted(request) or request
        for overflows in range(MOST_OVERFLOWS + 1):
            began = False
            try:
                async with aclosing(self.inner.stream(compactor.limit_reply(request))) as items:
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
                compactor.correct_window(error, request, began)
                if not (smaller := await compactor.compacted(request, overflowed=True)):
                    raise ModelError(f"{error} {compactor.why_nothing_fits(request)}", "overflow") from None
                request = smaller


class Compactor:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self.settings = agent.settings_of(CompactionSettings)
        self.step_begins = False  # tells a step's request from one made by `consult`
        self.failed_step: Request | None = None
        self._history = digest.History()
        self._long_requests = planning.LongRequests(agent.workspace.folders.spill)
        self._scale = 1.0  # the server's tokens for each one that we estimate
        self._floor = 0  # how small this turn's last compaction got the request
        self._warned: object = None  # the turn in which the user was warned of a cut

    def listen(self, event: Event) -> None:
        if isinstance(event, StepStarted):
            self.step_begins, self.failed_step = True, None
        elif isinstance(event, Replied):
            self.failed_step = None
            self.report_usage()

    def follow_branch(self) -> None:
        self._history, self._floor = digest.History(), 0
        self.report_usage()

    def end_turn(self, _: Outcome) -> None:
        self.step_begins, self.failed_step, self._floor = False, None, 0

    def report_usage(self) -> int:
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
        if used <= usable * self.settings.compact_at:
            return False
        # Where a long prefix or request cannot shrink, wait longer, or every step would rewrite history.
        floor = max(self._floor, tokens.of_prefix(request) * self._scale)
        return used > usable or used - floor > (usable - floor) * self.settings.compact_at * 0.7

    def limit_reply(self, request: Request) -> Request:
        """Some servers count the reply's limit against the window."""
        if not request.max_output:
            return request
        window = self.agent.model.info.window
        left = window - int(tokens.used(request, self._scale) * 1.1)
        return replace(request, max_output=min(request.max_output, max(left, window // 16)))

    def correct_window(self, error: ModelError, request: Request, began: bool = False) -> None:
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

    def why_nothing_fits(self, request: Request) -> str:
        prefix = round(tokens.of_prefix(request) * self._scale)
        return (
            f"Nothing is left to compact: the system prompt and tools alone take about {prefix:,} tokens. "
            "A shorter AGENTS.md or --profile small would help a new session."
        )

    async def compacted(self, request: Request, *, overflowed: bool = False) -> Request | None:
        """The request after a compaction. None if that gained nothing."""
        agent = self.agent
        altered = list(request.messages) != agent.context.messages
        if not (report := await self.compact(request, overflowed=overflowed)):
            return None
        agent.emit(Notice("compaction", report))
        request = replace(request, messages=tuple(agent.context.messages))
        if altered:  # by a plug-in, whose change must hold for this request too
            piped = await agent.run_hooks("before_request", agent.context.request())
            request = replace(request, messages=agent.filter(piped.messages))
        return request

    async def compact(
        self, request: Request, *, by_user: bool = False, overflowed: bool = False, focus: str = ""
    ) -> str | None:
        """Rewrite the context, and say what was done. Until its one record is saved, nothing has changed."""
        agent, history = self.agent, self._history
        if not overflowed:
            self._scale = tokens.measured_scale(request) or self._scale
        before, old = tokens.used(request, self._scale), agent.context.messages
        history.update(agent)
        preserved = [agent.filter(text) for text in await agent.run_hooks("before_compact") if isinstance(text, str)]
        plan = self._plan(request, preserved, by_user)

        written = None
        lost = [message for message in old[: plan.dropped] if not digest.is_digest(message)]
        if self.settings.summaries and (by_user or tokens.of_messages(lost) > WORTH_A_SUMMARY):
            window = agent.model.info.window
            agent.emit(Notice("compaction", "Asking the model for a summary of the work so far."))
            try:
                written = await summary.ask(agent, request, plan, self._scale, focus)
            except ModelError as error:
                if error.fault == "overflow" and error.window:
                    self.correct_window(error, request)
                agent.emit(Notice("compaction", f"The summary failed; compacting without one. {error}", "warning"))
            if agent.model.info.window != window:
                plan = self._plan(request, preserved, by_user)
        messages = plan.messages(written.text if written else history.summary)
        if tokens.of_messages(messages) >= tokens.of_messages(old) and not (written and by_user):
            self._floor = before
            return None

        method = "summary" if written else "digest" if lost else "stubs"
        if written:
            agent.record(digest.SUMMARY, written.text)
        agent.record("rewrite", pith.Rewrite(tuple(messages), f"compaction: {method}"))
        self._floor = self.report_usage()
        for note in written.notes if written and "remember" in agent.tools else ():
            await save_if_new(agent, note)
        if list(plan.sources.current) != history.requests[history.current :] and self._warned is not agent.turn:
            self._warned = agent.turn
            text = "Your message is too large for the window. The model sees its start and end, and can read the rest."
            agent.emit(Notice("compaction", text, "warning"))
        return f"Compacted the context from {before:,} to about {self._floor:,} tokens ({METHODS[method]})."

    def _plan(self, request: Request, preserved: list[str], by_user: bool) -> planning.CompactionPlan:
        agent, requests = self.agent, self._history.requests[self._history.current :]
        room = self._budget(request, requests)
        current = self._long_requests.fit(requests, room.most)
        messages = self._long_requests.apply(agent.context.messages, requests, current)
        sources = digest.Sources(self._history, current, preserved, "search" in agent.tools)
        return planning.plan(messages, sources, room, agent.workspace.folders.spill, drop=by_user)

    def _budget(self, request: Request, asked: list[pith.UserMessage]) -> planning.Budget:
        usable, prefix = tokens.usable(self.agent.model.info.window, request.max_output), tokens.of_prefix(request)
        # That the server found old text cheaper than we did says nothing of new text, so only the old is discounted.
        counted = (one.text for one in asked if any(one.text in message.text for message in request.messages[:-1]))
        discount = (prefix + sum(map(tokens.of_text, counted))) * max(1 - self._scale, 0)
        most = max(usable / max(self._scale, 1) - prefix + discount, LEAST_ROOM)
        share = self.settings.compact_at * 0.6
        goal = max(usable / self._scale * share - prefix, most * share * 0.75)
        return planning.Budget(int(most), int(min(goal, most * 0.75)))
