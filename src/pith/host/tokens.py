"""The token estimate, and how full the window is: the server's own count as far as it goes, then the estimate."""

import string
from collections.abc import Iterable, Sequence

import msgspec

from pith.core.messages import Message, Reply, Usage
from pith.core.model import ModelInfo, Request

PER_MESSAGE = 8  # the chat template's marks
PER_CALL = 14
PER_IMAGE = 1000
LONGEST_REPLY = 16_384
CHARACTERS_PER_TOKEN = 4  # only to convert a limit, where there is no text to estimate
MOST_CHARACTERS_PER_TOKEN = 10

# Tokens per byte, by kind. Prose is cheap; numbers, punctuation and other scripts cost several times as much.
_KINDS = (
    (string.digits.encode(), 1.0),
    (string.punctuation.encode() + b"\n\t", 0.7),
    (string.ascii_uppercase.encode(), 0.5),
    (bytes(range(128, 256)), 0.4),
)
_PLAIN = 0.2


def of_text(text: str) -> int:
    return round(of_fragment(text))


def of_fragment(text: str) -> float:
    """Not rounded, so that the pieces of a stream add up to the whole."""
    data = text.encode(errors="replace")
    count = 0.0
    for members, cost in _KINDS:
        rest = data.translate(None, members)
        count += (len(data) - len(rest)) * cost
        data = rest
    return count + len(data) * _PLAIN


def of_message(message: Message) -> int:
    count = PER_MESSAGE + of_text(message.text)
    if not isinstance(message, Reply):
        return count + PER_IMAGE * len(message.images)
    for call in message.calls:
        count += PER_CALL + of_text(call.name + _json(call.arguments))
    return count + of_text(message.reasoning)


def of_messages(messages: Iterable[Message]) -> int:
    return sum(map(of_message, messages))


def of_tools(request: Request) -> int:
    return of_text(_json(request.tools)) if request.tools else 0


def of_prefix(request: Request) -> int:
    return PER_MESSAGE + of_text(request.system) + of_tools(request)


def usage_of_cut(info: ModelInfo, request: Request, output: int, like: Usage | None = None) -> Usage:
    """No server reports the usage of a stream that was cut. `like` is a similar request's, which also gives a price."""
    if like and like.input:
        share = (like.input + output) / (like.input + like.output)
        return Usage(like.input, 0, output, None if like.cost is None else like.cost * share)
    return Usage(of_prefix(request) + of_messages(request.messages), 0, output, 0.0 if info.local else None)


def usable(window: int, max_output: int | None) -> int:
    """The window, less room for the reply."""
    reply = min(window // 8, LONGEST_REPLY)
    return window - max(reply, min(max_output or 0, window // 3))


def used(request: Request, scale: float = 1.0) -> int:
    """The size of a request. `scale` corrects the estimate where the server has counted nothing yet."""
    at = _last_counted(request.messages)
    if at is None:
        return round(scale * (of_prefix(request) + of_messages(request.messages)))
    reply = request.messages[at]
    assert isinstance(reply, Reply)
    hidden = reply.usage.output if reply.native else 0  # sealed reasoning goes back, and we cannot read it
    new = max(hidden, of_message(reply)) + of_messages(request.messages[at + 1 :])
    return reply.usage.input + round(max(scale, 1.0) * new)


def measured_scale(request: Request) -> float | None:
    """The server's tokens for each one that we estimate. None if it has counted nothing."""
    at = _last_counted(request.messages)
    if at is None:
        return None
    reply = request.messages[at]
    assert isinstance(reply, Reply)
    ratio = reply.usage.input / (of_prefix(request) + of_messages(request.messages[:at]))
    return min(max(ratio, 0.5), 4.0)


def clip(text: str, most: int, mark: str = " [...]") -> str:
    """The start of a text, in at most `most` tokens."""
    kept, size = text, of_text(text)
    while kept and size > most:
        text = text[: max(0, len(text) * most // size - 1)]
        if "\n" in text[len(text) * 3 // 4 :]:
            text = text[: text.rfind("\n")]
        kept = text and text + mark
        size = of_text(kept)
    return kept


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The largest cap under which all of `sizes` fit: small things stay whole, and large ones share the rest."""
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            return max(share, 0)
        room -= size
    return max(sizes, default=0)


def _last_counted(messages: Sequence[Message]) -> int | None:
    """The newest reply whose prompt the server counted. Compaction clears the counts that it outdates."""
    for at in reversed(range(len(messages))):
        reply = messages[at]
        if isinstance(reply, Reply) and reply.usage.input:
            # Some servers leave out what they had cached, or what they silently dropped.
            characters = sum(len(message.text) for message in messages[:at])
            return at if reply.usage.input * MOST_CHARACTERS_PER_TOKEN >= characters else None
    return None


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
