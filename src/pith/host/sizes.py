"""Token counts for what no server reports, such as a stream that was cut."""

from __future__ import annotations

import json

from pith.core.messages import Reply, Usage
from pith.core.model import ModelInfo, Request


def tokens(text: str) -> int:
    """Bytes, not characters: a Chinese character is most of a token."""
    return -(-len(text.encode(errors="replace")) // 4)


def usage_of_cut(info: ModelInfo, request: Request, output: int, like: Usage | None = None) -> Usage:
    """`like` is what a similar request came to, which also gives a price."""
    if like and like.input:
        share = (like.input + output) / (like.input + like.output)
        return Usage(like.input, 0, output, None if like.cost is None else like.cost * share)
    parts = [request.system, *(tool.description + json.dumps(tool.parameters) for tool in request.tools)]
    for message in request.messages:
        parts.append(message.text)
        if isinstance(message, Reply):
            parts += [json.dumps(call.arguments) for call in message.calls]
    return Usage(sum(map(tokens, parts)), 0, output, 0.0 if info.local else None)
