"""The one text filter. It sees all that enters the prompt, the journal, an event or a spill file."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")
# Fields that are not prose: a changed id, picture or signature would be useless.
VERBATIM = {"id", "call_id", "session", "status", "images", "native"}
LONGEST_HELD = 16_384


def last_word(text: str) -> int:
    return 0 if not text or text[-1].isspace() else len(text.rsplit(None, 1)[-1])


class Filter:
    def __init__(self) -> None:
        self.rules: list[tuple[Callable[[str], str], Callable[[str], int]]] = []

    def add(self, rule: Callable[[str], str], hold: Callable[[str], int] = last_word) -> None:
        """`rule` may see the same text twice, and must then leave it alone.

        `hold` says how many characters at the end of a stream may be the start of a match.
        """
        self.rules.append((rule, hold))

    def __call__(self, value: T) -> T:
        """Filter a string, or each string inside a value."""
        return cast(T, self._clean(value))

    def split(self, text: str) -> tuple[str, str]:
        """For a stream: the filtered part that is safe to pass on, and the rest, to keep for later."""
        held = max((hold(text[-LONGEST_HELD:]) for _, hold in self.rules), default=0)
        return self(text[: len(text) - held]), text[len(text) - held :]

    def _clean(self, value: Any) -> Any:
        if isinstance(value, str):
            if not value.isascii():  # undecodable bytes in a file's name or text are not valid JSON
                value = value.encode(errors="replace").decode()
            for rule, _ in self.rules:
                value = rule(value)
            return value
        if isinstance(value, msgspec.Struct):
            fields = (name for name in value.__struct_fields__ if name not in VERBATIM)
            return msgspec.structs.replace(value, **{n: self._clean(getattr(value, n)) for n in fields})
        if isinstance(value, dict):
            return {self._clean(key): self._clean(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(self._clean, value))
        return value
