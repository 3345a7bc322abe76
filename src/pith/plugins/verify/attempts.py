"""With `verify`, done means that a command passes. With `attempts`, a failure is rolled back and tried again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from pith import Action, CodingAgent, Outcome, Plugin, Request, UserMessage
from pith.events import Event, Noted, Notice, StepStarted
from pith.host import checks
from pith.plugins import escalation
from pith.plugins.verify import results
from pith.plugins.verify.commands import is_part_of
from pith.plugins.verify.settings import VerifySettings
from pith.plugins.verify.summary import Checked

if TYPE_CHECKING:
    from pith.plugins.verify.rollback import StartingPoint

LONGEST_OUTPUT = 3000  # characters
MOST_NAMED = 8


PLUGIN = Plugin(
    "attempts",
    "Runs `verify` before a task counts as done, and starts fresh attempts.",
    stage="assist",
    after=["guidance"],
    uses=["undo", "escalation"],
    settings=VerifySettings,
    enforces=["verify"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    attempts = Attempts(agent)
    agent.listen(attempts.listen)
    agent.on("turn_start")(attempts.begin_turn)
    agent.on("checkpoint")(attempts.before_a_change)
    agent.on("before_request")(attempts.vary)
    agent.on("before_stop")(attempts.check)


class Attempts:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent, self.settings = agent, agent.settings_of(VerifySettings)
        self._reset()

    def _reset(self) -> None:
        self._number, self._rounds = 1, 0
        self._failures: list[str] = []
        self._left = ""  # what the last rollback could not take back
        self._steering: list[UserMessage] = []
        self._first_step = 0  # the journal's record just before it
        self._directory = self.agent.workspace.shell.cwd
        self._start: StartingPoint | None = None  # until the first change

    def begin_turn(self, _: UserMessage) -> None:
        self._reset()
        if self.settings.attempts > 1 and not self.settings.verify:
            self._say("Without --verify, an attempt counts as failed only when it is stopped in a loop.", warn=True)

    def listen(self, event: Event) -> None:
        if isinstance(event, StepStarted) and not self._first_step:
            self._first_step = self.agent.journal.head
        elif isinstance(event, Noted) and event.note.by_user and self._first_step:
            self._steering.append(event.note)

    async def before_a_change(self, action: Action) -> None:
        wanted = self.settings.verify or self.settings.attempts > 1
        if wanted and not action.effects.read_only and not self._start:
            from pith.plugins.verify.rollback import StartingPoint

            self._start = await StartingPoint.take(self.agent)

    def vary(self, request: Request) -> Request | None:
        """The same sampling would mostly give the same attempt. Wire formats drop what a provider refuses."""
        if self._number == 1 or escalation.is_active(self.agent):
            return None
        usual = float(request.sampling.get("temperature", 0.8))
        sampling = request.sampling | {"temperature": round(max(usual, min(usual + 0.2 * (self._number - 1), 1.1)), 2)}
        if isinstance(seed := sampling.get("seed"), int):
            sampling["seed"] = seed + self._number
        return replace(request, sampling=sampling)

    async def check(self, outcome: Outcome) -> str | None:
        agent, settings = self.agent, self.settings
        if agent.settings.mode == "plan" or outcome.status not in ("done", "stopped"):
            return None
        stuck = outcome.status == "stopped"
        # A model that got stuck before it changed anything has not done the task, even if the check passes.
        if settings.verify and (agent.turn.changed or not stuck):
            return await self._verify(settings.verify, stuck_because=outcome.reason if stuck else "")
        return await self._after_a_failure(outcome.reason) if stuck and settings.attempts > 1 else None

    async def _verify(self, command: str, stuck_because: str) -> str | None:
        agent, settings = self.agent, self.settings
        self._say(f"Checking with `{command}`.")
        checked = await checks.run(agent.workspace, agent.filter, command, settings.verify_timeout)
        agent.emit(Checked.of(results.read(command, *checked)))
        if checked.code == 0:
            agent.stop("done", "", final=False)
            await self._report_changed_tests(command)
            self._say(f"The check passed in attempt {self._number}." if settings.attempts > 1 else "The check passed.")
            return None
        self._say(f"The check failed ({checked.ending}): {checked.headline}")
        if agent.turn.denied and not agent.turn.changed:
            return None  # the model may change nothing, and the turn ends as refused
        output = checks.failure_excerpt(checked.output, min(LONGEST_OUTPUT, agent.output_limit))
        if not stuck_because and self._rounds < settings.verify_rounds:
            self._rounds += 1
            advice = "Find the cause and fix it. Do not weaken the check or its tests."
            return f"Not done yet: `{command}` fails ({checked.ending}).\n{output}\n\n{advice}"
        await self._report_changed_tests(command)
        agent.record(escalation.LAST_OUTPUT, output)
        failure = f"{stuck_because} `{command}` still fails ({checked.ending}): {checked.headline}"
        return await self._after_a_failure(failure.strip())

    async def _after_a_failure(self, failure: str) -> str | None:
        agent, self._rounds = self.agent, 0
        changed = ", ".join(list(await self._start.changed())[:MOST_NAMED]) if self._start else ""
        self._failures.append(f"Attempt {len(self._failures) + 1} changed {changed or 'nothing'}. {failure}")
        if self._number < self.settings.attempts and not escalation.is_active(agent) and await self._roll_back():
            return self._start_next_attempt()
        agent.record(escalation.FAILED_ATTEMPT, self._failures[-1])
        if len(self._failures) > 1:
            failure = f"None of {len(self._failures)} attempts passed; the last one stays. {failure}"
        agent.stop("stopped", failure, final=False)
        return None

    async def _roll_back(self) -> bool:
        from pith.plugins.undo.checkpoints import CheckpointError
        from pith.plugins.undo.checkpoints.report import capped
        from pith.plugins.verify.rollback import Rollback

        name = f"{self.agent.journal.id}-{self._first_step}-attempt-{self._number}"
        try:
            done = await self._start.roll_back(name) if self._start else Rollback("", [], [])
        except CheckpointError as error:
            self._say(f"Cannot roll back, so there is no other attempt: {error}.", warn=True)
            return False
        if done.how:
            self._say(f"Attempt {self._number} failed, and is rolled back. To see it: {done.how}")
        else:
            self._say(f"Attempt {self._number} failed.")
        if done.restored_in_git:
            self._say(f"Restored {'; '.join(done.restored_in_git)}.")
        self._left = f"Not rolled back: {'; '.join(capped(done.left, MOST_NAMED, ''))}." if done.left else ""
        if self._left:
            self._say(self._left, warn=True)
        return True

    def _start_next_attempt(self) -> str:
        agent = self.agent
        self._number += 1
        agent.branch(self._first_step)
        agent.workspace.shell.cwd = self._directory
        agent.turn.answer = ""
        # What the user said meanwhile still holds. What pith was about to say does not.
        agent.notes[:] = [*self._steering, *(note for note in agent.notes if note.by_user)]
        self._steering = []
        for failure in self._failures:
            agent.record(escalation.FAILED_ATTEMPT, failure)
        lines = "\n".join([*self._failures[-3:], self._left]).rstrip()
        return f"This task was tried before, and that work was rolled back. Take a different approach.\n{lines}"

    async def _report_changed_tests(self, command: str) -> None:
        changed = await self._start.changed() if self._start else {}
        if tests := [path for path, existed in changed.items() if is_part_of(command, path, existed)]:
            names = ", ".join(tests[:MOST_NAMED])
            self._say(f"Attempt {self._number} changed the tests that it is checked by: {names}.", warn=True)

    def _say(self, text: str, warn: bool = False) -> None:
        self.agent.emit(Notice("attempts", text, "warning" if warn else "info"))
