"""Turns failing tests into what can be tried: the model's tries at each ranked place, and small edits."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from pith.plugins.guided import places, prompts
from pith.plugins.guided.checker import Checker
from pith.plugins.guided.line_rewrites import LineRewrites
from pith.plugins.guided.places import Evidence, Place
from pith.plugins.guided.reader import Reader
from pith.plugins.guided.search import Search
from pith.plugins.guided.small_edits import SmallEdits
from pith.plugins.guided.tries import Tries
from pith.plugins.verify import intent, results
from pith.plugins.verify.project import is_test
from pith.plugins.verify.results import TestRun

MOST_QUOTED = 3  # files


class Suspects(NamedTuple):
    scores: dict[Tries, float]
    edits: SmallEdits | None


async def find(search: Search, checker: Checker, run: TestRun, failing: list[str]) -> Suspects:
    agent, asker, reader, scope = search.agent, search.asker, search.reader, search.scope
    project, task = scope.project, scope.task
    evidence = Evidence(
        task, scope.suspects, {name: run.failures[name] for name in failing[:20]}, program=scope.program
    )
    if file := scope.unwritten():
        return await _to_be_written(search, file, {name: run.failures[name] for name in failing})
    open_files = scope.suspects or project.sources
    if len(open_files) > 1 or not all(places.is_short(project, name) for name in open_files):
        evidence = evidence._replace(suspicion=(await checker.coverage(failing)).suspicion(failing))
    await _read_quoted(reader, evidence.reports)
    failure = prompts.failure(project, run, failing)
    ranked = [one for one in await asyncio.to_thread(places.rank, project, evidence) if scope.allows(one[0].file)]
    tries: dict[str | Place, tuple[Tries, float]] = {}
    for place, score in ranked:
        # A short file is shown whole, so its other functions need no tries of their own.
        key = place.file if places.is_short(project, place.file) else place
        if key not in tries:
            lines = partial(LineRewrites, asker, project, place, task, failure, evidence.suspicion.get(place.file, {}))
            rewrites = lines if "line_rewrites" in agent.plugins else None
            tries[key] = Tries(asker, reader, place, task, failure, rewrites), score
    # Not for new behaviour or a wrong test, where an edit that happens to pass would be no answer.
    is_a_fix = bool(scope.stubs) or not intent.asks_for_more_than_a_fix(task)
    is_a_fix = is_a_fix and not any(is_test(one.file) for one, _ in ranked)
    may_edit = is_a_fix and "small_edits" in agent.plugins and agent.workspace.shell.sandbox
    edits = SmallEdits(project, ranked, evidence.suspicion, partial(checker.screen, failing)) if may_edit else None
    return Suspects(dict(tries.values()), edits)


async def _to_be_written(search: Search, file: str, reports: dict[str, str]) -> Suspects:
    await _read_quoted(search.reader, reports)
    tests, place = prompts.tests_to_pass(search.project, reports), places.whole(search.project, file)
    tries = Tries(search.asker, search.reader, place, search.scope.task, tests, fixing=False, unwritten=True)
    return Suspects({tries: 1}, None)


async def _read_quoted(reader: Reader, reports: Mapping[str, str]) -> None:
    """The lines at which the tests fail, which the prompt shows."""
    lines: dict[str, int] = {}
    for report in reports.values():
        stack = results.frames(report, reader.project.root)
        lines = dict([*stack[:1], *(frame for frame in stack if is_test(frame[0]))]) | lines
    for file, line in list(lines.items())[-MOST_QUOTED:]:
        await reader.may_read(Place(file, line, line))
