"""Asks for a provider's key or a server's address, checks it, and saves it: for `pith login` and the first run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pith.core.events import Notice, Question
from pith.core.model import ModelError
from pith.host import credentials
from pith.host.folders import Folders
from pith.models import Ask, Emit, SecretQuestion, discover, providers
from pith.models.http import Key, fetch, is_local, normalize_url
from pith.models.providers import Provider

DOWNLOAD = "download a model to run on this machine (you see its size first)"
KEY = "paste an API key from a hosted provider"
SERVER = "enter the address of a model server"
MOST_TRIES = 5
SECONDS = 15
_CHECK_PATHS = {"openrouter": "/key"}  # its list of models needs no key


class KeyRefused(ModelError):
    pass


@dataclass
class Login:
    folders: Folders
    variables: Mapping[str, str]
    known: Sequence[Provider]
    emit: Emit
    ask: Ask

    def offer(self, *, download: bool) -> bool:
        """Whether something was saved. False means that the user wants the download, or that nobody is there."""
        text = "There is no model yet. How do you want to get one?" if download else "What do you want to set up?"
        problem = ""
        for _ in range(MOST_TRIES):
            answer = self.ask(Question(text, (DOWNLOAD, KEY, SERVER) if download else (KEY, SERVER), problem))
            if answer is None or answer.option not in ("", KEY, SERVER):
                return False
            try:
                if answer.option == KEY:
                    self.provider(None)
                elif answer.option == SERVER:
                    self.server(self._words(Question("What is its address? For example: http://localhost:8080")))
                else:
                    raise ModelError("That is none of the choices. Type a number.")
                return True
            except ModelError as error:
                problem = str(error)
        raise ModelError(f"{problem} `pith login` tries again.")

    def provider(self, provider: Provider | None) -> None:
        """Without one, the key's first letters tell, or else the user."""
        whose = f"your {provider.name} API key" if provider else "the API key"
        key = self._words(SecretQuestion(f"Paste {whose}. It is not shown."))
        issuer = next((one for one in providers.HOSTED if one.key_prefix and key.startswith(one.key_prefix)), None)
        if provider and issuer and issuer.name != provider.name:
            raise ModelError(f"That is a key for {issuer.name}, so it was not sent. Run: pith login {issuer.name}")
        provider = provider or issuer or self._whose()
        url = discover.required_address(provider, self.variables)
        self._check(url, _CHECK_PATHS.get(provider.name, "/models"), key, provider.api)
        self._save(url, key, server="")
        if provider.default_model:
            discover.remember(self.folders, "", f"{provider.name}/{provider.default_model}")
        if variable := providers.key_variable(provider, self.variables):
            self.emit(Notice("login", f"{variable} is set, and is used in place of the saved key.", "warning"))

    def server(self, address: str) -> None:
        url, key = normalize_url(address), ""
        if (owner := providers.at_address(url)) and owner.url == url:
            return self.provider(owner)
        try:
            self._check(url, "/models", "", None)
        except KeyRefused:
            risk = " It would be sent unencrypted." if url.startswith("http://") and not is_local(url) else ""
            key = self._words(SecretQuestion(f"{url} needs a key.{risk} Paste it. It is not shown."))
            self._check(url, "/models", key, None)
        return self._save(url, key, server=url)

    def _words(self, question: Question) -> str:
        answer = self.ask(question)
        if not answer or not (words := answer.text.strip().strip("\"'")):
            raise ModelError("Nothing was entered, so nothing was saved.")
        return words

    def _whose(self) -> Provider:
        hosted = {one.name: one for one in self.known if one.url and one.key_variables}
        answer = self.ask(Question("Which provider is the key for?", tuple(hosted)))
        if not answer or answer.option not in hosted:
            raise ModelError("No provider was chosen, so nothing was saved. For another, enter its server's address.")
        return hosted[answer.option]

    def _check(self, url: str, path: str, key: str, api: str | None) -> None:
        """With a request that costs nothing. The server's own words are not shown, as they may quote the key."""
        headers = Key(key, "The key").headers(api)
        if api == "anthropic":
            from pith.models.formats.anthropic import VERSION

            headers["anthropic-version"] = VERSION
        status, body = fetch(url + path, headers, SECONDS)
        if not status:
            raise ModelError(f"Cannot connect to {url}, so nothing was saved. Check the address and the network.")
        # Gemini refuses a key with 400. OpenAI's restricted keys may lack only the scope to list models.
        if status in (400, 401, 403) and "scopes" not in str(body):
            raise KeyRefused(f"{url} refused the key (HTTP {status}), so it was not saved. Copy it again.")
        if not key and status < 500 and not (status == 200 and isinstance(body, dict | list)):
            raise ModelError(f"There is no list of models at {url}{path} (HTTP {status}). Most addresses end in /v1.")
        if status != 200:
            self.emit(Notice("login", f"{url} answered HTTP {status}, so this could not be checked.", "warning"))

    def _save(self, url: str, key: str, server: str) -> None:
        keys = {at: old for at, old in credentials.read(self.folders).keys.items() if at != url}
        credentials.write(self.folders, credentials.Credentials(keys | ({url: key} if key else {}), server))
        self.emit(Notice("login", f"Saved {'the key for ' if key else ''}{url} in {credentials.path(self.folders)}."))
