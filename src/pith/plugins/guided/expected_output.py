"""A task that says what a program should print has given its own test."""

import re
from typing import NamedTuple

from pith.host.code.comments import without_prose
from pith.host.words import ends
from pith.plugins.verify import commands
from pith.plugins.verify.results import WHOLE_COMMAND, TestRun

SHOWN_OUTPUT = 300  # characters
_TEXT = re.compile(
    r"(?i)(?:\b(?:should|must|make it) (?:print|output)"
    r"|` prints \S+,? (?:instead of|not|but [^,\n]{0,80}?\b(?:be|is|to|expected))) "
    r"(?:([`\"'])([^\n]+?)\1|(-?\d+(?:\.\d+)?)(?=[.,;]?(?:$|\n)|[.,;] ))"
)
_STRING = re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1""")


class ExpectedOutput(NamedTuple):
    command: str
    text: str

    def judged(self, run: TestRun) -> TestRun:
        """The run, as a failure if it printed something else."""
        if not run.ok or self._count(run.output):
            return run
        printed = " ".join(run.output.split())[-SHOWN_OUTPUT:]
        return run._replace(failures={WHOLE_COMMAND: f"Expected `{self.text}`, but it prints `{printed}`."})

    def is_hard_coded(self, old: str, new: str) -> bool:
        """Has the answer taken the place of code? A corrected constant or message uses as many names as before."""
        return self._count(new) > self._count(old) and (_names(new) < _names(old) or _prints(new) > _prints(old))

    def _count(self, text: str) -> int:
        return len(re.findall(rf"(?<![\w.-]){re.escape(self.text)}(?!\w|\.\d)", text))


def of(task: str) -> ExpectedOutput | None:
    task = ends(task)
    programs, text = set(re.findall(commands.PROGRAM, task)), _TEXT.search(task)
    return ExpectedOutput(programs.pop(), text[2] or text[3]) if text and len(programs) == 1 else None


def _names(code: str) -> int:
    return len(re.findall(r"\b[^\W\d]\w*", _STRING.sub("", without_prose(code))))


def _prints(code: str) -> int:
    return len(re.findall(r"(?i)\b(?:print\w*|console\.log|puts|echo|write)\b", code))
