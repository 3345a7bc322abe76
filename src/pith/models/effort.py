"""`--think`, as each Chat Completions server wants it. A server with no cap in tokens gets the nearest level."""

from pith.core.messages import Json

_TOKENS = {"low": 1024, "medium": 4096, "high": 16_384}


def level(think: str | int) -> str:
    """One of "none", "low", "medium" and "high"."""
    if isinstance(think, str):
        return "none" if think == "off" else think
    return "low" if think <= 2048 else "medium" if think <= 8192 else "high"


def tokens(think: str | int) -> int:
    return think if isinstance(think, int) else _TOKENS[think]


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
