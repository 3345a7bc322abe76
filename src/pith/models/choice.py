"""Which model a session uses, recorded so that a resume can open it again."""

from collections.abc import Iterable

from pith.core.journal import Record
from pith.core.messages import Json, Value
from pith.core.model import Model, ModelError, ModelInfo
from pith.models.formats.wire import WireModel
from pith.models.http import fetch, is_loopback, normalize_url

RECORD = "session_model.choice"
SETTINGS = ("base_url", "api", "api_key", "context_window")  # those that belong to one model or server


class Choice(Value):
    """As the flags would give it. It never holds a key."""

    model: str = ""
    base_url: str = ""
    api: str = ""

    def is_at(self, address: str) -> bool:
        return self.base_url == (address and normalize_url(address))

    def over(self, given: Json, address: str) -> Json:
        """The user's settings, which lead to `address`, without what they hold for another model or server."""
        named = given.get("model")
        if not self.is_at(address):
            kept = {key: value for key, value in given.items() if key not in SETTINGS or not (named or address)}
            given = kept | {"model": self.model, "base_url": self.base_url or None}
        elif not named:
            given = given | {"model": self.model}
        elif not f"/{self.model}".endswith(f"/{named}"):
            given = given | {"context_window": None}
        return given | ({"api": self.api} if self.api else {})


def full_name(info: ModelInfo) -> str:
    """As --model takes it."""
    has_prefix = info.server and info.name and not info.name.startswith("local:")
    return f"{info.server}/{info.name}" if has_prefix else info.name


def last_in(records: Iterable[Record]) -> Choice | None:
    found = [record for record in records if record.kind == RECORD]
    return last if found and (last := found[-1].read(Choice)).model else None


def require_server(model: Model) -> None:
    """Opening a model does not fail when its server is down."""
    if not isinstance(model, WireModel) or not (model.info.local or is_loopback(model.endpoint.url)):
        return
    if not fetch(model.endpoint.url, {}, 5)[0]:
        raise ModelError(f"Nothing answers at {model.endpoint.url}.", "unreachable")
