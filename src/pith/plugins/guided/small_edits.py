"""Tries small edits on the lines that a failing test points to. One takes a test run; a model's reply takes dozens."""

import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import NamedTuple

from pith.plugins.guided import mutations
from pith.plugins.guided.places import Place, Suspicion
from pith.plugins.verify.project import Project

MOST_PLACES = 6


class Edit(NamedTuple):
    place: Place
    line: int
    text: str  # of the whole file


class SmallEdits:
    """The edits at the ranked places, likeliest first."""

    def __init__(self, project: Project, ranked: Sequence[tuple[Place, float]], suspicion: Suspicion) -> None:
        scored = {}
        for place, score in ranked[:MOST_PLACES]:
            lines, source = suspicion.get(place.file), project.text(place.file)
            # A place may be only the likeliest lines of a long function.
            whole = next((one for one in project.functions(place.file) if one.first <= place.first <= one.last), place)
            for mutation in mutations.of(place.file, source, whole.first, whole.last):
                weight = mutation.weight * (score / ranked[0][1]) ** 2
                if lines and whole is not place:
                    # A statement of several lines is traced at some of them only.
                    weight *= lines.get(mutation.line) or lines.get(mutation.line - 1, 0) / 2
                    weight /= max(lines.get(line, 0) for line in range(whole.first, whole.last + 1)) or 1
                elif not place.first <= mutation.line <= place.last:
                    weight /= 2
                if weight:
                    scored[place.file, mutation[:4]] = weight, place, mutation
        best_first = sorted(scored.values(), key=lambda one: -one[0])
        self._pending: Iterator[Edit] = (
            Edit(place, one.line, one.applied_to(project.text(place.file))) for _, place, one in best_first
        )

    async def next_pass(self, seconds: float) -> AsyncGenerator[Edit, None]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and (edit := next(self._pending, None)):
            yield edit
