"""Who works on a task: pith with a model, an oracle that plays the reference, nobody, or another agent."""

from __future__ import annotations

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
from pith.evals.bench import Bench
from pith.host.folders import Folders
from pith.models.connect import connect
from pith.testing import ScriptedModel


class Fault(Exception):
    """The server or the toolchain failed, which says nothing about the model."""


class Contestant:
    """Does nothing, and so must pass nothing."""

    learns = False  # could a second try go differently?

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.steps, self.usage = 0, Usage(cost=0.0)
        self.fired: Counter[str] = Counter()
        self.settings: Json = {}
        self.remark = ""  # why it stopped early
        self.claimed = False  # its last try ended as a success, with exit code 0

    async def work(self, prompt: str, seconds: float) -> str:
        """One try. Gives the answer."""
        return ""

    async def aclose(self) -> None:
        pass


class Pith(Contestant):
    learns = True
    _agent: CodingAgent | None = None
    _outcome: Outcome | None = None
    _heard = False

    async def work(self, prompt: str, seconds: float) -> str:
        if not self._agent:
            self._agent = await self._make()
            self.settings = msgspec.to_builtins(msgspec.structs.replace(self._agent.settings, api_key=None))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._agent.run_async(prompt)
        assert self._outcome
        outcome = self._outcome
        self.steps, self.usage = self.steps + outcome.steps, self.usage + outcome.usage
        self.remark = f"Out of time after {seconds:g} s." if outcome.status == "interrupted" else outcome.reason
        self.claimed = outcome.status == "done"
        # A model that needs tools it lacks, or more window than it has, has failed; the server has not.
        if outcome.status == "error" and not any(words in outcome.reason for words in ("window", "refuses tools")):
            raise Fault(outcome.reason)
        if outcome.status == "interrupted" and not outcome.steps and not self._heard:
            raise Fault(f"The server sent nothing in {seconds:g} s.")
        return outcome.answer

    async def aclose(self) -> None:
        if self._agent:
            await self._agent.aclose()

    async def _make(self) -> CodingAgent:
        job = self.bench.job
        given = config.merge(job.settings, job.task.settings)
        # The user's own folders, since a model that pith serves is kept there.
        model = await asyncio.to_thread(connect, config.resolve(given), os.environ, Folders.find())
        return self.bench.agent(model, on_event=self._watch, **{k: v for k, v in given.items() if k != "model"})

    def _watch(self, event: Event) -> None:
        self._heard |= isinstance(event, TextDelta | ReasoningDelta | Replied)
        if isinstance(event, Notice):
            self.fired[event.source] += 1
        elif isinstance(event, TurnEnded):
            self._outcome = event.outcome


class Oracle(Pith):
    """Applies the reference solution through pith's own tools."""

    learns = False

    async def _make(self) -> CodingAgent:
        task = self.bench.job.task
        steps = [Reply(calls=(call,)) for call in task.solution]
        model = ScriptedModel(*steps, f"FINAL ANSWER: {task.truth}" if task.truth else "Done.")
        return self.bench.agent(model, on_event=self._watch, profile="large", **task.settings)


class Command(Contestant):
    """Another agent, confined as pith's commands are, but free to reach its model."""

    learns = True

    async def command_line(self, prompt: str, home: Path) -> str:
        command, quoted = self.bench.job.agent, shlex.quote(prompt)
        return command.replace("{task}", quoted) if "{task}" in command else f"{command} {quoted}"

    async def work(self, prompt: str, seconds: float) -> str:
        home = self.bench.their_home
        home.mkdir(exist_ok=True)
        line = await self.command_line(prompt, home)
        code, output = await self.bench.run(
            f"export HOME={shlex.quote(str(home))}; {line}", seconds, add_dirs=[str(home)]
        )
        self.bench.log(output)
        self.claimed = code == 0
        if code in (126, 127):
            raise Fault(f"The agent's command did not start: {output.strip()[-300:]}")
        self.remark = f"Out of time after {seconds:g} s." if code is None else f"Exit code {code}." if code else ""
        return output
