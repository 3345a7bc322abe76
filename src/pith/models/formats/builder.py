"""What every wire format does to build a reply."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from hashlib import blake2b

from msgspec.structs import replace

from pith.core.events import Event, ReasoningDelta, TextDelta
from pith.core.messages import Call, Json, Reply
from pith.core.model import ModelError
from pith.models.streams import as_object


class Builder(ABC):
    """Turns one response's JSON objects into events, and then a reply. No I/O."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []

    @abstractmethod
    def feed(self, chunk: Json) -> Iterator[Event]: ...

    @abstractmethod
    def ended(self) -> bool: ...

    @abstractmethod
    def reply(self, model: str) -> Reply: ...

    def add_text(self, text: str) -> Event:
        self.text.append(text)
        return TextDelta(text)

    def add_reasoning(self, text: str) -> Event:
        self.reasoning.append(text)
        return ReasoningDelta(text)


def join(pieces: Sequence[str]) -> str:
    """Also restores characters whose surrogate halves came in separate events."""
    text = "".join(pieces)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def call_from(call_id: str | None, name: str | None, arguments: str | None) -> Call:
    """Arguments that are no JSON object are kept as they came, never turned into `{}`."""
    call, text = Call(call_id or "", name or ""), join([arguments or ""])
    parsed = as_object(text.strip() or "{}")
    return replace(call, unparsed=text) if parsed is None else replace(call, arguments=parsed)


def stopped_early(reply: Reply, refused: bool = False) -> Reply:
    """Marks the last call as cut. Some servers close the JSON of a cut call, so it may look complete."""
    calls = (*reply.calls[:-1], *(replace(call, cut=True) for call in reply.calls[-1:]))
    return replace(reply, calls=calls, stop="refusal" if refused else "length")


def cut_off() -> ModelError:
    """For a stream that ended before its reply did."""
    return ModelError("The reply was cut off.", "transient")


def digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=5).hexdigest()[:9]
