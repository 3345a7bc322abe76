"""What a plug-in declares, and the order in which plug-ins are set up."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct

from pith.core.model import Model
from pith.host.settings import Section, SettingsError
from pith.models.providers import Provider

# Hooks run in this order, and a later model wrapper goes around an earlier one.
Stage = Literal["start", "model", "tools", "guards", "context", "assist", "extensions", "user", "final"]


class Plugin(Struct, frozen=True):
    """A module's `PLUGIN`. `features.NAME = false` switches it off."""

    name: str
    about: str = ""  # its line in the manual
    stage: Stage = "user"
    needs: Sequence[str] = ()  # plug-ins that are set up before it, and without which it is off
    uses: Sequence[str] = ()  # plug-ins whose code it imports, and which may be off
    after: Sequence[str] = ()
    before: Sequence[str] = ()
    settings: type[Section] | None = None
    # Settings that limit the model, as NAME or NAME=VALUE. Giving one while this is off stops the start.
    enforces: Sequence[str] = ()
    profiles: Sequence[str] = ("small", "large")  # where it is on by default
    tags: Sequence[str] = ()  # "fit" marks help for small models, which `pith eval --ablate` measures
    providers: Sequence[Provider] = ()  # hosted APIs that it adds


class Loaded(NamedTuple):
    plugin: Plugin
    source: str  # its module, file or entry point
    setup: Callable[[Any], object] | None = None
    find_model: Callable[[str], Model | None] | None = None
    position: int = 0  # among the user's plug-ins, from 1; 0 for pith's own
    error: str = ""  # why it could not be imported

    @property
    def name(self) -> str:
        return self.plugin.name


def in_order(plugins: Iterable[Loaded]) -> list[Loaded]:
    """By stage, then by what each declares, then by name. Where one stands in a list plays no part."""
    ranked = sorted(plugins, key=lambda one: (get_args(Stage).index(one.plugin.stage), one.position, one.name))
    ordered: dict[str, Loaded] = {}

    def place(one: Loaded, waiting: list[str]) -> None:
        if one.name in waiting:
            names = " after ".join([*waiting[waiting.index(one.name) :], one.name])
            raise SettingsError(f"The plug-ins' order is a circle: {names}. Change `needs`, `after` or `before`.")
        if one.name not in ordered:
            for other in ranked:
                if other.name in (*one.plugin.needs, *one.plugin.after) or one.name in other.plugin.before:
                    place(other, [*waiting, one.name])
            ordered[one.name] = one

    for one in ranked:
        place(one, [])
    return list(ordered.values())
