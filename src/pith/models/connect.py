"""Settings in, a model out: reads a model's name, and discovers whatever is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from msgspec import structs

from pith.core.events import Notice, Question
from pith.core.model import Model, ModelError, ModelInfo
from pith.host import credentials
from pith.host.folders import Folders
from pith.models import Ask, Emit, discover, formats, providers
from pith.models.choice import Choice
from pith.models.discover import Candidate
from pith.models.http import Key, is_loopback, normalize_url
from pith.models.lm_studio import LoadedOnUse
from pith.models.probe import LOCAL_WINDOW, REMOTE_WINDOW, Probe, parameters_in, runs_locally, summary
from pith.models.providers import PROVIDERS, Provider
from pith.models.settings import ModelSettings

SEARCH_SECONDS = 3  # for the usual ports, when a model was asked for by name


def connect(settings: ModelSettings, variables: Mapping[str, str], folders: Folders, emit: Emit | None = None) -> Model:
    """For a caller with no plug-ins and nobody to ask."""
    return Connector(settings, variables, folders, emit or (lambda _: None)).connect()


@dataclass
class Connector:
    settings: ModelSettings
    variables: Mapping[str, str]
    folders: Folders
    emit: Emit = lambda _: None
    ask: Ask | None = None
    known: Sequence[Provider] = providers.BUILTIN
    may_download: bool = False  # without asking
    _is_first_model: bool = False
    _has_override: bool = False

    def connect(self, override: str | None = None) -> Model:
        """`override` is a model that was chosen apart from `base_url`, so its provider's prefix may lead elsewhere."""
        self._is_first_model = override in (None, self.settings.model)
        for spare in self.settings.fallback if self._is_first_model else ():
            try:
                return self._open(override)
            except ModelError as error:
                if error.fault != "unreachable":
                    raise
                self.emit(Notice("fallback", f"{error} Switching to {spare}.", "warning"))
                override = spare
        return self._open(override)

    def candidates(self) -> list[Candidate]:
        """All that could be used now."""
        if self.address and not providers.at_address(url := normalize_url(self.address)):
            return _listed_by(self._probe(url)[0]) + self._available([])
        return self._available(discover.scan(discover.addresses(self.settings.discovery_ports, self.variables)).servers)

    def remember(self, name: str) -> None:
        discover.remember(self.folders, self.address, name)

    @property
    def address(self) -> str:
        given = self.settings.base_url or self.variables.get("OPENAI_BASE_URL", "").strip()
        return given or credentials.read(self.folders).server

    def _open(self, override: str | None) -> Model:
        model = self._find(override)
        # How it was reached, which its `info` does not say, for the session to record.
        vars(model)["place"] = Choice("", self.address and normalize_url(self.address), self.settings.api or "")
        return model

    def _find(self, override: str | None) -> Model:
        name, self._has_override = (override or self.settings.model or "").strip(), bool(override)
        if name.startswith("local:") or (name == "local" and not self.address):
            return self._managed(name)
        if name.startswith("litellm/") or self.settings.api == "litellm":
            return self._through_litellm(name.removeprefix("litellm/"))
        if self.address:
            return self._at_address(name, may_leave=bool(override) or not self.settings.base_url)
        return self._by_name(name) if name else self._discovered()

    def _available(self, servers: Sequence[Probe]) -> list[Candidate]:
        return discover.candidates(servers, self.known, self.variables, self.folders)

    def _at_address(self, name: str, may_leave: bool) -> Model:
        url = normalize_url(self.address)
        named, rest = providers.split_name(name, self.known)
        if named is PROVIDERS["azure"] and (urlsplit(url).hostname or "").endswith(".azure.com"):
            url = discover.on_host(named, url)
            key = self._or_saved(self._address_key() or self._key_of(named), url)
            return self._announced(hosted(named, rest, url, key, self.settings))
        if owner := providers.at_address(url):
            if may_leave and named and named is not owner and owner.name != "openrouter":
                return self._elsewhere(name)
            key = self._address_key() or self._or_saved(self._key_of(owner), url)
            return self._announced(hosted(owner, rest if named is owner else name, url, key, self.settings))
        server, key = self._probe(url)
        if not server.find(name):
            if named and (named.name == server.kind or (named.name == "openai" and not self.settings.base_url)):
                name = rest
            elif may_leave and _belongs_elsewhere(named, rest, server):
                return self._elsewhere(name)
        given = bool(name)
        if not name and (found := _listed_by(server)):
            if server.kind or self.ask or len(found) == 1:
                name = self._choose(found).name
            elif earlier := self._chosen_before(found):  # else the first request says what there is
                name = earlier.name
        if server.kind and not name:
            raise ModelError(f"The {server.kind} server at {server.origin} has no chat model. Download or load one.")
        return self._served(server, name, key, announce=bool(server.kind or (name and not given)))

    def _probe(self, url: str) -> tuple[Probe, Key]:
        key = self._address_key() or self._or_saved(Key(), url)
        server = Probe(url, key.headers(self.settings.api)).identify()
        server.wait_until_loaded(self.emit)
        # A provider's key goes to no other server, except a gateway on this machine that speaks its format.
        if not key.value and is_loopback(url) and (server.needs_key or not server.kind):
            key = self._key_of(PROVIDERS["anthropic" if self.settings.api == "anthropic" else "openai"])
            if key.value and server.needs_key:
                server = Probe(url, key.headers(self.settings.api)).identify()
        return server, key

    def _address_key(self) -> Key | None:
        if self.settings.api_key:
            return Key(self.settings.api_key)
        paired = self.address.strip() == self.variables.get("OPENAI_BASE_URL", "").strip()
        key = self._key_of(PROVIDERS["openai"])
        return key if paired and key.value else None

    def _elsewhere(self, name: str) -> Model:
        """The key and the format that were set belong to the address that was set."""
        settings = structs.replace(self.settings, base_url=None, api=None, api_key=None)
        return replace(self, settings=settings, _is_first_model=False, _has_override=False)._by_name(name)

    def _by_name(self, name: str) -> Model:
        named, rest = providers.split_name(name, self.known)
        owner = named if named and named.url else providers.exclusive_provider(name)
        if named and named.url and (not rest or providers.exclusive_provider(rest)):
            return self._hosted(named, rest)
        # Local servers have names like `openai/gpt-oss-20b` too, and one that has the very name wins.
        servers = self._servers(discover.DEADLINE if owner else SEARCH_SECONDS)
        if server := next((server for server in servers if server.find(name)), None):
            return self._served(server, name)
        if owner:
            return self._hosted(owner, rest)
        if named and (own := [server for server in servers if server.kind == named.name]):
            servers, name = own, rest
            if server := next((server for server in own if server.find(name)), None):
                return self._served(server, name)
            if not name and (found := [c for c in self._available(own) if c.server]):
                return self._use(self._choose(found))
        elif named:
            raise ModelError(f"No {named.name} server was found. Start it, or name it with --base-url.", "unreachable")
        have = [model.name for server in servers for model in server.choices()]
        there = f"This machine's servers have: {', '.join(have[:12])}." if have else "No server here has any model."
        missing = f"There is no model {name!r} on this machine"
        advice = "For a hosted model, put its provider first, as in deepseek/NAME; for another server, give --base-url."
        if "/" in name and not named:
            missing += f", and no provider {name.partition('/')[0]!r}"
            advice = (
                f"The providers are: {', '.join(dict.fromkeys(one.name for one in self.known))}. For another, give its "
                f"address in --base-url and its key in PITH_API_KEY, or go through LiteLLM with --model litellm/{name}."
            )
        raise ModelError(f"{missing}. {there} {advice}", "unreachable")

    def _hosted(self, provider: Provider, name: str) -> Model:
        key, settings = self._key_of(provider), self.settings
        first = settings.model or ""
        for_first = provider is (providers.split_name(first, self.known)[0] or providers.exclusive_provider(first))
        if not for_first:
            settings = structs.replace(
                settings, api=settings.api if self._is_first_model and not first else None, api_key=None
            )
        given = settings.api_key or ""
        is_foreign = any(p.key_prefix and given.startswith(p.key_prefix) for p in providers.HOSTED if p is not provider)
        if (
            given and not is_foreign and not (key.value and self._has_override)
        ):  # it may have been set for another model
            key = Key(given)
        url = discover.required_address(provider, self.variables)
        key = self._or_saved(key, url)
        if provider.key_variables and not key.value and url == discover.address_of(provider, {}):
            raise ModelError(f"There is no key for {provider.name}. Set {key.variable}, or run `pith login`.")
        return self._announced(hosted(provider, name, url, key, settings))

    def _through_litellm(self, name: str) -> Model:
        ours = self.settings.api == "litellm" or self.settings.model == f"litellm/{name}"
        url = normalize_url(self.settings.base_url) if ours and self.settings.base_url else ""
        key = Key(self.settings.api_key or "") if ours else Key()
        local = bool(url) and runs_locally(url, name)
        window = self.settings.context_window or (LOCAL_WINDOW if local else REMOTE_WINDOW)
        info = ModelInfo(name, window, local, "litellm", vision=providers.guess_vision(name))
        return formats.create("litellm", url, key, info, self.settings)

    def _discovered(self) -> Model:
        earlier = discover.remembered(self.folders, "")
        found = self._available(self._servers(discover.DEADLINE))
        if not earlier or any(candidate.name == earlier for candidate in found):
            return self._use(self._choose(found)) if found else self._first_run()
        named, rest = providers.split_name(earlier, self.known)
        if named and discover.key_source(named, self.variables, self.folders):  # its default model has changed since
            return self._hosted(named, rest)
        gone = f"{earlier}, which you chose, is not available."
        if not (named and named.url):  # neither a hosted model nor a download may stand in for it unasked
            found = [candidate for candidate in found if self.ask or not candidate.hosted]
            if not found and not self.ask:
                raise ModelError(f"{gone} Start its server, or name another with --model.", "unreachable")
        self.emit(Notice("models", gone, "warning"))
        return self._use(self._choose(found, confirm=found[0].hosted)) if found else self._first_run()

    def _first_run(self) -> Model:
        from pith.models.login import Login

        if self.ask and Login(self.folders, self.variables, self.known, self.emit, self.ask).offer(download=True):
            return self._find(None)
        return self._managed("local")

    def _chosen_before(self, found: Sequence[Candidate]) -> Candidate | None:
        name = discover.remembered(self.folders, self.address)
        return next((candidate for candidate in found if candidate.name == name), None)

    def _choose(self, found: Sequence[Candidate], confirm: bool = False) -> Candidate:
        if earlier := self._chosen_before(found):
            return earlier
        if not self.ask or (len(found) == 1 and not confirm):
            return found[0]
        labels = tuple(candidate.label for candidate in found)
        answer = self.ask(Question("Which model? The choice is remembered, and /model changes it.", labels))
        if answer is None and not confirm:  # nobody is there after all
            return found[0]
        words = (answer.option or answer.text.strip()) if answer else ""
        meant = [c for c in found if words == c.label] or [c for c in found if words and words in c.name]
        if len(meant) != 1:
            raise ModelError("No model was chosen. Choose one, or name it with --model.")
        self.remember(meant[0].name)
        return meant[0]

    def _use(self, candidate: Candidate) -> Model:
        named, rest = providers.split_name(candidate.name, self.known)
        if candidate.server:
            return self._served(candidate.server, rest)
        return self._hosted(named, rest) if named else self._managed(candidate.name)

    def _servers(self, seconds: float) -> list[Probe]:
        scan = discover.scan(discover.addresses(self.settings.discovery_ports, self.variables), seconds)
        for origin in scan.slow:
            self.emit(Notice("models", f"{origin} did not answer in time. If it serves models, give it as --base-url."))
        for server in scan.servers:
            server.wait_until_loaded(self.emit)
        return scan.servers

    def _served(self, server: Probe, name: str, key: Key | None = None, announce: bool = True) -> Model:
        api = self.settings.api or PROVIDERS.get(server.kind, providers.UNKNOWN).api
        info = server.describe(name, self.settings.context_window, native=api == "ollama")
        wire = formats.create(api, server.origin if api == "ollama" else server.url, key or Key(), info, self.settings)
        asks_again = server.kind == "lmstudio" and not self.settings.context_window
        model: Model = LoadedOnUse(wire, server) if asks_again else wire
        return self._announced(model, server.origin) if announce else model

    def _managed(self, name: str) -> Model:
        from pith.models.local.installer import Installer
        from pith.models.local.managed import ManagedModel

        installer = Installer(self.folders, self.emit, self.ask, self.may_download)
        return self._announced(ManagedModel(name, self.settings, installer))

    def _key_of(self, provider: Provider) -> Key:
        variable = providers.key_variable(provider, self.variables) or next(iter(provider.key_variables), "")
        return Key(self.variables.get(variable, "").strip(), variable) if variable else Key()

    def _or_saved(self, key: Key, url: str) -> Key:
        return key if key.value else key._replace(value=credentials.read(self.folders).keys.get(url, ""))

    def _announced(self, model: Model, origin: str = "") -> Model:
        self.emit(Notice("models", f"Using {summary(model.info, origin)}."))
        return model


def hosted(provider: Provider, name: str, url: str, key: Key, settings: ModelSettings) -> Model:
    """Asks nothing of the network, so that pith starts at once."""
    name, window = name or provider.default_model, settings.context_window or provider.window
    info = ModelInfo(name, window, server=provider.name, vision=providers.guess_vision(name))
    return formats.create(settings.api or provider.api, url, key, info, settings)


def _listed_by(server: Probe) -> list[Candidate]:
    return [Candidate(model.name, f"at {server.origin}") for model in server.choices()]


def _belongs_elsewhere(provider: Provider | None, rest: str, server: Probe) -> bool:
    """For a name that the server does not list. It may be down, or may answer to any name."""
    if not provider:
        return bool(server.kind and providers.exclusive_provider(rest))
    is_open_model = provider.url and "/" not in rest and parameters_in(rest)  # as in deepseek/deepseek-r1-8b
    return not is_open_model
