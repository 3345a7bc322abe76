"""Reads a place through the read tool, so that rules and hooks can refuse it, and secrets in the file are learnt."""

from pith import CodingAgent
from pith.plugins.guided import places
from pith.plugins.guided.places import Place
from pith.plugins.verify.own_calls import run_call
from pith.plugins.verify.project import Project


class Reader:
    def __init__(self, agent: CodingAgent, project: Project) -> None:
        self._agent, self._project = agent, project
        self._allowed: dict[tuple[str, int], bool] = {}

    async def may_read(self, place: Place) -> bool:
        project = self._project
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
