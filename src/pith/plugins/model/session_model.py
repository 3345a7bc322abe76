from msgspec.structs import replace

from pith import CodingAgent, Plugin
from pith.models import choice

PLUGIN = Plugin("session_model", "Records the session's model, so that a resume goes on with it.", stage="model")


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    first = agent.bare_model

    # Between turns, so that a model which takes over for part of one does not count.
    @agent.on("turn_start")
    @agent.on("session_end")
    def record(*_: object) -> None:
        model = agent.bare_model
        if place := getattr(model, "place", None):
            now = replace(place, model=choice.full_name(model.info))
        else:  # a plug-in's or a program's own
            now = choice.Choice((agent.settings.model or "") if model is first else model.info.name)
        if agent.journal.records and now != (choice.last_in(agent.journal.records.values()) or choice.Choice()):
            agent.record(choice.RECORD, now)
