"""What a server offers, and the names that pith gives those tools and prompts."""

import hashlib
import re

from pith import ToolSpec, Value

MAX_NAME = 64  # the strictest provider's limit


class Prompt(Value):
    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]


class Catalogue(Value):
    instructions: str = ""
    tools: tuple[ToolSpec, ...] = ()  # under the server's own names
    prompts: tuple[Prompt, ...] = ()
    has_resources: bool = False


def prefix(server: str) -> str:
    return f"mcp__{_safe(server)[:32]}__"


def full_name(server: str, name: str) -> str:
    """A name that every provider takes."""
    whole = prefix(server) + _safe(name)
    return whole if len(whole) <= MAX_NAME else with_digest(whole, name)


def with_digest(whole: str, name: str) -> str:
    return f"{whole[: MAX_NAME - 7]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
