"""Plans a compaction. It asks no model and records nothing, so the tier is known before the cache is spoilt.

Sizes here are in estimated tokens, and count the messages alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pith import Message, Reply, Result
from pith.host import tokens
from pith.plugins.compaction import opening, stubs

LONGEST_OPENING = 16_000
LONGEST_SUMMARY = 2000
TOO_MUCH = "Your last reply and its results were too large to show. Make fewer or smaller calls at a time."


class Room(NamedTuple):
    most: int  # all that the messages may take
    goal: int  # what a compaction aims at


class Plan(NamedTuple):
    material: opening.Material
    tail: list[Message]  # the messages that stay
    dropped: int  # how many of the context's messages go; 0 if stubs were enough
    opening_room: int

    @property
    def summary_room(self) -> int:
        return min(self.opening_room // 2, LONGEST_SUMMARY)

    def messages(self, summary: str) -> list[Message]:
        return [*opening.compose(self.material, summary, self.tail, self.opening_room), *self.tail]


def plan(messages: Sequence[Message], material: opening.Material, room: Room, spill: Path, *, drop: bool) -> Plan:
    """With `drop`, old messages go even where stubs would have been enough."""
    body = [stubs.unbound(message) for message in messages if not opening.is_opening(message)]
    asked = tokens.of_messages(material.current)
    opening_room = min(max(room.goal - asked, (room.most - asked) // 3) * 3 // 5, LONGEST_OPENING)

    starts = [at for at, message in enumerate(body) if not isinstance(message, Result)]
    last = starts.pop() if starts else 0
    older, newest = body[:last], body[last:]
    if newest and isinstance(newest[0], Reply):
        squeezed = stubs.squeeze(newest, (room.most - asked - opening_room) * 4 // 5, spill)
        if squeezed is None:
            material = material._replace(survivors=[*material.survivors, TOO_MUCH])
            return Plan(material, [], len(messages), opening_room)
        newest = squeezed
        older_room = max(room.goal - tokens.of_messages(newest), min(room.goal // 2, opening_room) + asked)
    else:  # the newest message is the request itself
        older_room = max(room.goal - tokens.of_messages(newest), opening_room)

    if not drop:
        lead = opening.compose(material, material.ledger.summary, body, opening_room)
        stubbed = stubs.stub_old(older, newest, older_room - tokens.of_messages(lead), material.searchable)
        stubs_only = Plan(material, stubbed + newest, 0, opening_room)
        size = tokens.of_messages(lead + stubbed)
        if size <= older_room and size + tokens.of_messages(newest) <= room.most:
            return stubs_only

    # Recent steps are worth more whole than as stubs, so they are kept as they are or not at all.
    free = older_room - opening_room - (asked if newest and isinstance(newest[0], Reply) else 0)
    if drop:
        free = min(free, tokens.of_messages(older) // 4)
    while starts and (free := free - tokens.of_messages(body[starts[-1] : last])) >= 0:
        last = starts.pop()
    tail = older[last:] + newest
    return Plan(material, tail, len(messages) - len(tail), opening_room)
