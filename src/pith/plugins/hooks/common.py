"""What both hook formats share: JSON in, an exit code and perhaps JSON out, and matching tools by name."""

import json
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pith import Action, Allow, Call, CodingAgent, Json, Result
from pith.host.shell.output import shorten
from pith.host.shell.program import BASH, MAX_STDOUT, run_program
from pith.host.words import one_line

REFUSED = 2
MAX_STOP_RETRIES = 8


class HookOutput(NamedTuple):
    error: str  # completes "The hook ...", unless the code is 0 or REFUSED
    code: int | None = None  # None if it did not start, or did not end
    stdout: str = ""
    stderr: str = ""


def bash(command: str) -> list[str]:
    return [BASH, "--norc", "-c", command]


def label(command: str) -> str:
    return f"`{one_line(command, 60)}`"


def matcher(pattern: str) -> re.Pattern[str]:
    """Names separated by `|` or `,` must be whole; anything else is a regular expression. Raises re.error."""
    if pattern.strip() in ("", "*"):
        return re.compile("")
    if re.fullmatch(r"[\w\s|,-]+", pattern):
        return re.compile(f"(?i)^({'|'.join(name.strip() for name in re.split('[|,]', pattern))})$")
    return re.compile(pattern)


def with_remark(result: Result, remark: str) -> Result:
    return replace(result, text=f"{result.text}\n\n[from a hook]\n{remark}")


class HookRunner:
    """Runs one agent's hooks of one format."""

    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self.approved: Call | None = None
        self.stop_retries = 0  # in this turn
        agent.on("turn_start", order="first")(self._reset)

    async def run(self, argv: Sequence[str], payload: Json, timeout: float, variables: dict[str, str]) -> HookOutput:
        """In the workspace's root, never the shell's directory: the model chooses that one."""
        workspace = self.agent.workspace
        stdin = json.dumps(msgspec.to_builtins(payload), ensure_ascii=False).encode(errors="replace") + b"\n"
        # The user's environment, less the keys that commands may not see.
        inherited = {name: value for name, value in os.environ.items() if name in workspace.shell.environment}
        try:
            result = await run_program(argv, stdin, timeout, workspace.root, inherited | variables)
        except TimeoutError:
            return HookOutput(f"timed out after {timeout:g} s")
        except (OSError, ValueError) as error:
            return HookOutput(f"could not start: {error}")
        problem = f"printed over {MAX_STDOUT >> 20} MB" if len(result.stdout) > MAX_STDOUT else ""
        if result.code not in (0, REFUSED):
            problem = f"failed with exit code {result.code}: {result.stderr[-500:]}".rstrip(": .")
        return HookOutput(problem, result.code, result.stdout.decode("utf-8-sig", "replace").strip(), result.stderr)

    def add_context(self, text: str) -> None:
        agent = self.agent
        if text.strip():
            agent.note(shorten(agent.filter(text.strip()), agent.output_limit, agent.workspace.folders.spill))

    def allow_if_approved(self, action: Action) -> Allow | None:
        """A before_tool hook returns a new call or an Allow, and a program may give both. This gives the Allow."""
        return Allow() if action.call == self.approved else None

    def send_back(self, name: str, reason: str) -> str | None:
        """Only so often, since a hook that always objects would never let the turn end."""
        if self.stop_retries >= MAX_STOP_RETRIES:
            self.agent.stop("stopped", f"The hook {name} still objects after {self.stop_retries} tries: {reason}")
            return None
        self.stop_retries += 1
        return reason

    def _reset(self, _: object) -> None:
        self.stop_retries = 0
