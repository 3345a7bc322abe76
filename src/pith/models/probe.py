"""Asks one server what it is and what it serves, and then what one of its models can do."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from pith.core.events import Notice
from pith.core.messages import Json
from pith.core.model import ModelInfo
from pith.host.model_sizes import LARGEST_SMALL_MODEL
from pith.models import Emit
from pith.models.http import fetch, is_local
from pith.models.providers import guess_vision, is_hosted_model

LOCAL_WINDOW, REMOTE_WINDOW = 32_768, 128_000
LEAST_USEFUL_WINDOW = 16_384
OLLAMA_OWN_WINDOW = 4096
LONGEST_LOADING = 1800  # seconds
_UNEXPECTED_SHAPE = (AttributeError, LookupError, TypeError, ValueError)  # anything at all may be listening on a port
_NOT_FOR_CHAT = re.compile(r"embed|rerank|\bbge\b|minilm|whisper|bert\b", re.IGNORECASE)


class Listed(Struct):
    name: str
    loaded: bool = True
    details: Json = {}  # as the server gave them

    @property
    def is_remote(self) -> bool:
        """Whether Ollama only passes it on to its cloud. Such a model works without being listed."""
        return bool(self.details.get("remote_host")) or self.name.lower().endswith((":cloud", "-cloud"))


class Probe:
    """It never raises for a server's fault: what cannot be learned stays unknown."""

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float = 5) -> None:
        self.url, self.origin = url, url.removesuffix("/v1")
        self.headers, self.timeout = headers, timeout
        self.kind = ""  # a name in the providers' table
        self.models: list[Listed] = []
        self.answered = self.loading = self.needs_key = False

    def identify(self) -> Probe:
        self.answered = self.loading = self.needs_key = False
        with suppress(*_UNEXPECTED_SHAPE):
            self._identify()
        return self

    def wait_until_loaded(self, emit: Emit) -> None:
        """A server that is loading cannot yet say what its model can do."""
        if self.loading:
            emit(Notice("models", f"The server at {self.origin} is loading its model. Waiting for it."))
        deadline = time.monotonic() + LONGEST_LOADING
        while self.loading and time.monotonic() < deadline:
            time.sleep(0.25)
            self.identify()

    def find(self, name: str) -> Listed | None:
        return next((model for model in self.models if model.name in (name, f"{name}:latest")), None)

    def choices(self) -> list[Listed]:
        """The chat models that run on this server, with those in memory first."""
        usable = [m for m in self.models if not _NOT_FOR_CHAT.search(m.name) and not m.is_remote]
        return sorted(usable, key=lambda model: not model.loaded)

    def describe(self, name: str, window: int | None = None, *, native: bool = True) -> ModelInfo:
        """`window` is the user's setting. `native` says that Ollama will be told the window, and not only asked."""
        only = self.models[0] if self.kind == "llama.cpp" and len(self.models) == 1 else None  # it answers to any name
        model = self.find(name) or only or Listed(name)
        local = is_local(self.url) and not model.is_remote if self.kind else runs_locally(self.url, name)
        info = ModelInfo(name, LOCAL_WINDOW if local else REMOTE_WINDOW, local, self.kind, vision=guess_vision(name))
        with suppress(*_UNEXPECTED_SHAPE):
            if self.kind == "llama.cpp":
                self._llama_cpp(model, info)
            elif self.kind == "ollama":
                self._ollama(model, info, window, native)
            elif self.kind == "lmstudio":
                _lm_studio(model, info)
            else:
                info.window = int(
                    model.details.get("max_model_len") or model.details.get("context_length") or info.window
                )
        if (size := parameters_in(name)) and (self.kind or size >= LARGEST_SMALL_MODEL):
            info.parameters = info.parameters or size
        if window and not (self.kind == "ollama" and native):
            info.window = window
        return info

    def loaded_window(self, name: str) -> int | None:
        """Asks LM Studio again. None if the model is not in memory."""
        with suppress(*_UNEXPECTED_SHAPE):
            for row in _rows(self._fetch(f"{self.origin}/api/v1/models"), "models", "key"):
                for instance in row.get("loaded_instances") or []:
                    if name in (row["key"], instance.get("id")):
                        return int(instance["config"]["context_length"])
        return None

    def _identify(self) -> None:
        listing = self._fetch(f"{self.url}/models")
        if not self.answered or self.loading or self.needs_key:
            return
        self.models = [Listed(entry["id"], details=entry) for entry in _rows(listing, "data", "id")]
        owners = {model.details.get("owned_by") for model in self.models}
        if "llamacpp" in owners:
            self.kind = "llama.cpp"
            for model in self.models:  # as a router, it lists what it could load
                model.loaded = (model.details.get("status") or {}).get("value", "loaded") == "loaded"
        elif "vllm" in owners:
            self.kind = "vllm"
        elif self._is_ollama():
            self.kind = "ollama"
            running = {m["name"]: m for m in _rows(self._fetch(f"{self.origin}/api/ps"), "models", "name")}
            tags = _rows(self._fetch(f"{self.origin}/api/tags"), "models", "name")
            self.models = [Listed(m["name"], m["name"] in running, m | running.get(m["name"], {})) for m in tags]
        elif rows := _rows(self._fetch(f"{self.origin}/api/v1/models"), "models", "key"):
            self.kind = "lmstudio"
            self.models = [
                Listed(m["key"], bool(m.get("loaded_instances")), m) for m in rows if m.get("type") != "embedding"
            ]

    def _is_ollama(self) -> bool:
        """Many programs have an /api/version, so Ollama's list of models must be there too."""
        if "version" not in self._fetch(f"{self.origin}/api/version"):
            return False
        return "models" in self._fetch(f"{self.origin}/api/tags")

    def _llama_cpp(self, model: Listed, info: ModelInfo) -> None:
        meta = model.details.get("meta") or {}
        info.parameters, info.window = int(meta.get("n_params") or 0) or None, int(meta.get("n_ctx") or info.window)
        which = f"?model={quote(model.name)}&autoload=false" if "status" in model.details else ""
        props = self._fetch(f"{self.origin}/props{which}")
        info.window = int(props.get("default_generation_settings", {}).get("n_ctx") or info.window)
        info.slots = int(props.get("total_slots") or 0) or None
        capabilities, template = props.get("chat_template_caps", {}), props.get("chat_template") or ""
        info.tools = capabilities.get("supports_tool_calls")
        if info.tools is False and capabilities.get("supports_tools"):
            info.call_format = "granite" if "<|tool_call|>" in template else "hermes"
        info.vision = props.get("modalities", {}).get("vision")
        if template:
            info.thinking = bool(re.search(r"think|reasoning|thought", template, re.IGNORECASE))

    def _ollama(self, model: Listed, info: ModelInfo, requested: int | None, native: bool) -> None:
        info.window, info.slots = requested or info.window, 1
        shown = self._fetch(f"{self.origin}/api/show", body={"model": model.name})
        if able := shown.get("capabilities"):
            info.tools, info.vision, info.thinking = ("tools" in able), ("vision" in able), ("thinking" in able)
        facts = shown.get("model_info") or {}
        info.parameters = int(facts.get("general.parameter_count") or 0) or None
        trained = int(facts.get(f"{facts.get('general.architecture')}.context_length") or 0)
        own = re.search(r"(?m)^num_ctx\s+(\d+)", shown.get("parameters") or "")
        present = int(model.details.get("context_length") or (own[1] if own else 0))
        if shown.get("remote_host") or model.is_remote:
            info.local, info.slots, info.window = False, None, requested or trained or REMOTE_WINDOW
        elif not native:
            info.window = present or OLLAMA_OWN_WINDOW
        else:
            wanted = requested or (present if present >= LEAST_USEFUL_WINDOW else LOCAL_WINDOW)
            info.window = min(wanted, trained or wanted)

    def _fetch(self, url: str, body: Json | None = None) -> Json:
        status, found = fetch(url, self.headers, self.timeout, body)
        self.answered |= bool(status)
        self.needs_key |= status in (401, 403)
        self.loading |= status == 503 and "Loading model" in str(found)
        return found if status == 200 and isinstance(found, dict) else {}


def runs_locally(url: str, name: str) -> bool:
    """For a server of unknown kind: on a local address, a hosted model's name means a gateway to it."""
    return is_local(url) and not (is_hosted_model(name) and not parameters_in(name))


def summary(info: ModelInfo, origin: str = "") -> str:
    """Such as `qwen3.5:9b on ollama at http://127.0.0.1:11434 (9.7B, window 32,768, tools, vision)`."""
    facts = []
    if count := info.parameters:
        facts.append(f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.0f}M")
    if info.local:  # a hosted model's window is learned later
        facts.append(f"window {info.window:,}")
    if info.tools is False:
        facts.append("tool calls as text" if info.call_format else "no native tools")
    facts += [name for name in ("tools", "vision", "thinking") if getattr(info, name) and info.local]
    place = (f" on {info.server}" if info.server else "") + (f" at {origin}" if origin else "")
    return f"{info.name}{place} ({', '.join(facts)})" if facts else f"{info.name}{place}"


def parameters_in(name: str) -> int | None:
    """A model's size, from a name such as `Qwen3.6-35B-A3B` or `mixtral:8x7b`."""
    size = re.search(r"(?<![a-z0-9.])(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?![a-z])", name, re.IGNORECASE)
    return int(int(size[1] or 1) * float(size[2]) * (1e9 if size[3] in "bB" else 1e6)) if size else None


def _lm_studio(model: Listed, info: ModelInfo) -> None:
    able = model.details.get("capabilities") or {}
    info.parameters = parameters_in(model.details.get("params_string") or "")
    info.tools, info.vision = able.get("trained_for_tool_use"), able.get("vision")
    info.thinking = True if able.get("reasoning") else None
    if instances := model.details.get("loaded_instances"):
        info.window = int(instances[0]["config"]["context_length"])
        info.slots = instances[0]["config"].get("parallel")
    else:
        info.window = min(info.window, int(model.details.get("max_context_length") or info.window))


def _rows(listing: Json, field: str, key: str) -> list[Json]:
    rows: Any = listing.get(field)
    if not isinstance(rows, list):
        return []
    return [row for row in rows if isinstance(row, dict) and isinstance(row.get(key), str)]
