"""Reads a place through the read tool, so that rules and hooks can refuse it, and secrets in the file are learnt."""

from collections.abc import Iterable

from pith import CodingAgent
from pith.plugins.guided import places, prompts
from pith.plugins.guided.places import Place
from pith.plugins.verify.own_calls import run_call
from pith.plugins.verify.project import Project

MOST_REFERENCES = 3  # files
MOST_IMPORTED = 1200  # characters


class Reader:
    def __init__(self, agent: CodingAgent, project: Project) -> None:
        self._agent, self.project = agent, project
        self._allowed: dict[tuple[str, int], bool] = {}

    async def may_read(self, place: Place) -> bool:
        project = self.project
        if project.original(place.file) is None:  # a new file
            return True
        short = places.is_short(project, place.file)
        if (key := (place.file, 0 if short else place.first)) not in self._allowed:
            span = {} if short else {"offset": place.first, "limit": place.last - place.first + 1}
            path = self._agent.workspace.show(project.root / place.file)
            self._allowed[key] = (await run_call(self._agent, "read", path=path, **span)).ran
            if self._allowed[key]:
                project.readable.add(place.file)
        return self._allowed[key]

    async def references(self, place: Place, wanted: Iterable[str] = ()) -> str:
        """Other short files for a prompt: those that are wanted, and the few lines that a short file imports."""
        project, shown = self.project, dict[str, str]()
        imported = project.imported_by(place.file) if places.is_short(project, place.file) else []
        is_little = sum(len(project.text(name)) for name in imported) <= MOST_IMPORTED
        for name in dict.fromkeys([*wanted, *(filter(project.text, imported) if is_little else ())]):
            has_room = name != place.file and len(shown) < MOST_REFERENCES and places.is_short(project, name)
            if has_room and await self.may_read(places.whole(project, name)):
                shown[name] = "\n".join(project.shown(name))
        return prompts.references(shown)
