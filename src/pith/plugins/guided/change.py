"""The search for a change when no test fails: the first candidate that parses and breaks no test wins."""

from pith.plugins.guided.candidates import Discarded, Unchanged
from pith.plugins.guided.places import Place
from pith.plugins.guided.search import Search
from pith.plugins.guided.tries import Tries


async def change(search: Search, *, fixing: bool) -> None:
    """A file at a time, each shown what the others have become. The tests can only judge the whole."""
    for place in search.scope.places:
        if not await _change_at(search, place, fixing):
            search.project.changes.clear()
            return


async def _change_at(search: Search, place: Place, fixing: bool) -> bool:
    scope, project = search.scope, search.project
    checker, is_alone = search.checker if place is scope.places[-1] else None, len(scope.places) == 1
    may_stay = not is_alone and bool(project.text(place.file)) and place.file not in scope.extended
    others, is_stub = [*project.changes, *scope.named], place.file == scope.unwritten()
    tries = Tries(search.asker, search.reader, place, scope.task, "", fixing=fixing, related=others, unwritten=is_stub)
    while tries.count < search.at_one_place and search.may_go_on() and await search.reader.may_read(place):
        # A model that sees the fault mends it at once. Its later tries change the code only because they must.
        if fixing and is_alone and tries.count == 1 and (step := await search.likely_edit([])):
            search.keep(step)
            return True
        try:
            text = await search.candidate(tries)
        except Discarded as fault:
            if not (may_stay and isinstance(fault, Unchanged)):
                continue
            text = project.text(place.file)
        verdict = await checker.check(project.changes | {place.file: text}, checker.baseline, []) if checker else None
        if not verdict or verdict.wins:
            project.changes[place.file] = text
            return True
        search.reject(tries, text, verdict)
    return False
