"""The settings that choose a model and say how to speak to it."""

from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from pith.core.model import Request
from pith.host.settings import Count, Seconds, Section


class Price(Section):
    input: Annotated[float, Meta(ge=0)]
    """Dollars for a million tokens of prompt."""
    output: Annotated[float, Meta(ge=0)]
    """Dollars for a million tokens of reply."""
    cached: Annotated[float, Meta(ge=0)] | None = None
    """Dollars for a million cached tokens of prompt. Left out, the same as `input`."""


class ModelSettings(Section):
    model: str | None = None
    """A server's name for a model, `provider/model`, or `local:...`. Left out, it is discovered."""
    base_url: str | None = None
    """The server's address."""
    api_key: str | None = None
    """The server's key. Better given as `PITH_API_KEY`, or as the provider's own variable."""
    api: Literal["chat", "responses", "anthropic", "ollama", "litellm"] | None = None
    """The wire format."""
    context_window: Annotated[int, Meta(ge=1024)] | None = None
    """Tokens that the model can hold. If unknown: 32,768 on a local address, else 128,000."""
    think: Literal["off", "low", "medium", "high"] | Count | None = None
    """Reasoning effort, or a budget in tokens. Left out, the model decides, but a guided local one does not think."""
    max_output: Count | None = None
    """Tokens that one reply may take. Left out, the server decides."""
    sampling: dict[str, Any] = {}
    """Sent with each request, such as `temperature = 0.2`."""
    fallback: list[str] = []
    """Models that take over, in order, when one stays down."""
    retries: Annotated[int, Meta(ge=0)] = 6
    """How often a request is sent again after a temporary error."""
    silence_timeout: Seconds | None = None
    """Seconds of silence after which a request counts as cut. Left out: never on a local address, else 900."""
    prices: dict[str, Price] = {}
    """Prices by model name, such as `prices.my-model = { input = 0.5, output = 2 }`. They beat the built-in list."""
    discovery_ports: tuple[Annotated[int, Meta(ge=1, le=65535)], ...] = (9931, 8080, 11434, 1234, 8000)
    """Where on this machine a server is looked for: the usual ports of llama.cpp, Ollama, LM Studio and vLLM."""
    local_idle: Seconds = 900
    """Seconds without a request after which the server that pith runs itself is stopped."""

    def applied_to(self, request: Request) -> Request:
        return replace(request, think=self.think, max_output=self.max_output, sampling=self.sampling)
