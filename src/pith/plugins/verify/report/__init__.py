"""Says what a turn changed and checked, so that a small model's "fixed" never stands for what nobody saw."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pith import Action, Call, CodingAgent, Outcome, Plugin, Result, UserMessage
from pith.events import CallOutput, Event, Notice
from pith.host.model_sizes import is_known_small
from pith.plugins.verify.testing import summary
from pith.plugins.verify.testing.summary import Checked

if TYPE_CHECKING:
    from pith.plugins.verify.testing.results import TestRun

GIVEN = "report.given"  # a journal record: the turn's answer is already in pith's own words


PLUGIN = Plugin(
    "report", "Reports what a turn changed and which tests were run.", stage="assist", after=["quality"], tags=["fit"]
)


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    reporter = Reporter(agent)
    agent.listen(reporter.listen)
    agent.on("turn_start")(reporter.begin_turn)
    agent.on("checkpoint")(reporter.before_a_call)
    agent.on("after_tool")(reporter.after_a_call)
    agent.on("before_stop")(reporter.judge)
    agent.on("turn_end")(reporter.end_turn)


class Reporter:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self.begin_turn(UserMessage(""))

    def begin_turn(self, message: UserMessage) -> None:
        self.task = message.text
        self.baseline: dict[str, TestRun] = {}  # by command: runs from before anything was changed
        self.current: dict[str, TestRun] = {}  # runs since the last call that may have changed something
        self.commands: dict[str, str] = {}  # each that ran tests, with the folder that it started in
        self.first_failing = ""
        self.rerun = ""  # the command that pith is running again, in other words
        self.acted = False
        self.remark = ""
        self._last: Checked | None = None
        self._outputs: dict[str, list[str]] = defaultdict(list)
        self._first_record = self.agent.journal.head

    def listen(self, event: Event) -> None:
        if isinstance(event, CallOutput) and event.call_id in self._outputs:
            self._outputs[event.call_id].append(event.text)
        elif isinstance(event, Checked):
            self._last = event

    def before_a_call(self, action: Action) -> None:
        if action.effects.read_only:
            return
        if self._runs_tests(action.call):
            self._outputs[action.call.id] = []
        else:
            self.acted, self.current, self._last = True, {}, None

    def after_a_call(self, result: Result, call: Call) -> None:
        if (output := self._outputs.pop(call.id, None)) is None or result.status not in ("ok", "error"):
            return
        from pith.plugins.verify.testing import results

        run = results.of_call(self.rerun or str(call.arguments["command"]), result, "".join(output))
        self.current[run.command] = run
        self.commands.setdefault(run.command, "" if self.rerun else call.directory)
        if not (run.ok or run.has_no_runner):
            self.first_failing = self.first_failing or run.command
        if not (self.acted or self.agent.turn.changed):
            self.baseline.setdefault(run.command, run)
        self.agent.emit(Checked.of(run))

    async def judge(self, outcome: Outcome) -> None:
        if outcome.status == "done" and self._applies() and not self.agent.turn.denied:
            from pith.plugins.verify.report.verdict import why_not_done

            if reason := await why_not_done(self, outcome):
                self.agent.stop("stopped", reason, final=False)

    def end_turn(self, outcome: Outcome) -> Outcome | None:
        if not self._applies() or not (outcome.changed or self._last or outcome.status == "stopped"):
            return None
        changed = summary.changes(outcome.changed)
        checked = (
            self._last.describe() if self._last else "Not checked: no tests ran afterwards." if outcome.changed else ""
        )
        report = " ".join(filter(None, (changed, checked, self.remark)))
        self.agent.emit(Notice("report", report))
        if outcome.status == "done" or not outcome.answer:
            return None
        from pith.plugins.verify.intent import may_claim_success

        words = "" if may_claim_success(outcome.answer) else f"\n\nThe model said:\n{outcome.answer}"
        return replace(outcome, answer=report + words)

    def _applies(self) -> bool:
        agent = self.agent
        if not is_known_small(agent.model.info) or agent.settings.mode == "plan":
            return False
        since = range(agent.journal.head, self._first_record, -1)
        kinds = (record.kind for number in since if (record := agent.journal.records.get(number)))
        return next((kind for kind in kinds if kind in (GIVEN, "started")), "") != GIVEN

    def _runs_tests(self, call: Call) -> bool:
        if call.name != "bash" or call.arguments.get("background"):
            return False
        from pith.plugins.verify.testing import commands

        command = str(call.arguments["command"])
        given = (commands.named_in(self.task), self.agent.settings.verify)
        return bool(self.rerun) or commands.runs_tests(command) or command in given
