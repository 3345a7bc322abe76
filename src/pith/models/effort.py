"""`--think`, as each Chat Completions server wants it. A server with no cap in tokens gets the nearest level."""

import re
from collections.abc import Collection

from pith.core.messages import Json

# `--think` takes off, low, medium and high. The others stand in where a model refuses one of those.
_TOKENS = {"off": 0, "minimal": 512, "low": 1024, "medium": 4096, "high": 16_384, "xhigh": 32_768, "max": 32_768}
_LEVELS = list(_TOKENS)


def level(think: str | int) -> str:
    """The usual name for it on the wire."""
    if isinstance(think, str):
        return "none" if think == "off" else think
    return "low" if think <= 2048 else "medium" if think <= 8192 else "high"


def tokens(think: str | int) -> int:
    return think if isinstance(think, int) else _TOKENS[think]


def levels_in(text: str) -> list[str]:
    """The levels that an error names."""
    return [name for name in _LEVELS if re.search(rf"(?<![\w-]){level(name)}(?![\w-])", text)]


def nearest(think: str | int, offered: Collection[str], refused: Collection[object]) -> str | None:
    """The closest level that is not refused, and of two the higher. Those that the server offered come first."""
    at = _LEVELS.index(think if think in _LEVELS else level(think))
    left = [name for name in reversed(_LEVELS) if name not in refused]
    return min(left, key=lambda name: (name not in offered, abs(_LEVELS.index(name) - at)), default=None)


def by_level(think: str | int) -> Json:
    return {"reasoning_effort": level(think)}


def generic(think: str | int) -> Json:
    """A level would switch thinking on in some models, so a mere cap is not sent to an unknown server."""
    return by_level(think) if isinstance(think, str) else {}


def llama_cpp(think: str | int) -> Json:
    if think == "off":
        return _template(think)
    return _template(think) | {"thinking_budget_tokens": tokens(think)}


def vllm(think: str | int) -> Json:
    if think == "off":
        return _template(think)
    return _template(think) | {"thinking_token_budget": tokens(think)}


def deepseek(think: str | int) -> Json:
    return kimi(think) if think == "off" else kimi(think) | by_level(think)


def kimi(think: str | int) -> Json:
    return {"thinking": {"type": "disabled" if think == "off" else "enabled"}}


def gemini(think: str | int) -> Json:
    if isinstance(think, int):
        return {"extra_body": {"google": {"thinking_config": {"thinking_budget": think}}}}
    return by_level(think)


def mistral(think: str | int) -> Json:
    return {"reasoning_effort": "none" if think == "off" else "high"}


def openrouter(think: str | int) -> Json:
    return {"reasoning": {"max_tokens": think} if isinstance(think, int) else {"effort": level(think)}}


def _template(think: str | int) -> Json:
    """A cap leaves the template alone: a changed argument can redraw the prompt, and lose its cache."""
    if isinstance(think, int):
        return {}
    if think == "off":
        return {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
    return {"chat_template_kwargs": {"enable_thinking": True, "thinking": True, "reasoning_effort": think}}
