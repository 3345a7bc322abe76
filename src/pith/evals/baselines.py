"""What a model does with no agent around it: one request, or a few with the tests run in between."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import aclosing

from pith.agent import config
from pith.core.events import ReasoningDelta, TextDelta
from pith.core.messages import Reply, UserMessage
from pith.core.model import ModelError, Request
from pith.evals import replies
from pith.evals.solvers import InfrastructureError, Solver
from pith.evals.task import EvalError, Task
from pith.host.code.languages import language_of

MAX_OUTPUT = 2048
LONGEST_FAILURE = 1200  # characters
# pytest's failing line and explanation, and the error in the TAP of `node --test`
_FAILURE = re.compile(r"^[>E] [^\n]*|^  error: .*?(?=\n  code:)", re.MULTILINE | re.DOTALL)


def require_support(agent: str, tasks: Sequence[Task]) -> None:
    for task in tasks:
        if not task.source_file or (agent == "retry" and not task.test_command):
            needs = "one file to change" if agent == "bare" else "one file to change and a test command"
            raise EvalError(f"--agent {agent} needs tasks that name {needs}, and {task.id} does not. Try humanevalfix.")


class Bare(Solver):
    """One request with the file in it."""

    async def solve(self, prompt: str, seconds: float) -> str:
        await self.connect(self.workspace.job.settings)  # outside the time limit, since it may start a server
        try:
            async with asyncio.timeout(seconds):
                self.claimed = await self._solve(prompt)
        except TimeoutError:
            self.time_out(seconds)
        except ModelError as error:
            if error.fault != "overflow":
                raise InfrastructureError(str(error)) from None
            self.stop_reason = str(error)
        return ""

    async def _solve(self, prompt: str) -> bool:
        return await self._write(self._question(prompt, ""), temperature=0) is not None

    def _question(self, prompt: str, failure: str) -> str:
        task = self.workspace.job.task
        source = task.files[task.source_file].decode()
        wanted = f"the corrected function {task.function}" if task.function else f"the whole of {task.source_file}"
        parts = [prompt, f"{task.source_file}:\n```{language_of(task.source_file) or ''}\n{source}```"]
        if failure:
            parts.append(f"The tests fail:\n```\n{failure}\n```")
        return "\n\n".join([*parts, f"Reply with {wanted} in one code block, and nothing else."])

    async def _write(self, question: str, temperature: float) -> str | None:
        """Asks, and writes the reply's code to the file. Gives the file's new text, or None if there was no change."""
        assert self.model
        task, settings = self.workspace.job.task, config.resolve(self.workspace.job.settings)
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
            async with aclosing(self.model.stream(request)) as stream:
                async for event in stream:
                    self.server_replied |= isinstance(event, TextDelta | ReasoningDelta | Reply)
                    if isinstance(event, Reply):
                        text, self.usage = event.text, self.usage + event.usage
                    elif isinstance(event, TextDelta):
                        if changed:  # what follows the code would only cost time
                            break
                        text += event.text
                    changed = replies.apply(text, task.source_file, source, task.function)
        finally:
            self.workspace.log(f"--- request {self.steps}\n{question}\n--- reply\n{text}\n")
        if changed:
            self.workspace.write({task.source_file: changed.encode(errors="replace")})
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
        task = self.workspace.job.task
        # Python would reuse the bytecode of a try that has the same size and was written in the same second.
        command = f"export PYTHONDONTWRITEBYTECODE=1; {task.test_command}"
        code, output = await self.workspace.run(command, task.check_seconds / 2, network=False)
        if code is None:
            output = "The tests did not finish. There may be an endless loop."
        self.workspace.log(f"--- tests\n{output[-4000:]}\n")
        failure = "\n".join(_FAILURE.findall(output))[:LONGEST_FAILURE] or output[-LONGEST_FAILURE:]
        return code == 0, failure.strip()
