"""Tries small edits on the lines that a failing test points to. One takes a test run; a model's reply takes dozens."""

import re
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from pith.plugins.guided import mutations
from pith.plugins.guided.mutations import Mutation
from pith.plugins.guided.places import Place, Suspicion
from pith.plugins.verify.project import Project

MOST_SCREENED = 150  # edits in one process
MOST_CHECKED = 6  # of those, against all the tests
MOST_PAIRED = 3  # edits that only take a test further, and are tried with each of the others
NOT_EXECUTED = 0.1  # the weight of a line that a test may reach only once its first bug is fixed
_CONDITION = re.compile(r"[\s}]*(?:else )?(?:if|elif|while)\b")
Screen = Callable[[Sequence[tuple[str, Mutation]], float], Awaitable[list[float | None]]]
Proposal = tuple[Place, Mutation]


class Edit(NamedTuple):
    place: Place
    line: int
    text: str  # of the whole file
    passes_one: bool = False  # of the failing tests, as is known already


class SmallEdits:
    """The edits at the ranked places, likeliest first."""

    def __init__(
        self, project: Project, ranked: Sequence[tuple[Place, float]], suspicion: Suspicion, screen: Screen
    ) -> None:
        self._project, self._screen = project, screen
        self._singles = _proposals(project, ranked, suspicion)
        self._unscreened = list(self._singles)
        self._pending = deque[Proposal]()  # those that need a test run of their own
        self._paired = 0

    async def next_pass(self, seconds: float) -> AsyncGenerator[Edit, None]:
        deadline = time.monotonic() + seconds
        while self._unscreened and (left := deadline - time.monotonic()) > 0:
            batch = [(place.file, one) for place, one in self._unscreened[:MOST_SCREENED]]
            scores = await self._screen(batch, left) or [None for _ in self._unscreened]
            screened, self._unscreened = self._unscreened[: len(scores)], self._unscreened[len(scores) :]
            results = list(zip(screened, scores, strict=True))
            self._pending += (one for one, score in results if score is None)
            for one, score in sorted(results, key=lambda pair: -(pair[1] or 0))[:MOST_CHECKED]:
                if score and score >= 1:
                    while self._pending and self._pending[0][1].weight > one[1].weight and time.monotonic() < deadline:
                        yield self._edit(*self._pending.popleft())  # it is likelier to be what was meant
                    yield self._edit(*one)._replace(passes_one=True)
                elif score and self._paired < MOST_PAIRED and one in self._singles:
                    self._pair(*one)
        while self._pending and time.monotonic() < deadline:
            yield self._edit(*self._pending.popleft())

    def _pair(self, place: Place, first: Mutation) -> None:
        """One test may show two bugs. Alone, such an edit proves too little to be kept."""
        self._paired += 1
        source = self._project.text(place.file)
        others = (one for other, one in self._singles if other.file == place.file)
        self._unscreened += [(place, both) for one in others if (both := first.together_with(one, source))]
        self._unscreened.sort(key=lambda proposal: -proposal[1].weight)

    def _edit(self, place: Place, mutation: Mutation) -> Edit:
        return Edit(place, mutation.line, mutation.applied_to(self._project.text(place.file)))


def _proposals(project: Project, ranked: Sequence[tuple[Place, float]], suspicion: Suspicion) -> list[Proposal]:
    found = {}
    for place, score in ranked:
        source = project.text(place.file)
        lines = _with_conditions(suspicion.get(place.file, {}), project.rows(place.file))
        # A place may be only the likeliest lines of a long function.
        whole = next((one for one in project.functions(place.file) if one.first <= place.first <= one.last), place)
        most = max((lines.get(line, 0) for line in range(whole.first, whole.last + 1)), default=0)
        for mutation in mutations.of(place.file, source, whole.first, whole.last):
            weight = mutation.weight * (score / ranked[0][1]) ** 2
            if most or (lines and whole is not place):
                # A statement of several lines is traced at some of them only.
                executed = lines.get(mutation.line) or lines.get(mutation.line - 1, 0) / 2
                weight *= executed / most if executed and most else NOT_EXECUTED
            elif not place.first <= mutation.line <= place.last:
                weight /= 2
            found[place.file, mutation[:4]] = place, mutation._replace(weight=weight)
    return sorted(found.values(), key=lambda proposal: -proposal[1].weight)


def _with_conditions(lines: Mapping[int, float], rows: list[str]) -> dict[int, float]:
    """Every test may run a wrong condition, and only the failing ones the line below it."""
    heads = (line for line in lines if _CONDITION.match("".join(rows[line - 1 : line])))
    return {**lines, **{line: max(lines[line], lines.get(line + 1, 0)) for line in heads}}
