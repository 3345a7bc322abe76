from __future__ import annotations

import asyncio
from contextlib import aclosing

from msgspec import Struct
from msgspec.structs import replace

from pith import CodingAgent, Model, ModelInfo, Outcome, Plugin, Reply, Request, Stream, Usage, Value
from pith.events import Notice, State
from pith.models import prices, providers

PLUGIN = Plugin(
    "cost", "Prices each reply, and stops at `max_cost`.", stage="model", after=["retry"], enforces=["max_cost"]
)
NOTHING = Usage(cost=0.0)


class RunSpend(Struct):
    """What one run has spent. Sub-agents share it, so that together they stop in time."""

    dollars: float = 0.0
    unpriced: ModelInfo | None = None  # the model of the newest reply, if its cost is unknown
    warned: bool = False


class _ReplyUsage(Value):
    usage: Usage = Usage()
    stop: str = ""

    def counted(self) -> Usage:
        """No server reports the tokens of an interrupted reply, and one Ctrl-C should not void the total."""
        return NOTHING if self.stop == "interrupted" else self.usage


class SessionUsage:
    """A session's usage, on every branch: what was rewound was still paid for."""

    def __init__(self, agent: CodingAgent) -> None:
        self._journal, self._seen = agent.journal, 0
        self.total, self.known = NOTHING, 0.0  # `known` is the dollars of the replies that have a price

    def update(self) -> SessionUsage:
        for number in range(self._seen + 1, self._journal.head + 1):
            if (record := self._journal.records.get(number)) and record.kind in ("reply", "spent"):
                usage = record.read(_ReplyUsage).counted() if record.kind == "reply" else record.read(Usage)
                self.total, self.known = self.total + usage, self.known + (usage.cost or 0)
        self._seen = self._journal.head
        return self


class Priced:
    def __init__(self, inner: Model, agent: CodingAgent, spend: RunSpend) -> None:
        self.inner, self.info, self._agent, self._spend = inner, inner.info, agent, spend
        self._listed: asyncio.Future[int | None] | None = None

    async def stream(self, request: Request) -> Stream:
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                if not self._listed and prices.is_listed(self.info):  # the list loads while the first reply streams
                    self._listed = asyncio.get_running_loop().run_in_executor(None, prices.listed_window, self.info)
                yield await self._priced(item) if isinstance(item, Reply) else item

    async def _priced(self, reply: Reply) -> Reply:
        if self._listed:
            _learn_window(self._agent, self.info, await asyncio.shield(self._listed))
        if (cost := reply.usage.cost) is None:
            cost = prices.price(self.info, reply.usage, self._agent.settings.prices)
        self._spend.dollars += cost or 0
        self._spend.unpriced = self.info if cost is None else None
        return replace(reply, usage=replace(reply.usage, cost=cost))


def setup(agent: CodingAgent) -> None:
    spend = agent.top.state(RunSpend)
    session_usage = SessionUsage(agent)
    before_this_run = 0.0
    agent.wrap_model(lambda model: Priced(model, agent, spend))

    def show(unsaved: Usage = NOTHING) -> None:
        session = session_usage.update().total + unsaved
        agent.emit(State("cost", {"turn": agent.turn.usage.cost, "session": session.cost}))

    @agent.on("session_start")
    def count_earlier_runs() -> None:
        nonlocal before_this_run
        before_this_run = session_usage.update().known
        show()
        last = next((m for m in reversed(agent.context.messages) if isinstance(m, Reply)), None)
        if last and last.usage.input > agent.model.info.window // 2:  # a guessed window would compact it needlessly
            _learn_window(agent, agent.model.info, prices.listed_window(agent.model.info))

    @agent.on("before_request")
    def enforce_limit(request: Request) -> None:
        if not (limit := agent.settings.max_cost):
            return
        so_far = max(spend.dollars, session_usage.update().known - before_this_run)  # plug-ins spend too
        if so_far >= limit:
            advice = "Resume with --continue, or raise --max-cost."
            agent.stop(
                "stopped", f"Stopped at the cost limit of {dollars(limit)}, with {dollars(so_far)} spent. {advice}"
            )
        elif info := spend.unpriced:
            problem = f"The cost of {info.name} is unknown, so --max-cost cannot be enforced. Add it to `prices`."
            if not info.local and info is agent.model.info:
                agent.stop("stopped", problem)
            elif not spend.warned:
                spend.warned = True
                agent.emit(Notice("cost", problem, "warning"))

    @agent.on("after_reply")
    def show_reply(reply: Reply) -> None:
        show(reply.usage)

    @agent.on("turn_end")
    def show_turn(outcome: Outcome) -> None:
        show()

    @agent.command("/cost")
    def cost(_: str) -> str:
        """Show the tokens and dollars of the last turn and of the session."""
        total = session_usage.update().total
        floor = f" (at least {dollars(session_usage.known)})" if total.cost is None and session_usage.known else ""
        ended = agent.records("turn_end", Outcome)
        turn = agent.turn.usage if agent.busy or not ended else ended[-1].usage
        return f"Last turn: {_describe(turn)}\nSession:   {_describe(total)}{floor}"


def _learn_window(agent: CodingAgent, info: ModelInfo, window: int | None) -> None:
    """The price list knows windows too. It yields to the user, and to what a server has said."""
    guess = providers.PROVIDERS.get(info.server, providers.UNKNOWN).window
    if window and info.server and info.window == guess and not agent.settings.context_window:
        info.window = window


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 1 or cost == 0 else f"${max(cost, 0.0001):.4f}"


def _describe(usage: Usage) -> str:
    return f"{usage.input:,} tokens in ({usage.cached:,} cached), {usage.output:,} out; cost {dollars(usage.cost)}"
