"""The model boundary: a request in, events and then one reply out."""

from collections.abc import AsyncGenerator
from typing import Literal, Protocol

from msgspec import Struct

from pith.core.events import Event
from pith.core.messages import Json, Message, Reply, Value


class ToolSpec(Value):
    name: str
    description: str
    parameters: Json  # JSON Schema


class Request(Value):
    system: str
    tools: tuple[ToolSpec, ...]
    messages: tuple[Message, ...]
    think: str | int | None = None  # "off", "low", "medium", "high", or a budget in tokens
    max_output: int | None = None
    sampling: Json = {}  # temperature, top_p and the like
    may_call: bool = True  # False keeps the tools in the prefix, but asks for words
    schema: Json | None = None  # holds the reply's text to this JSON Schema


CallFormat = Literal["hermes", "granite"]


class ModelInfo(Struct):
    """What is known of a model; None where it is not. Mutable, since errors teach us more."""

    name: str
    window: int = 128_000
    local: bool = False
    server: str = ""  # such as "llama.cpp", "ollama" or "openai"
    parameters: int | None = None
    tools: bool | None = None
    vision: bool | None = None
    thinking: bool | None = None
    slots: int | None = None  # requests that the server works on at once
    # How the model writes a call, if its template lists tools but the server does not parse calls.
    call_format: CallFormat | None = None


Stream = AsyncGenerator[Event | Reply, None]


class Model(Protocol):
    info: ModelInfo

    def stream(self, request: Request) -> Stream:
        """Yield events as they come and the reply last, or raise ModelError."""


Fault = Literal["fatal", "transient", "loading", "unreachable", "overflow", "no_tools"]


class ModelError(Exception):
    """No reply could be had. The message names the cause and the cure."""

    def __init__(
        self, message: str, fault: Fault = "fatal", *, wait: float | None = None, window: int | None = None
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.wait = wait  # seconds, when the server said how long
        self.window = window  # the real window, when an overflow revealed it
