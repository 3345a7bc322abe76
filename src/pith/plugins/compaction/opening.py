"""The message that stands for all that compaction dropped. It needs no model, and it always fits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pith import Message, Reply, UserMessage
from pith.host import tokens
from pith.plugins.compaction.ledger import Ledger

HEADER = "[note from pith]\nEarlier messages were compacted to fit the window."
SEARCH_HINT = " `search` finds what they said."
FRAME = 130  # tokens, for the header and the headings
STEERING = "\n\n[message from the user]\n"
RECOGNISED_BY = 80  # characters at a message's start


class Material(NamedTuple):
    """What an opening is made from."""

    ledger: Ledger
    current: Sequence[UserMessage]  # this turn's requests, cut only if they could never fit
    survivors: Sequence[str]  # from the before_compact hooks
    searchable: bool


def is_opening(message: Message) -> bool:
    return isinstance(message, UserMessage) and not message.by_user and message.text.startswith(HEADER)


def compose(material: Material, summary: str, tail: Sequence[Message], room: int) -> list[Message]:
    """What goes before `tail`, if anything must. This turn's requests come whole; all else shares `room`."""
    ledger = material.ledger
    dropped = len(ledger.requests) - _requests_in(tail, ledger.requests)
    earlier = [request.text for request in ledger.requests[: min(dropped, ledger.current)]]
    current = material.current[: max(0, dropped - ledger.current)]
    shown = "\n".join(message.text for message in tail)
    survivors = [text for text in material.survivors if text not in shown]
    deeds = _deeds_before(tail, ledger)
    if not (earlier or current or survivors or deeds or summary):
        return []

    changed = ", ".join(ledger.changed)
    room -= FRAME
    reserved = min(room // 6, sum(tokens.of_text(deed) + 2 for deed in deeds[-5:]))
    sizes = [tokens.of_text(text) + 2 for text in (summary, changed, *survivors)]
    sizes.append(sum(tokens.of_text(text) + 8 for text in earlier))
    cap = tokens.fair_share(sizes, room - reserved)
    left = room - sum(min(size, cap) for size in sizes)

    sections = [
        HEADER + SEARCH_HINT * material.searchable,
        _section("The user's earlier requests, oldest first", _requests(earlier, cap)),
        _section("Your summary of the work", tokens.clip(summary, cap - 2)),
        _section("Your last steps before the cut, and how each ended", _latest(deeds, min(left, room // 3))),
        _section("Files changed so far", tokens.clip(changed, cap - 2)),
        *(tokens.clip(text, cap - 2) for text in survivors),
        _section("The user's request, as of this note", STEERING.join(request.text for request in current)),
    ]
    images = tuple(image for request in current for image in request.images)
    return [UserMessage("\n\n".join(filter(None, sections)), images, by_user=False)]


def _section(heading: str, text: str) -> str:
    return text and f"## {heading}\n{text}"


def _requests_in(tail: Sequence[Message], requests: Sequence[UserMessage]) -> int:
    """How many of the newest requests the tail still holds."""
    count = 0
    for message in reversed(tail):
        text = "" if isinstance(message, Reply) else message.text
        while count < len(requests):
            start = requests[-1 - count].text[:RECOGNISED_BY]
            if (at := text.rfind(STEERING + start)) < 0:
                count += isinstance(message, UserMessage) and text.startswith(start)
                break
            count, text = count + 1, text[:at]
    return count


def _deeds_before(tail: Sequence[Message], ledger: Ledger) -> list[str]:
    replies = [message for message in tail if isinstance(message, Reply)]
    kept = {call.id for reply in replies for call in reply.calls} | {reply.text[:200] for reply in replies}
    return [deed.line for deed in ledger.deeds if deed.key not in kept]


def _latest(lines: Sequence[str], room: int) -> str:
    chosen: list[str] = []
    for line in reversed(lines):
        if (room := room - tokens.of_text(line) - 2) < 0:
            break
        chosen.append(f"- {line}")
    return "\n".join(reversed(chosen))


def _requests(texts: Sequence[str], room: int) -> str:
    """Whole as far as they fit. When they do not, the first and the newest stay, and long ones are cut."""
    sizes = [tokens.of_text(text) + 8 for text in texts]
    cap = max(tokens.fair_share(sizes, room), room // 4)
    chosen: dict[int, str] = {}
    for at in [0, *reversed(range(1, len(texts)))][: len(texts)]:
        if (room := room - min(sizes[at], cap)) < 0 or cap <= 8:
            break
        chosen[at] = tokens.clip(texts[at], cap - 8)
    return "\n".join(f"({at + 1}) {chosen[at]}" for at in sorted(chosen))
