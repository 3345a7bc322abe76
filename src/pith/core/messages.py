"""What is said in a session, in no provider's form."""

from __future__ import annotations

import os
from typing import Any, Literal, dataclass_transform

from msgspec import Struct

Json = dict[str, Any]


@dataclass_transform(frozen_default=True)
class Value(Struct, frozen=True, omit_defaults=True):
    """An immutable value that can be written as JSON. Change one with `msgspec.structs.replace`."""


class Image(Value):
    media_type: str
    base64: str


class Usage(Value, omit_defaults=False):
    input: int = 0  # the whole prompt, cached part included
    cached: int = 0
    output: int = 0
    cost: float | None = None  # dollars; None when the price is unknown
    cache_written: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input + other.input,
            self.cached + other.cached,
            self.output + other.output,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.cache_written + other.cache_written,
        )


class Call(Value):
    id: str
    name: str
    arguments: Json = {}
    unparsed: str | None = None  # arguments that were no JSON object; the call cannot run as it is
    cut: bool = False  # the reply ended inside this call, so it never runs
    directory: str = ""  # where its relative paths start, from the workspace's root; empty for the root


class UserMessage(Value, tag="user"):
    text: str
    images: tuple[Image, ...] = ()
    by_user: bool = True  # False for words that pith or a plug-in put in the user's place


class Reply(Value, tag="reply"):
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    stop: Literal["end", "length", "refusal", "interrupted"] = "end"
    usage: Usage = Usage()
    model: str = ""
    native: Json = {}  # by wire format: what that format must be sent back, such as signatures


class Result(Value, tag="result", omit_defaults=False):
    call_id: str
    name: str
    text: str
    # "denied" needed approval and did not get it; "unknown" began, and may or may not have ended.
    status: Literal["ok", "error", "refused", "denied", "skipped", "unknown"] = "ok"
    images: tuple[Image, ...] = ()
    diff: str = ""  # for the user's eyes; the model is not sent it
    details: Json = {}  # facts for hooks and front ends, such as "exit_code"; the model is not sent them


Message = UserMessage | Reply | Result


def new_id() -> str:
    """Nine letters and digits: the one shape of call id that every provider takes."""
    return os.urandom(5).hex()[:9]
