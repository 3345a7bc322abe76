"""The execution boundary: a tool is a typed function, and each call declares its effects."""

import asyncio
import inspect
import re
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from pith.core.messages import Call, Image, Json, Value
from pith.core.model import ToolSpec

running_call: ContextVar[Call] = ContextVar("running_call")  # lets a tool label its events


class ToolError(Exception):
    """Feedback for the model: what was wrong, and what to try next."""


class Interrupted(asyncio.CancelledError):
    """Raised by a cancelled tool that has something to show, such as its output so far."""


class Output(Value):
    """What a tool returns when a string is not enough."""

    text: str
    images: tuple[Image, ...] = ()
    diff: str = ""
    failed: bool = False
    details: Json = {}  # become the result's


class Effects(Value):
    """Consent and scheduling go by these, never by a tool's name."""

    read_only: bool = False  # changes nothing of the user's
    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    command: str | None = None
    network: tuple[str, ...] = ()  # hosts
    alone: bool = False  # read-only, yet order matters: later calls wait for it


class Tool(Value):
    """`run`, `effects` and `preview` all take the call's arguments, by keyword."""

    spec: ToolSpec
    run: Callable[..., Any]
    effects: Callable[..., Effects]
    validate: Callable[[Json], Json] = dict
    preview: Callable[..., str] | None = None  # the change that a call would make, as a diff
    listed: bool | None = None  # in the prompt's tool list? None leaves it to the profile
    owner: str = ""  # the plug-in that added it; empty for the program's own


class Action(Value):
    """A validated call. What is approved is what runs."""

    call: Call
    tool: Tool
    effects: Effects
    allowed: bool = False  # a hook approved it, so the user need not be asked


def describe(function: Callable[..., Any], name: str) -> tuple[ToolSpec, Callable[[Json], Json]]:
    """A function's schema and validator. Its docstring may end in `Args:`, one `name: text` each."""
    summary, _, about = (inspect.getdoc(function) or "").partition("Args:")
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    defaults = {key: p.default for key, p in parameters.items() if p.default is not p.empty}
    fields = [(key, hints.get(key, Any), defaults.get(key, msgspec.NODEFAULT)) for key in parameters]
    shape = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)

    _, definitions = msgspec.json.schema_components([shape])
    whole = definitions.pop("Arguments")
    properties = {key: _plain(schema) for key, schema in whole["properties"].items()}
    for key, text in re.findall(r"(?m)^ {0,4}(\w+): (.+(?:\n {5,}.+)*)", about):
        properties.get(key, {})["description"] = " ".join(text.split())
    schema = {"type": "object", "properties": properties, "required": whole["required"]}

    def validate(arguments: Json) -> Json:
        given = {key: value for key, value in arguments.items() if value is not None or key not in defaults}
        try:
            return msgspec.structs.asdict(msgspec.convert(given, shape))
        except msgspec.ValidationError as error:
            usage = ", ".join(f"{key}?" if key in defaults else key for key in parameters)
            raise ToolError(f"Bad arguments: {error}. Call it again as {name}({usage}).") from None

    nested = {"$defs": definitions} if definitions else {}
    return ToolSpec(name, " ".join(summary.split()), schema | nested), validate


def _plain(schema: Json) -> Json:
    """Drop defaults and `| None`: they cost tokens, and some chat templates choke on `anyOf`."""
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    return choices[0] if len(choices) == 1 else {k: v for k, v in schema.items() if k != "default"}
