import re
import tomllib
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from pith import CodingAgent, Json, Plugin, Request, Section
from pith.events import Notice


class SamplingSettings(Section):
    family_sampling: dict[str, Json] = {}
    """Sampling defaults by a part of the model's name, such as `family_sampling.qwen3.temperature = 0.7`."""


PLUGIN = Plugin(
    "sampling",
    "Gives a local model the sampling that its family recommends.",
    stage="model",
    after=["options"],
    settings=SamplingSettings,
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    @cache
    def defaults(name: str, local: bool) -> Json:
        shipped = tomllib.loads(Path(__file__).with_name("sampling.toml").read_text()) if local else {}
        found = _for_model(name, shipped) | _for_model(name, agent.settings_of(SamplingSettings).family_sampling)
        used = {key: value for key, value in found.items() if key not in agent.settings.sampling}
        if used and not agent.parent:
            values = ", ".join(f"{key} {value}" for key, value in used.items())
            agent.emit(Notice("sampling", f"Sampling defaults for {name}: {values}."))
        return found

    @agent.on("before_request")
    def choose(request: Request) -> Request:
        info = agent.model.info
        return replace(request, sampling=defaults(info.name, info.local) | request.sampling)


def _for_model(name: str, families: dict[str, Json]) -> Json:
    found: Json = {}
    for family in sorted(families, key=len):
        if _without_separators(family) in _without_separators(name):
            found |= families[family]
    return found


def _without_separators(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())
