"""Settings in, a model out: reads a model's name, and discovers whatever is left out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from pith.core.events import Answer, Event, Notice, Question
from pith.core.model import Model, ModelError, ModelInfo
from pith.host.folders import Folders
from pith.models import discover, providers, reach
from pith.models.discover import Candidate
from pith.models.http import is_local
from pith.models.probe import LOCAL_WINDOW, REMOTE_WINDOW, Probe, parameters_in
from pith.models.providers import PROVIDERS, Provider
from pith.models.reach import Key
from pith.models.settings import ModelSettings
from pith.models.summary import summary
from pith.models.transport import on_this_machine

PATIENCE = 3  # seconds for the usual ports, when a model was asked for by name


def connect(
    settings: ModelSettings,
    variables: Mapping[str, str],
    folders: Folders,
    tell: Callable[[Event], None] | None = None,
    ask: Callable[[Question], Answer | None] | None = None,
    *,
    name: str | None = None,
) -> Model:
    """`name` is a model that was chosen apart from `base_url`, so its provider's prefix may lead elsewhere."""
    first = name in (None, settings.model)
    connector = Connector(settings, variables, folders, tell or (lambda _: None), ask, first)
    for spare in settings.fallback if first else ():
        try:
            return connector.open(name)
        except ModelError as error:
            if error.fault != "unreachable":
                raise
            connector.tell(Notice("fallback", f"{error} Switching to {spare}.", "warning"))
            name = spare
    return connector.open(name)


class Connector:
    def __init__(
        self,
        settings: ModelSettings,
        variables: Mapping[str, str],
        folders: Folders,
        tell: Callable[[Event], None],
        ask: Callable[[Question], Answer | None] | None,
        starting: bool = False,
    ) -> None:
        self.starting, self._apart = starting, False
        self.settings, self.variables, self.folders, self.tell, self.ask = settings, variables, folders, tell, ask
        self._usual = discover.addresses(settings.discovery_ports, variables)
        self._address = settings.base_url or variables.get("OPENAI_BASE_URL", "").strip()

    def open(self, apart: str | None) -> Model:
        name, self._apart = (apart or self.settings.model or "").strip(), bool(apart)
        if name.startswith("local:") or (name == "local" and not self._address):
            return self._managed(name)
        if name.startswith("litellm/") or self.settings.api == "litellm":
            return self._through_litellm(name.removeprefix("litellm/"))
        if self._address:
            return self._at_address(name, may_leave=bool(apart) or not self.settings.base_url)
        return self._by_name(name) if name else self._discovered()

    def candidates(self) -> list[Candidate]:
        """All that could be used now."""
        if self._address and not providers.at_address(url := reach.complete(self._address)):
            server, _ = self._probe(url)
            own = [Candidate(model.name, f"at {server.origin}") for model in server.choices()]
            return own + discover.candidates([], self.variables, self.folders)
        return discover.candidates(discover.survey(self._usual).servers, self.variables, self.folders)

    def remember(self, name: str) -> None:
        discover.remember(self.folders, self._address, name)

    def _at_address(self, name: str, may_leave: bool) -> Model:
        url = reach.complete(self._address)
        named, rest = providers.split_name(name)
        if owner := providers.at_address(url):
            if may_leave and named and named is not owner and owner.name != "openrouter":
                return self._elsewhere(name)
            key = self._address_key() or reach.key_of(owner, self.variables)
            return self._said(reach.hosted(owner, rest if named is owner else name, url, key, self.settings))
        server, key = self._probe(url)
        if not server.find(name):
            if named and (named.name == server.kind or (named.name == "openai" and not self.settings.base_url)):
                name = rest
            elif may_leave and _belongs_elsewhere(name, server):
                return self._elsewhere(name)
        given = bool(name)
        if not name and (choices := server.choices()):
            found = [Candidate(model.name, f"at {server.origin}") for model in choices]
            if server.kind or self.ask or len(found) == 1:
                name = self._choose(found).name
            elif earlier := self._chosen_before(found):  # else the first request says what there is
                name = earlier.name
        if server.kind and not name:
            raise ModelError(f"The {server.kind} server at {server.origin} has no chat model. Download or load one.")
        model = reach.served(server, name, key, self.settings)
        return self._said(model, server.origin) if server.kind or (name and not given) else model

    def _probe(self, url: str) -> tuple[Probe, Key]:
        key = self._address_key() or Key()
        server = Probe(url, key.headers(self.settings.api)).look()
        reach.wait_for(server, self.tell)
        # A provider's key goes to no stranger, save a gateway on this machine that speaks its format.
        if not key.value and on_this_machine(url) and (server.wants_key or not server.kind):
            key = reach.key_of(PROVIDERS["anthropic" if self.settings.api == "anthropic" else "openai"], self.variables)
            if key.value and server.wants_key:
                server = Probe(url, key.headers(self.settings.api)).look()
        return server, key

    def _address_key(self) -> Key | None:
        if self.settings.api_key:
            return Key(self.settings.api_key)
        paired = self._address.strip() == self.variables.get("OPENAI_BASE_URL", "").strip()
        key = reach.key_of(PROVIDERS["openai"], self.variables)
        return key if paired and key.value else None

    def _elsewhere(self, name: str) -> Model:
        """The key and the format that were set belong to the address that was set."""
        settings = replace(self.settings, base_url=None, api=None, api_key=None)
        return Connector(settings, self.variables, self.folders, self.tell, self.ask)._by_name(name)

    def _by_name(self, name: str) -> Model:
        named, rest = providers.split_name(name)
        hosted = named if named and named.url else providers.sole_seller(name)
        if named and named.url and (not rest or providers.sole_seller(rest)):
            return self._hosted(named, rest)
        # Local servers have names like `openai/gpt-oss-20b` too, and one that has the very name wins.
        servers = self._servers(discover.DEADLINE if hosted else PATIENCE)
        if server := next((server for server in servers if server.find(name)), None):
            return self._served(server, name)
        if hosted:
            return self._hosted(hosted, rest)
        if named and (own := [server for server in servers if server.kind == named.name]):
            servers, name = own, rest
            if server := next((server for server in own if server.find(name)), None):
                return self._served(server, name)
            if not name and (found := [c for c in discover.candidates(own, {}, self.folders) if c.server]):
                return self._take(self._choose(found))
        elif named:
            raise ModelError(f"No {named.name} server was found. Start it, or name it with --base-url.", "unreachable")
        have = [model.name for server in servers for model in server.choices()]
        there = f"This machine's servers have: {', '.join(have[:12])}." if have else "No server here has any model."
        cure = "For a hosted model, put its provider first, as in deepseek/NAME; for another server, give --base-url."
        raise ModelError(f"There is no model {name!r} on this machine. {there} {cure}", "unreachable")

    def _hosted(self, provider: Provider, name: str) -> Model:
        key, settings = reach.key_of(provider, self.variables), self.settings
        first = settings.model or ""
        for_first = provider is (providers.split_name(first)[0] or providers.sole_seller(first))
        if not for_first:
            settings = replace(settings, api=settings.api if self.starting and not first else None, api_key=None)
        given = settings.api_key or ""
        anothers = any(p.key_prefix and given.startswith(p.key_prefix) for p in providers.HOSTED if p is not provider)
        if given and not anothers and not (key.value and self._apart):  # it may have been set for another model
            key = Key(given)
        url = self.variables.get(_url_variable(provider), "").strip()
        if not key.value and not url:
            raise ModelError(f"There is no key for {provider.name}. Set {key.variable}.")
        url = reach.complete(url) if url else provider.url
        if provider.api == "anthropic" and not url.endswith("/v1"):  # its SDK adds this, so people leave it out
            url += "/v1"
        return self._said(reach.hosted(provider, name, url, key, settings))

    def _through_litellm(self, name: str) -> Model:
        ours = self.settings.api == "litellm" or self.settings.model == f"litellm/{name}"
        url = reach.complete(self.settings.base_url) if ours and self.settings.base_url else ""
        key = Key(self.settings.api_key or "") if ours else Key()
        local = bool(url) and is_local(url)
        window = self.settings.context_window or (LOCAL_WINDOW if local else REMOTE_WINDOW)
        info = ModelInfo(name, window, local, "litellm", vision=providers.sees_by_name(name))
        return reach.wire("litellm", url, key, info, self.settings)

    def _discovered(self) -> Model:
        earlier = discover.remembered(self.folders, "")
        found = discover.candidates(self._servers(discover.DEADLINE), self.variables, self.folders)
        if not earlier or any(candidate.name == earlier for candidate in found):
            return self._take(self._choose(found)) if found else self._managed("local")
        named, rest = providers.split_name(earlier)
        if named and providers.key_variable(named, self.variables):  # its default model has changed since
            return self._hosted(named, rest)
        gone = f"{earlier}, which you chose, is not at hand."
        if not (named and named.url):  # neither a hosted model nor a download may stand in for it unasked
            found = [candidate for candidate in found if self.ask or not candidate.hosted]
            if not found and not self.ask:
                raise ModelError(f"{gone} Start its server, or name another with --model.", "unreachable")
        self.tell(Notice("models", gone, "warning"))
        return self._take(self._choose(found, confirm=found[0].hosted)) if found else self._managed("local")

    def _chosen_before(self, found: Sequence[Candidate]) -> Candidate | None:
        name = discover.remembered(self.folders, self._address)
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

    def _take(self, candidate: Candidate) -> Model:
        named, rest = providers.split_name(candidate.name)
        if candidate.server:
            return self._served(candidate.server, rest)
        return self._hosted(named, rest) if named else self._managed(candidate.name)

    def _servers(self, seconds: float) -> list[Probe]:
        survey = discover.survey(self._usual, seconds)
        for origin in survey.slow:
            self.tell(Notice("models", f"{origin} did not answer in time. If it serves models, give it as --base-url."))
        for server in survey.servers:
            reach.wait_for(server, self.tell)
        return survey.servers

    def _served(self, server: Probe, name: str) -> Model:
        return self._said(reach.served(server, name, Key(), self.settings), server.origin)

    def _managed(self, name: str) -> Model:
        from pith.models.local.managed import ManagedModel

        # In mid-session nobody would see a download begin, so --yes does not cover one there.
        return self._said(ManagedModel(name, self.settings, self.folders, self.tell, self.ask, self.starting))

    def _said(self, model: Model, origin: str = "") -> Model:
        self.tell(Notice("models", f"Using {summary(model.info, origin)}."))
        return model


def _belongs_elsewhere(name: str, server: Probe) -> bool:
    """For a name that the server does not list. It may be down, or may answer to any name."""
    named, rest = providers.split_name(name)
    if not named:
        return bool(server.kind and providers.sole_seller(name))
    is_open_model = named.url and "/" not in rest and parameters_in(rest)  # as in deepseek/deepseek-r1-8b
    return not is_open_model


def _url_variable(provider: Provider) -> str:
    """The variable that moves a provider, such as ANTHROPIC_BASE_URL."""
    return provider.keys[0].replace("_API_KEY", "_BASE_URL")
