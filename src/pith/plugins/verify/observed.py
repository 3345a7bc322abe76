"""What a turn was seen to do: whether it acted, and which tests ran before and after."""

from collections import defaultdict

from pith import Action, Call, CodingAgent, Result, UserMessage
from pith.events import CallOutput, Event
from pith.plugins.verify import commands, results
from pith.plugins.verify.results import TestRun
from pith.plugins.verify.settings import VerifySettings
from pith.plugins.verify.summary import Checked


class Observed:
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
        self.only_read_files = True
        self.remark = ""
        self.last: Checked | None = None
        self._outputs: dict[str, list[str]] = defaultdict(list)
        self.reported = False  # the answer is already in pith's own words

    def listen(self, event: Event) -> None:
        if isinstance(event, CallOutput) and event.call_id in self._outputs:
            self._outputs[event.call_id].append(event.text)
        elif isinstance(event, Checked):
            self.last = event

    def before_a_call(self, action: Action) -> None:
        self.reported = False
        self.only_read_files &= bool(action.effects.reads) and not action.effects.command
        if action.effects.read_only:
            return
        if self._runs_tests(action.call):
            self._outputs[action.call.id] = []
        else:
            self.acted, self.current, self.last = True, {}, None

    def after_a_call(self, result: Result, call: Call) -> None:
        if (output := self._outputs.pop(call.id, None)) is None or result.status not in ("ok", "error"):
            return
        if result.details.get("running"):  # the user sent it to the background, so it has neither passed nor failed
            return
        run = results.of_call(self.rerun or str(call.arguments["command"]), result, "".join(output))
        self.current[run.command] = run
        self.commands.setdefault(run.command, "" if self.rerun else call.directory)
        if not (run.ok or run.has_no_runner):
            self.first_failing = self.first_failing or run.command
        if not (self.acted or self.agent.turn.changed):
            self.baseline.setdefault(run.command, run)
        self.agent.emit(Checked.of(run))

    def _runs_tests(self, call: Call) -> bool:
        if call.name != "bash" or call.arguments.get("background"):
            return False
        command = str(call.arguments["command"])
        given = (commands.named_in(self.task), self.agent.settings_of(VerifySettings).verify)
        return bool(self.rerun) or commands.runs_tests(command) or command in given
