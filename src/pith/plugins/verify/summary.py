"""A run of the tests, as front ends and the user are told of it."""

from collections.abc import Collection, Sequence
from typing import Self

from pith.events import Event
from pith.host.words import count, one_line, some
from pith.plugins.verify.results import TestRun

MOST_NAMED = 3
MOST_LISTED = 100


class Checked(Event, tag="checked"):
    """A test command ran in the workspace."""

    command: str
    passed: bool
    exit_code: int | None  # None after a timeout
    passing: int | None  # how many tests, if the runner says
    failing: tuple[str, ...]  # their names, if the runner says

    @classmethod
    def of(cls, run: TestRun) -> Self:
        return cls(run.command, run.ok, run.code, run.passed, tuple(filter(None, run.failures))[:MOST_LISTED])

    def describe(self) -> str:
        command = f"`{one_line(self.command, 120)}`"
        if self.passed:
            return f"{command} passes ({count(self.passing, 'test')})." if self.passing else f"{command} passes."
        if self.exit_code is None:
            return f"{command} did not finish in time."
        return f"{command} fails: {names(self.failing)}." if self.failing else f"{command} fails."


def names(tests: Sequence[str]) -> str:
    return some([one_line(name, 100) for name in tests], MOST_NAMED)


def changes(files: Collection[str]) -> str:
    return f"Changed {some(sorted(files), 8)}." if files else "Nothing was changed."
