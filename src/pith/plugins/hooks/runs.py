"""What both hook formats share: JSON in, an exit code and perhaps JSON out, and matching tools by name."""

from __future__ import annotations

import asyncio
import json
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pith import Action, Allow, Call, CodingAgent, Json, Result
from pith.host.shell.spill import shorten
from pith.host.words import one_line
from pith.plugins.hooks import programs

REFUSED = 2
LARGEST_OUTPUT = 32 << 20
MOST_SENDINGS_BACK = 8


class Ran(NamedTuple):
    code: int | None  # None if it did not start, or did not end
    stdout: str
    stderr: str
    fault: str  # completes "The hook ...", unless the code is 0 or REFUSED


def bash(command: str) -> list[str]:
    return [shutil.which("bash") or "/bin/bash", "--norc", "-c", command]


def label(command: str) -> str:
    return f"`{one_line(command, 60)}`"


def matcher(pattern: str) -> Callable[[Iterable[str]], bool]:
    """Names parted by `|` or `,` must be whole; anything else is a regular expression. Raises re.error."""
    if pattern.strip() in ("", "*"):
        return lambda names: True
    if re.fullmatch(r"[\w\s|,-]+", pattern):
        wanted = {name.strip().lower() for name in re.split("[|,]", pattern)}
        return lambda names: any(name.lower() in wanted for name in names)
    expression = re.compile(pattern)
    return lambda names: any(map(expression.search, names))


async def run(
    agent: CodingAgent, words: Sequence[str], given: Json, timeout: float, variables: Mapping[str, str]
) -> Ran:
    """In the workspace's root, never the shell's directory: the model chooses that one."""
    output = bytearray()
    program = programs.Program(lambda data: output.extend(data[: LARGEST_OUTPUT + 1 - len(output)]))
    try:
        await program.start(words, agent.workspace.root, programs.environment(agent) | dict(variables))
    except (OSError, ValueError) as error:
        return Ran(None, "", "", f"could not start: {error}")
    try:
        program.write(json.dumps(msgspec.to_builtins(given), ensure_ascii=False).encode(errors="replace") + b"\n")
        program.close_stdin()
        async with asyncio.timeout(timeout):
            await program.wait()
    except BaseException as error:
        await program.stop()
        if isinstance(error, TimeoutError):
            return Ran(None, "", program.stderr, f"timed out after {timeout:g} s")
        raise
    program.release()
    fault = ""
    if program.code not in (0, REFUSED):
        fault = f"failed with exit code {program.code}: {program.stderr[-500:]}".rstrip(": .")
    elif len(output) > LARGEST_OUTPUT:
        fault = f"printed over {LARGEST_OUTPUT >> 20} MB"
    return Ran(program.code, output.decode("utf-8-sig", "replace").strip(), program.stderr, fault)


def add_context(agent: CodingAgent, text: str) -> None:
    if text.strip():
        agent.note(shorten(agent.filter(text.strip()), agent.output_limit, agent.workspace.folders.spill))


def with_remark(result: Result, remark: str) -> Result:
    return replace(result, text=f"{result.text}\n\n[from a hook]\n{remark}")


class Vouching:
    """A seam's hook returns a new call or an Allow, and a shell hook may give both. This gives the Allow."""

    def __init__(self) -> None:
        self.call: Call | None = None

    def allow(self, action: Action) -> Allow | None:
        return Allow() if action.call == self.call else None


class SendingBack:
    """Counts how often hooks kept one turn going, since a hook that is never content would never let it end."""

    def __init__(self, agent: CodingAgent) -> None:
        self._agent, self._turn, self._count = agent, agent.turn, 0

    @property
    def count(self) -> int:
        return self._count if self._turn is self._agent.turn else 0

    def again(self, name: str, reason: str) -> str | None:
        if self.count >= MOST_SENDINGS_BACK:
            self._agent.stop("stopped", f"The hook {name} still objects after {self.count} tries: {reason}")
            return None
        self._count, self._turn = self.count + 1, self._agent.turn
        return reason
