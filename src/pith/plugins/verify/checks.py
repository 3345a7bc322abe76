"""The user's own checks: running one, the telling part of its output, and the files that it rests on."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

from pith import CodingAgent
from pith.host.shell.spill import Capture
from pith.plugins.verify.testing.commands import is_test_file, is_test_setup

LONGEST_OUTPUT = 400_000  # characters
LONGEST_LINE = 300
_TELLING = re.compile(
    r"^E  |^\s*(?:not ok|●|✕|✗)|\bFAIL(?:ED|URE)?\b|\b(?:\w*Error|\w*Exception|[Ee]rror|ERROR)(?:\[\w+\])?:"
    r"|\bpanic(?:ked|:)|^Traceback|\b[Aa]ssertion\b|^\s*(?:[Ee]xpected|Received|left|right)\b.*:|undefined reference"
)

_RUNNERS = {"make": "Makefile", "just": "justfile"} | dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")
_RUNS_A_SCRIPT = r"(?:^|[;&|(]|\b(?:sh|bash|python[\d.]*|pytest|node|ruby|perl)(?: -\S+)* )\s*(?:\./)?"


class Checked(NamedTuple):
    code: int | None  # None after a timeout
    output: str

    @property
    def ending(self) -> str:
        return "it ran out of time" if self.code is None else f"exit code {self.code}"

    @property
    def headline(self) -> str:
        lines = [line.strip() for line in self.output.split("\n") if line.strip()]
        telling = [line for line in lines if _TELLING.search(line) and not line.startswith("Traceback")]
        return (telling[:1] or lines[-1:] or [self.ending])[0][:200]


async def run(agent: CodingAgent, command: str, seconds: float) -> Checked:
    """In the sandbox, from the workspace's root. The model's own shell stays where it is."""
    workspace = agent.workspace
    capture = Capture(agent.filter, workspace.folders.spill, LONGEST_OUTPUT, lambda text: None)
    from_the_root = f"cd {shlex.quote(str(workspace.root))} || exit; {command}"
    code = await workspace.shell.run_aside(from_the_root, capture.add, seconds)
    return Checked(code, capture.finish())


def telling(output: str, room: int) -> str:
    """The first failures with the lines around them, and then the end, where most tools sum up."""
    if len(output) <= room:
        return output
    lines = [line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]} [...]" for line in output.split("\n")]
    hits = (at for at, line in enumerate(lines) if _TELLING.search(line))
    around = (near for at in hits for near in (at, *range(max(0, at - 3), min(len(lines), at + 5))))
    kept: set[int] = set()
    used = 0
    for places, share in ((around, room * 2 // 3), (reversed(range(len(lines))), room)):
        for at in places:
            if at not in kept:
                if used + len(lines[at]) + 7 > share:
                    break
                used += len(lines[at]) + 1 + 6 * (not {at - 1, at + 1} & kept)
                kept.add(at)
    return "\n".join(("[...]\n" if at and at - 1 not in kept else "") + lines[at] for at in sorted(kept))


def is_part_of(command: str, path: str, existed: bool) -> bool:
    """Could a change to this file have weakened the check? A new test cannot; new set-up can."""
    is_run = re.search(rf"{_RUNS_A_SCRIPT}{re.escape(path)}(?!\S)", command)
    by_a_runner = any(_RUNNERS.get(word) == path for word in command.split())
    return bool(is_test_setup(path) or (existed and (is_test_file(path) or is_run or by_a_runner)))
