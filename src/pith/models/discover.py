"""Finds what could answer when nothing is configured, and remembers which of them the user chose."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from pith.core.messages import Value
from pith.core.model import ModelError
from pith.host import credentials
from pith.host.files import stored
from pith.host.folders import Folders
from pith.models import providers
from pith.models.http import normalize_url
from pith.models.local import library
from pith.models.probe import Probe
from pith.models.providers import Provider

DEADLINE = 0.3


class Scan(NamedTuple):
    servers: list[Probe]
    slow: list[str]  # addresses that took the connection, and did not answer in time


class Candidate(NamedTuple):
    name: str  # as --model takes it
    about: str
    hosted: bool = False
    server: Probe | None = None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.about})"


class _Choices(Value):
    models: dict[str, str] = {}  # by `base_url`, which is "" when there is none


def addresses(ports: Sequence[int], variables: Mapping[str, str]) -> list[str]:
    found = [f"http://127.0.0.1:{port}/v1" for port in ports]
    if host := variables.get("OLLAMA_HOST", "").strip():
        with suppress(ValueError):
            parts = urlsplit(host if "://" in host else f"http://{host}")
            name = "127.0.0.1" if parts.hostname in (None, "0.0.0.0", "::", "localhost") else parts.hostname
            port = parts.port or ({"http": 80, "https": 443}.get(parts.scheme) if "://" in host else 11434)
            found.insert(0, f"{parts.scheme}://{f'[{name}]' if ':' in name else name}:{port}/v1")
    return list(dict.fromkeys(found))


def address_of(provider: Provider, variables: Mapping[str, str]) -> str:
    """A hosted provider's address, which a variable such as ANTHROPIC_BASE_URL may have moved. Empty if unknown."""
    is_builtin = provider is providers.PROVIDERS.get(provider.name)
    moved = variables.get(providers.url_variable(provider.key_variables[0]), "").strip() if is_builtin else ""
    if not moved and (variable := getattr(provider, "address_variable", "")):
        return on_host(provider, host) if (host := variables.get(variable, "").strip()) else ""
    url = normalize_url(moved) if moved else provider.url.rstrip("/")
    # Anthropic's SDK adds this, so people leave it out.
    return f"{url}/v1" if provider.api == "anthropic" and not url.endswith("/v1") else url


def required_address(provider: Provider, variables: Mapping[str, str]) -> str:
    if not (url := address_of(provider, variables)):
        variable = providers.PROVIDERS[provider.name].address_variable
        raise ModelError(f"There is no address for {provider.name}. Set {variable} to that of your resource.")
    return url


def on_host(provider: Provider, address: str) -> str:
    """The provider's own path on a customer's host, whatever path was pasted with it."""
    return urljoin(normalize_url(address), urlsplit(provider.url).path)


def scan(urls: Sequence[str], seconds: float = DEADLINE) -> Scan:
    """Ask every address at once. No key is sent, since anything may be listening."""
    import_module("httpcore2")  # httpx2 would import it after the clock has started
    probes = [Probe(url, {}) for url in urls]
    threads = [threading.Thread(target=_identify, args=(probe,), daemon=True) for probe in probes]
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.start()
    found = Scan([], [])
    for probe, thread in zip(probes, threads, strict=True):
        thread.join(max(0, deadline - time.monotonic()))
        if thread.is_alive():
            found.slow.append(probe.origin)
        elif probe.kind or probe.loading:
            found.servers.append(probe)
    return found


def candidates(
    servers: Sequence[Probe], known: Sequence[Provider], variables: Mapping[str, str], folders: Folders
) -> list[Candidate]:
    """Best first: what is in memory, what else is on this machine, and then the providers that have a key."""
    served, found = [(server, model) for server in servers for model in server.choices()], []
    for server, model in sorted(served, key=lambda pair: not pair[1].loaded):
        about = f"at {server.origin}, loaded" if model.loaded else f"at {server.origin}"
        found.append(Candidate(f"{server.kind}/{model.name}", about, server=server))
    pulled = library.pulled(folders)
    found += [Candidate(model.name, "run by pith") for model in pulled if not library.is_smoke_test(model.name)]
    for provider in known:
        if source := key_source(provider, variables, folders):
            found.append(Candidate(f"{provider.name}/{provider.default_model}", f"hosted, with {source}", hosted=True))
    smoke_tests = [model for model in pulled if library.is_smoke_test(model.name)]
    return found + [Candidate(model.name, "run by pith, only to check the installation") for model in smoke_tests]


def key_source(provider: Provider, variables: Mapping[str, str], folders: Folders) -> str | None:
    saved = credentials.read(folders).keys if provider.key_variables else {}
    if not (variable := providers.key_variable(provider, variables)) and saved:
        return "a saved key" if address_of(provider, variables) in saved else None
    return variable


def remembered(folders: Folders, address: str) -> str | None:
    return _choices(folders).get(address)


def remember(folders: Folders, address: str, name: str) -> None:
    choices = _choices(folders)
    with suppress(OSError):  # the question then comes again, which is no reason to stop
        stored.write(_choice_file(folders), _Choices(choices | {address: name}))


def _choices(folders: Folders) -> dict[str, str]:
    return (stored.read(_choice_file(folders), _Choices, ModelError) or _Choices()).models


def _identify(probe: Probe) -> None:
    with suppress(ModelError):  # such as a bad proxy for OLLAMA_HOST
        probe.identify()


def _choice_file(folders: Folders) -> Path:
    return folders.state / "chosen-models.json"
