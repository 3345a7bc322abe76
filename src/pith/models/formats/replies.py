"""What every wire format does to finish a reply."""

from __future__ import annotations

import json
from collections.abc import Sequence

from msgspec.structs import replace

from pith.core.messages import Call, Json
from pith.core.model import ModelError
from pith.models.sse import rejoin


def call_from(call_id: str, name: str, arguments: str) -> Call:
    """Arguments that are no JSON object are kept as they came, never turned into `{}`."""
    arguments = rejoin(arguments)
    parsed = as_object(arguments.strip() or "{}")
    return Call(call_id, name, unparsed=arguments) if parsed is None else Call(call_id, name, parsed)


def as_object(text: str) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def with_last_cut(calls: Sequence[Call]) -> list[Call]:
    """For a reply that was stopped short. Some servers close the JSON of a cut call, so it may look whole."""
    return [*calls[:-1], *(replace(call, cut=True) for call in calls[-1:])]


def cut_off() -> ModelError:
    """For a stream that ended before its reply did."""
    return ModelError("The reply was cut off.", "transient")
