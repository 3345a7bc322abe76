"""Says what a candidate achieves, or "" if it is no step forward."""

import re

from pith.host.words import count
from pith.plugins.guided.checker import Verdict
from pith.plugins.guided.places import Place
from pith.plugins.verify import results
from pith.plugins.verify.project import Project, is_test
from pith.plugins.verify.results import TestRun


def tests_fixed(before: TestRun, failing: list[str], verdict: Verdict) -> str:
    """Any code that ends at all cures a hang, so that alone is nothing."""
    fixed = set(failing) - set(verdict.failing)
    if not (verdict.wins or (fixed and not verdict.broken and before.code is not None)):
        return ""
    rest = f", and {len(verdict.failing)} still fail" if verdict.failing else ""
    return f"it fixes {count(len(fixed), 'test')}{rest}"


def gets_further(project: Project, place: Place, before: TestRun, failing: list[str], verdict: Verdict) -> str:
    """One test may show two bugs: it passes its assertions on this function now, and fails at one on another."""
    name = failing[0]
    if verdict.broken or not place.function or name not in verdict.run.failures:
        return ""
    stacks = (results.frames(run.failures[name], project.root) for run in (before, verdict.run))
    old, new = (next((frame for frame in reversed(stack) if is_test(frame[0])), ("", 0)) for stack in stacks)
    rows, called = project.rows(old[0]) if old[0] == new[0] != "" else [], rf"\b{re.escape(place.function.name)}\("
    is_past = 0 < old[1] < new[1] <= len(rows) and re.search(called, rows[old[1] - 1])
    return "the test now fails at other code" if is_past and _asserts_on_other(rows[new[1] - 1], called) else ""


def _asserts_on_other(row: str, called: str) -> bool:
    return bool(re.search(r"\b(?!assert|expect|len\b)\w+\(", row)) and not re.search(called, row)
