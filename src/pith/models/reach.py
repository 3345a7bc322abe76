"""Makes the model object for a known place: a hosted provider, or a server at an address."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import NamedTuple
from urllib.parse import urlsplit

from pith.core.events import Event, Notice
from pith.core.model import ModelError, ModelInfo
from pith.models import providers
from pith.models.formats.wire import WireModel
from pith.models.http import Endpoint, is_local
from pith.models.probe import Probe
from pith.models.providers import Provider
from pith.models.retry import LONGEST_LOADING
from pith.models.settings import ModelSettings

_FORMATS = {
    "chat": ("chat", "ChatModel"),
    "responses": ("responses", "ResponsesModel"),
    "anthropic": ("anthropic", "AnthropicModel"),
    "ollama": ("ollama", "OllamaModel"),
    "litellm": ("lite", "LiteModel"),
}
_ENDINGS = ("/chat/completions", "/responses", "/messages", "/api/chat")


class Key(NamedTuple):
    value: str = ""
    variable: str = "PITH_API_KEY"  # to name in an error

    def headers(self, api: str | None) -> dict[str, str]:
        if not (value := self.value.strip()):
            return {}
        if not (value.isascii() and value.isprintable()):
            raise ModelError(f"{self.variable} holds characters that no key has. Copy the key again.")
        return {"x-api-key": value} if api == "anthropic" else {"Authorization": f"Bearer {value}"}


def hosted(provider: Provider, name: str, url: str, key: Key, settings: ModelSettings) -> WireModel:
    """Asks nothing of the network, so that pith starts at once."""
    name = name or provider.default
    window = settings.context_window or provider.window
    info = ModelInfo(name, window, server=provider.name, vision=providers.sees_by_name(name))
    return wire(settings.api or provider.api, url, key, info, settings)


def served(server: Probe, name: str, key: Key, settings: ModelSettings) -> WireModel:
    api = settings.api or providers.PROVIDERS.get(server.kind, providers.UNKNOWN).api
    info = server.describe(name, settings.context_window, native=api == "ollama")
    return wire(api, server.origin if api == "ollama" else server.url, key, info, settings)


def wire(api: str, url: str, key: Key, info: ModelInfo, settings: ModelSettings) -> WireModel:
    silence = settings.silence_timeout or (None if info.local else 900)
    module, name = _FORMATS[api]
    model: WireModel = getattr(import_module(f"pith.models.formats.{module}"), name)(
        Endpoint(url, key.headers(api), key.variable, silence), info
    )
    return model


def key_of(provider: Provider, variables: Mapping[str, str]) -> Key:
    variable = providers.key_variable(provider, variables) or provider.keys[0]
    return Key(variables.get(variable, "").strip(), variable)


def wait_for(server: Probe, tell: Callable[[Event], None]) -> None:
    """A server that is loading cannot yet say what its model can do."""
    if server.loading:
        tell(Notice("models", f"The server at {server.origin} is loading its model. Waiting for it."))
    deadline = time.monotonic() + LONGEST_LOADING
    while server.loading and time.monotonic() < deadline:
        time.sleep(0.25)
        server.look()


def complete(url: str) -> str:
    """People leave out the scheme or /v1, or paste the whole endpoint."""
    url = url.strip().rstrip("/")
    for ending in _ENDINGS:
        url = url.removesuffix(ending)
    try:
        if "://" not in url:
            url = f"http://{url}" if is_local(f"http://{url}") else f"https://{url}"
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            known = providers.at_address(url)
            return url if parts.path else known.url if known else f"{url}/v1"
    except ValueError:
        pass
    raise ModelError(f"{url!r} is not a server's address. Give --base-url one like http://localhost:8080/v1.")
