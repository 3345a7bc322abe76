"""A request so large that it would leave no room to work in. The model gets its head and tail, and a file has all."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from pith import Message, Reply, UserMessage
from pith.host import tokens
from pith.plugins.compaction import stubs
from pith.plugins.compaction.opening import STEERING

NO_ROOM = "\n[There was no room for all the images.]"


class Pastes:
    """Remembers this turn's cuts, so that a paste is saved once and reads the same after each compaction."""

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
                forms.append(stubs.cut(request.text, cap, self._spill))
            images = request.images[:images_left]
            images_left -= len(images)
            fitted.append(replace(request, text=forms[-1] + NO_ROOM * (images != request.images), images=images))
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
                    if (isinstance(message, UserMessage) and text.startswith(form)) or STEERING + form in text:
                        images = tuple(i for i in message.images if i not in whole.images) + cut.images
                        changed[at] = replace(message, text=text.replace(form, cut.text, 1), images=images)
                        break
        return changed
