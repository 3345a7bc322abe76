"""Runs one of the user's checks, such as the tests or a linter, and picks the failures out of its output."""

import re
import shlex
from typing import NamedTuple

from pith.core.filter import Filter
from pith.host.shell.output import Capture
from pith.host.shell.session import ReadOnly
from pith.host.workspace import Workspace

LONGEST_OUTPUT = 400_000  # characters
LONGEST_LINE = 300
_FAILURE = re.compile(
    r"^E  |^\s*(?:not ok|●|✕|✗)|\bFAIL(?:ED|URE)?\b|\b(?:\w*Error|\w*Exception|[Ee]rror|ERROR)(?:\[\w+\])?:"
    r"|\bpanic(?:ked|:)|^Traceback|\b[Aa]ssertion\b|^\s*(?:[Ee]xpected|Received|left|right)\b.*:|undefined reference"
)


class CheckResult(NamedTuple):
    code: int | None  # None after a timeout
    output: str

    @property
    def ending(self) -> str:
        return "it ran out of time" if self.code is None else f"exit code {self.code}"

    @property
    def headline(self) -> str:
        lines = [line.strip() for line in self.output.split("\n") if line.strip()]
        failures = [line for line in lines if _FAILURE.search(line) and not line.startswith("Traceback")]
        return (failures[:1] or lines[-1:] or [self.ending])[0][:200]


async def run(
    workspace: Workspace, mask: Filter, command: str, seconds: float, *, read_only: ReadOnly = False
) -> CheckResult:
    """In the sandbox, from the workspace's root. The model's own shell stays where it is."""
    capture = Capture(mask, workspace.folders.spill, LONGEST_OUTPUT, lambda text: None)
    from_the_root = f"cd {shlex.quote(str(workspace.root))} || exit; {command}"
    code = await workspace.shell.run_aside(from_the_root, capture.add, seconds, read_only=read_only)
    return CheckResult(code, capture.finish())


def failure_excerpt(output: str, room: int) -> str:
    """The first failures with the lines around them, and then the end, where most tools sum up."""
    if len(output) <= room:
        return output
    lines = [line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]} [...]" for line in output.split("\n")]
    hits = (at for at, line in enumerate(lines) if _FAILURE.search(line))
    around = (near for at in hits for near in (at, *range(max(0, at - 3), min(len(lines), at + 5))))
    kept: set[int] = set()
    used = 0
    for places, share in ((around, room * 2 // 3), (reversed(range(len(lines))), room)):
        for at in places:
            if at not in kept:
                if used + len(lines[at]) + 7 > share:
                    break
                used += len(lines[at]) + 1 + (0 if {at - 1, at + 1} & kept else 6)
                kept.add(at)
    return "\n".join(("[...]\n" if at and at - 1 not in kept else "") + lines[at] for at in sorted(kept))
