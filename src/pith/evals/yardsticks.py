"""What a model does with no agent around it: one request, or a few with the tests run in between."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import aclosing

from pith.agent import config
from pith.core.events import ReasoningDelta, TextDelta
from pith.core.messages import Reply, UserMessage
from pith.core.model import Model, ModelError, Request
from pith.evals import replies
from pith.evals.contestants import Contestant, Fault
from pith.evals.task import EvalError, Task
from pith.host.code.languages import language_of
from pith.host.folders import Folders
from pith.models.connect import connect

MAX_OUTPUT = 2048
LONGEST_FAILURE = 1200  # characters
# pytest's failing line and explanation, and the error in the TAP of `node --test`
_FAILURE = re.compile(r"^[>E] [^\n]*|^  error: .*?(?=\n  code:)", re.MULTILINE | re.DOTALL)


def require_support(agent: str, tasks: Sequence[Task]) -> None:
    for task in tasks:
        if not task.source_file or (agent == "retry" and not task.test_command):
            needs = "one file to change" if agent == "bare" else "one file to change and a test command"
            raise EvalError(f"--agent {agent} needs tasks that name {needs}, and {task.id} does not. Try humanevalfix.")


class Bare(Contestant):
    """One request with the file in it."""

    _model: Model | None = None
    _heard = False

    async def work(self, prompt: str, seconds: float) -> str:
        self._settings = config.resolve(self.bench.job.settings)
        self._model = await asyncio.to_thread(connect, self._settings, os.environ, Folders.find())
        try:
            async with asyncio.timeout(seconds):
                self.claimed = await self._solve(prompt)
        except TimeoutError:
            self.remark = f"Out of time after {seconds:g} s."
            if not self._heard:
                raise Fault(f"The server sent nothing in {seconds:g} s.") from None
        except ModelError as error:
            if error.fault != "overflow":
                raise Fault(str(error)) from None
            self.remark = str(error)
        return ""

    async def aclose(self) -> None:
        if close := getattr(self._model, "aclose", None):
            await close()

    async def _solve(self, prompt: str) -> bool:
        return await self._write(self._question(prompt, ""), temperature=0) is not None

    def _question(self, prompt: str, failure: str) -> str:
        task = self.bench.job.task
        source = task.files[task.source_file].decode()
        wanted = f"the corrected function {task.function}" if task.function else f"the whole of {task.source_file}"
        parts = [prompt, f"{task.source_file}:\n```{language_of(task.source_file) or ''}\n{source}```"]
        if failure:
            parts.append(f"The tests fail:\n```\n{failure}\n```")
        return "\n\n".join([*parts, f"Reply with {wanted} in one code block, and nothing else."])

    async def _write(self, question: str, temperature: float) -> str | None:
        """Asks, and writes the reply's code to the file. Gives the file's new text, or None if there was no change."""
        assert self._model
        task, settings = self.bench.job.task, self._settings
        source = task.files[task.source_file].decode()
        request = Request(
            "",
            (),
            (UserMessage(question),),
            think=settings.think or "off",
            max_output=settings.max_output or MAX_OUTPUT,
            sampling={"temperature": temperature} | settings.sampling,
        )
        text, changed = "", None
        self.steps += 1
        try:
            async with aclosing(self._model.stream(request)) as stream:
                async for event in stream:
                    self._heard |= isinstance(event, TextDelta | ReasoningDelta | Reply)
                    if isinstance(event, Reply):
                        text, self.usage = event.text, self.usage + event.usage
                    elif isinstance(event, TextDelta):
                        if changed:  # what follows the code would only cost time
                            break
                        text += event.text
                    changed = replies.apply(text, task.source_file, source, task.function)
        finally:
            self.bench.log(f"--- request {self.steps}\n{question}\n--- reply\n{text}\n")
        if changed:
            self.bench.put({task.source_file: changed.encode(errors="replace")})
        return changed


class Retry(Bare):
    """The same with the failing test shown, sampled again until the tests pass.

    Every try has the same prompt, so the server reads it once, and the model is not shown a wrong answer to copy.
    """

    TEMPERATURES = (0, 0.8, 0.8, 0.8)

    async def _solve(self, prompt: str) -> bool:
        passed, failure = await self._test()
        question, tried = self._question(prompt, failure), set[str]()
        for temperature in self.TEMPERATURES:
            if passed:
                break
            if (changed := await self._write(question, temperature)) and changed not in tried:
                tried.add(changed)
                passed, _ = await self._test()
        return passed

    async def _test(self) -> tuple[bool, str]:
        task = self.bench.job.task
        # Python would reuse the bytecode of a try that has the same size and was written in the same second.
        command = f"export PYTHONDONTWRITEBYTECODE=1; {task.test_command}"
        code, output = await self.bench.run(command, task.check_seconds / 2, network=False)
        if code is None:
            output = "The tests did not finish. There may be an endless loop."
        self.bench.log(f"--- tests\n{output[-4000:]}\n")
        failure = "\n".join(_FAILURE.findall(output))[:LONGEST_FAILURE] or output[-LONGEST_FAILURE:]
        return code == 0, failure.strip()
