"""What works on a task: pith with a model, an oracle that applies the reference solution, or another agent."""

import asyncio
import os
import shlex
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from pith.agent import config
from pith.agent.coding_agent import CodingAgent
from pith.core.events import Event, Notice, Outcome, ReasoningDelta, Replied, TextDelta, TurnEnded
from pith.core.messages import Json, Reply, Usage
from pith.core.model import Model
from pith.evals.busy_server import wait_for_the_batch
from pith.evals.workspace import TaskWorkspace
from pith.host.folders import Folders
from pith.models.connect import connect
from pith.testing import ScriptedModel


class InfrastructureError(Exception):
    """The server or the toolchain failed, which says nothing about the model."""


class Solver:
    """Does nothing, and so must pass nothing."""

    can_retry = False  # could a second try go differently?
    model: Model | None = None
    server_replied = False

    def __init__(self, workspace: TaskWorkspace) -> None:
        self.workspace = workspace
        self.steps, self.usage = 0, Usage(cost=0.0)
        self.fired: Counter[str] = Counter()
        self.settings: Json = {}
        self.stop_reason = ""
        self.claimed = False  # its last try ended as a success, with exit code 0

    async def solve(self, prompt: str, seconds: float) -> str:
        """One try. Gives the answer."""
        return ""

    async def connect(self, given: Json) -> Model:
        if not self.model:  # with the user's own folders, since a model that pith serves is kept there
            self.model = await asyncio.to_thread(connect, config.resolve(given), os.environ, Folders.find())
        return self.model

    def time_out(self, seconds: float) -> None:
        if not self.server_replied:
            raise InfrastructureError(f"The server sent nothing in {seconds:g} s.")
        self.stop_reason = f"Out of time after {seconds:g} s."

    async def wait_for_the_server(self) -> None:
        """After a try that ran out of time."""
        settings = config.resolve(self.workspace.job.settings)
        if settings.base_url and self.model and self.model.info.server == "llama.cpp":
            await wait_for_the_batch(settings)

    async def aclose(self) -> None:
        if close := getattr(self.model, "aclose", None):
            await close()


class Pith(Solver):
    can_retry = True
    _agent: CodingAgent | None = None
    _outcome: Outcome | None = None

    async def solve(self, prompt: str, seconds: float) -> str:
        if not self._agent:
            self._agent = await self._make()
            self.settings = msgspec.to_builtins(msgspec.structs.replace(self._agent.settings, api_key=None))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._agent.run_async(prompt)
        assert self._outcome
        outcome = self._outcome
        self.steps, self.usage = self.steps + outcome.steps, self.usage + outcome.usage
        self.stop_reason = outcome.reason
        self.claimed = outcome.status == "done"
        # A model that needs tools it lacks, or more window than it has, has failed; the server has not.
        if outcome.status == "error" and not any(words in outcome.reason for words in ("window", "refuses tools")):
            raise InfrastructureError(outcome.reason)
        if outcome.status == "interrupted":
            self.time_out(seconds)
        return outcome.answer

    async def aclose(self) -> None:
        if self._agent:
            await self._agent.aclose()

    async def _make(self) -> CodingAgent:
        given = config.merge(self.workspace.job.settings, self.workspace.job.task.settings)
        model = await self.connect(given)
        return self.workspace.agent(model, on_event=self._on_event, **{k: v for k, v in given.items() if k != "model"})

    def _on_event(self, event: Event) -> None:
        self.server_replied |= isinstance(event, TextDelta | ReasoningDelta | Replied)
        if isinstance(event, Notice):
            self.fired[event.source] += 1
        elif isinstance(event, TurnEnded):
            self._outcome = event.outcome


class Oracle(Pith):
    """Applies the reference solution through pith's own tools."""

    can_retry = False

    async def _make(self) -> CodingAgent:
        task = self.workspace.job.task
        steps = [Reply(calls=(call,)) for call in task.solution]
        model = ScriptedModel(*steps, f"FINAL ANSWER: {task.expected}" if task.expected else "Done.")
        return self.workspace.agent(model, on_event=self._on_event, profile="large", **task.settings)


class Command(Solver):
    """Another agent, confined as pith's commands are, but free to reach its model."""

    can_retry = True

    async def command_line(self, prompt: str, home: Path) -> str:
        command, quoted = self.workspace.job.agent, shlex.quote(prompt)
        return command.replace("{task}", quoted) if "{task}" in command else f"{command} {quoted}"

    async def solve(self, prompt: str, seconds: float) -> str:
        home = self.workspace.other_agent_home
        home.mkdir(exist_ok=True)
        line = await self.command_line(prompt, home)
        code, output = await self.workspace.run(
            f"export HOME={shlex.quote(str(home))}; {line}", seconds, add_dirs=[str(home)]
        )
        self.workspace.log(output)
        self.claimed = code == 0
        if code in (126, 127):
            raise InfrastructureError(f"The agent's command did not start: {output.strip()[-300:]}")
        self.stop_reason = f"Out of time after {seconds:g} s." if code is None else f"Exit code {code}." if code else ""
        return output
