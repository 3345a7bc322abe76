from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from pith import (
    Action,
    Allow,
    CodingAgent,
    Model,
    Outcome,
    Plugin,
    Reply,
    Request,
    Result,
    Stream,
    Usage,
    UserMessage,
)
from pith.events import Event, Notice, StepStarted, TextDelta
from pith.host.checks import failure_excerpt
from pith.host.model_sizes import LARGEST_GUIDED_MODEL, is_known_small
from pith.plugins.guided.settings import GuidedSettings
from pith.plugins.verify import summary
from pith.plugins.verify.observed import Observed

if TYPE_CHECKING:
    from pith.plugins.guided.reports import Report

KEPT_OUTPUT = 1500  # characters


PLUGIN = Plugin(
    "guided",
    "The guided workflow: pith finds the place and tests the code that a small model writes.",
    stage="assist",
    after=["report"],
    uses=["report", "language_servers"],
    settings=GuidedSettings,
    tags=["fit"],
)
PLUGINS = [
    Plugin(
        "file_commands",
        "In the guided workflow, has the model write one shell command to move, delete or process files.",
        stage="assist",
        needs=["guided", "undo"],
        tags=["fit"],
    ),
    Plugin(
        "line_rewrites",
        "In the guided workflow, has the model write each suspect line again without seeing it.",
        stage="assist",
        needs=["guided"],
        tags=["fit"],
    ),
    Plugin(
        "likely_edits",
        "In the guided workflow, ranks small edits by the model's probabilities, if no test shows the bug.",
        stage="assist",
        needs=["guided"],
        profiles=[],  # it added no passes in the ablation
        tags=["fit"],
    ),
    Plugin(
        "small_edits",
        "In the guided workflow, tries edits such as `<` to `<=` against a failing test, without the model.",
        stage="assist",
        needs=["guided"],
        tags=["fit"],
    ),
    Plugin(
        "reproduction",
        "In the guided workflow, gets a failing test from a docstring or the model, if none shows the bug.",
        stage="assist",
        needs=["guided"],
        tags=["fit"],
    ),
]


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    guided = Guided(agent)
    agent.listen(guided.listen)
    agent.wrap_model(lambda model: ReportingModel(model, guided))
    agent.on("turn_start")(guided.begin_turn)
    agent.on("before_request")(guided.work)
    agent.on("before_tool")(guided.allow_the_approved_tests)
    agent.on("truncate")(guided.shorten_test_output)
    agent.on("after_reply")(guided.stop_if_it_failed)
    agent.on("before_stop")(guided.take_over)


def is_guided(agent: CodingAgent) -> bool:
    """A model of unknown size is never guided unasked, unless it cannot call tools at all."""
    workflow, info = agent.settings_of(GuidedSettings).workflow, agent.model.info
    if workflow != "auto":
        return workflow == "guided"
    return 0 < (info.parameters or 0) < LARGEST_GUIDED_MODEL or (info.tools is False and not info.call_format)


class Guided:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self._task = ""
        self._due = self._working = self._ran = self._stalled = False
        self._approved: set[str] = set()
        self._report: Report | None = None
        self.reply: Reply | None = None  # stands in for the model's in the step that has begun

    def begin_turn(self, message: UserMessage) -> None:
        self._task = "" if message.images else message.text
        self._due = is_guided(self.agent)
        self._ran = self._stalled = False
        self._report = self.reply = None

    async def work(self, request: Request) -> Request | None:
        """The whole workflow runs here, before the step. The step then only delivers its report."""
        due, self._due = self._due, False
        if not (due and self._is_possible() and self.agent.turn.running):
            return None
        from pith.plugins.guided.routing import run_task

        self._working = True
        try:
            self._report = await run_task(self.agent, request, self._task, self._approved.add)
        finally:
            self._working = False
            self._approved.clear()
        self._ran = True
        return replace(request, messages=tuple(self.agent.context.messages))

    def allow_the_approved_tests(self, action: Action) -> Allow | None:
        return Allow() if action.effects.command in self._approved else None

    def shorten_test_output(self, result: Result) -> Result | None:
        """The workflow has read all of it. In the history it would only slow the next question."""
        if not self._working or result.name != "bash":
            return None
        return replace(result, text=failure_excerpt(result.text, KEPT_OUTPUT))

    def listen(self, event: Event) -> None:
        if isinstance(event, StepStarted) and self._report:
            self.reply = Reply(f"{summary.changes(self.agent.turn.changed)} {self._report.text}", usage=Usage(cost=0.0))

    def stop_if_it_failed(self, _: Reply) -> None:
        agent, report, self._report = self.agent, self._report, None
        if not report:
            return
        agent.turn.steps = max(agent.turn.steps - 1, 0)  # the report is no reply of the model's
        agent.state(Observed, lambda: Observed(agent)).reported = True
        if agent.turn.denied:
            agent.stop("refused", report.failure or "An action was not approved.")
        elif report.failure:
            agent.stop("stopped", report.failure, final=not agent.is_set("escalate"))

    def take_over(self, outcome: Outcome) -> str | None:
        """A larger local model does better in the free loop, until it stalls."""
        agent, info = self.agent, self.agent.model.info
        is_candidate = info.local and is_known_small(info) and agent.settings_of(GuidedSettings).workflow == "auto"
        if outcome.status != "stopped" or self._ran or self._stalled or not (is_candidate and self._is_possible()):
            return None
        from pith.plugins.verify import intent

        if agent.turn.denied or not intent.asks_for_an_edit(self._task):
            return None
        self._due = self._stalled = True
        agent.emit(Notice("guided", f"{outcome.reason} Going on with the guided workflow."))
        return outcome.reason  # for the model, should the task prove to be none for the workflow

    def _is_possible(self) -> bool:
        agent = self.agent
        has_tools = {"read", "edit", "write"} <= agent.tools.keys()
        return bool(self._task) and has_tools and agent.settings.mode != "plan"


class ReportingModel:
    def __init__(self, inner: Model, guided: Guided) -> None:
        self.inner, self.info, self._guided = inner, inner.info, guided

    def stream(self, request: Request) -> Stream:
        reply, self._guided.reply = self._guided.reply, None
        if request.think is None and self.info.local and is_guided(self._guided.agent):
            request = replace(request, think="off")  # in the free loop too, where one step would take minutes
        return _played(reply) if reply else self.inner.stream(request)


async def _played(reply: Reply) -> Stream:
    yield TextDelta(reply.text)
    yield reply
