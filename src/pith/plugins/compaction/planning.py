"""Plans a compaction. It asks no model and records nothing, so its method is known while the cache is still valid.

Sizes here are in estimated tokens, and count the messages alone.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pith import Message, Reply, Result, UserMessage
from pith.host import tokens
from pith.plugins.compaction import digest, shorten

LONGEST_DIGEST = 16_000
LONGEST_SUMMARY = 2000
NO_ROOM = "\n[There was no room for all the images.]"
TOO_MUCH = "Your last reply and its results were too large to show. Make fewer or smaller calls at a time."


class Budget(NamedTuple):
    most: int  # all that the messages may take
    goal: int  # what a compaction aims at


class CompactionPlan(NamedTuple):
    sources: digest.Sources
    tail: list[Message]  # the messages that stay
    dropped: int  # how many of the context's messages go; 0 if removing old output was enough
    digest_room: int

    @property
    def summary_room(self) -> int:
        return min(self.digest_room // 2, LONGEST_SUMMARY)

    def messages(self, summary: str) -> list[Message]:
        return [*digest.compose(self.sources, summary, self.tail, self.digest_room), *self.tail]


def plan(
    messages: Sequence[Message], sources: digest.Sources, room: Budget, spill: Path, *, drop: bool
) -> CompactionPlan:
    """With `drop`, old messages go even where removing their output would have been enough."""
    body = [shorten.without_server_state(message) for message in messages if not digest.is_digest(message)]
    asked = tokens.of_messages(sources.current)
    digest_room = min(max(room.goal - asked, (room.most - asked) // 3) * 3 // 5, LONGEST_DIGEST)

    starts = [at for at, message in enumerate(body) if not isinstance(message, Result)]
    last = starts.pop() if starts else 0
    older, newest = body[:last], body[last:]
    if newest and isinstance(newest[0], Reply):
        fitted = shorten.fit_step(newest, (room.most - asked - digest_room) * 4 // 5, spill)
        if fitted is None:
            sources = sources._replace(preserved=[*sources.preserved, TOO_MUCH])
            return CompactionPlan(sources, [], len(messages), digest_room)
        newest = fitted
        older_room = max(room.goal - tokens.of_messages(newest), min(room.goal // 2, digest_room) + asked)
    else:  # the newest message is the request itself
        older_room = max(room.goal - tokens.of_messages(newest), digest_room)

    if not drop:
        lead = digest.compose(sources, sources.history.summary, body, digest_room)
        shortened = shorten.remove_old_output(older, newest, older_room - tokens.of_messages(lead), sources.searchable)
        size = tokens.of_messages(lead + shortened)
        if size <= older_room and size + tokens.of_messages(newest) <= room.most:
            return CompactionPlan(sources, shortened + newest, 0, digest_room)

    # Recent steps are worth more whole than as placeholders, so they are kept as they are or not at all.
    free = older_room - digest_room - (asked if newest and isinstance(newest[0], Reply) else 0)
    if drop:
        free = min(free, tokens.of_messages(older) // 4)
    while starts and (free := free - tokens.of_messages(body[starts[-1] : last])) >= 0:
        last = starts.pop()
    tail = older[last:] + newest
    return CompactionPlan(sources, tail, len(messages) - len(tail), digest_room)


class LongRequests:
    """Cuts a request that would leave no room to work in: the model gets its head and tail, and a file has it all.

    This turn's cuts are remembered, so that a request is saved once and reads the same after each compaction.
    """

    def __init__(self, spill: Path) -> None:
        self._spill = spill
        self._cuts: dict[str, list[str]] = {}  # the forms that each text has had, the shortest last

    def fit(self, requests: Sequence[UserMessage], room: int) -> list[UserMessage]:
        self._cuts = {request.text: self._cuts.get(request.text, [request.text]) for request in requests}
        if tokens.of_messages(requests) <= room * 3 // 4:
            return list(requests)
        images_left = min(sum(len(request.images) for request in requests), room // 3 // tokens.PER_IMAGE)
        sizes = [tokens.of_text(request.text) + tokens.PER_MESSAGE for request in requests]
        words_fit = sum(sizes) + images_left * tokens.PER_IMAGE <= room * 3 // 4
        cap = max(sizes) if words_fit else tokens.fair_share(sizes, room // 3)
        fitted = []
        for request in requests:
            forms = self._cuts[request.text]
            if tokens.of_text(forms[-1]) > cap * 1.25:
                forms.append(shorten.cut(request.text, cap, self._spill))
            images = request.images[:images_left]
            images_left -= len(images)
            text = forms[-1] if images == request.images else forms[-1] + NO_ROOM
            fitted.append(replace(request, text=text, images=images))
        return fitted

    def apply(
        self, messages: Sequence[Message], requests: Sequence[UserMessage], fitted: Sequence[UserMessage]
    ) -> list[Message]:
        """Put the fitted requests in the place of the whole ones, or of an earlier cut."""
        changed = list(messages)
        for whole, cut in zip(requests, fitted, strict=True):
            for at, message in enumerate(changed if whole != cut else ()):
                if isinstance(message, Reply):
                    continue
                text = message.text.replace(NO_ROOM, "")
                for form in self._cuts[whole.text]:
                    if (isinstance(message, UserMessage) and text.startswith(form)) or digest.STEERING + form in text:
                        images = tuple(i for i in message.images if i not in whole.images) + cut.images
                        changed[at] = replace(message, text=text.replace(form, cut.text, 1), images=images)
                        break
        return changed
