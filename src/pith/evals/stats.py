"""Pass rates and paired differences, with 95% intervals. The task is the unit, however many trials it had."""

from collections.abc import Iterable
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from pith.evals.task import Row

Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    tasks: int


def scores(rows: Iterable[Row]) -> dict[str, float]:
    """Each task's share of passes. Faults count neither way."""
    outcomes: dict[str, list[bool]] = {}
    for row in rows:
        if row.result != "fault":
            outcomes.setdefault(row.task, []).append(row.result == "pass")
    return {task: fmean(passes) for task, passes in outcomes.items()}


def pass_rate(rows: Iterable[Row]) -> Estimate | None:
    """Wilson's interval. Trials of one task are not independent, so they do not narrow it."""
    if not (shares := list(scores(rows).values())):
        return None
    n, p = len(shares), fmean(shares)
    middle = (p + Z * Z / (2 * n)) / (1 + Z * Z / n)
    half = Z * sqrt(p * (1 - p) / n + Z * Z / (4 * n * n)) / (1 + Z * Z / n)
    return Estimate(p, max(0, middle - half), min(1, middle + half), n)


def difference(base: Iterable[Row], other: Iterable[Row]) -> Estimate | None:
    """`other` less `base`, on the tasks that both have.

    Agresti and Min's interval: half a task is added to each cell, so a few tasks never look certain.
    """
    before, after = scores(base), scores(other)
    if not (gains := [after[task] - before[task] for task in before.keys() & after.keys()]):
        return None
    n = len(gains) + 2
    middle = sum(gains) / n
    half = Z * sqrt(((sum(gain * gain for gain in gains) + 1) / n - middle * middle) / n)
    return Estimate(fmean(gains), max(-1, middle - half), min(1, middle + half), len(gains))
