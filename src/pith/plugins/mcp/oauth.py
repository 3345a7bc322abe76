"""Logs in to a remote server with the SDK's OAuth client, which also refreshes tokens. It is slow to import."""

import fcntl
import os
import shlex
import threading
import time
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
from mcp.client import oauth

from pith import CommandError
from pith.host.files import stored
from pith.host.folders import Folders, private_folder
from pith.plugins.mcp.sdk import http_client
from pith.plugins.mcp.settings import McpServer, token_file

USER = "local"


class _Entry(msgspec.Struct):
    value: str  # the SDK's own JSON
    expires: float | None = None


class _File(msgspec.Struct):
    entries: dict[str, _Entry] = {}


class TokenStore:
    """One server's tokens in a private file, which all running sessions share. It is the SDK's `OAuthStore`."""

    def __init__(self, path: Path, on_secret: Callable[[str], None]) -> None:
        self._path, self._on_secret = path, on_secret

    async def get(self, key: oauth.StoreKey) -> str | None:
        entry = self._read().get(str(key))
        self._report_secrets(key, value := entry.value if entry else None)
        return value

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        lock = os.open(private_folder(self._path.parent), os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            entries = self._read()
            old = entries.pop(str(key), None)
            if (old.value if old else None) != expected:
                return False
            if value is not None:
                entries[str(key)] = _Entry(value, None if ttl is None else time.time() + ttl)
            stored.write(self._path, _File(entries))
        finally:
            os.close(lock)
        self._report_secrets(key, value)
        return True

    def _read(self) -> dict[str, _Entry]:
        file = stored.read(self._path, _File, oauth.OAuthError) or _File()  # a damaged one only costs a new login
        return {key: one for key, one in file.entries.items() if one.expires is None or one.expires > time.time()}

    def _report_secrets(self, key: oauth.StoreKey, value: str | None) -> None:
        if value and key.kind == "tokens" and (tokens := oauth.StoredTokens.model_validate_json(value).tokens):
            client_secret = tokens.client.client_secret if tokens.client else None
            for secret in filter(None, (tokens.access_token, tokens.refresh_token, client_secret)):
                self._on_secret(secret)


class Login:
    """Requests use `auth`, which never opens a browser. Only `log_in` does."""

    def __init__(
        self, name: str, server: McpServer, folders: Folders, on_secret: Callable[[str], None] = lambda _: None
    ) -> None:
        self._name, self._server, url = name, server, str(server.url)
        self._store = TokenStore(token_file(folders, url), on_secret)
        self._issuer = ""
        self._challenge: oauth.Challenge | None = None  # it may name further scopes for the next login
        app = partial(oauth.OAuthApp, "pith", store=self._store, http_client_factory=http_client)
        self._plain = app().auth(url, user_id=USER)
        self.auth = app(server_settings=self._settings).auth(url, user_id=USER)

    async def log_in(self, tell: Callable[[str], None]) -> None:
        async def open_url(url: str) -> None:
            tell(f"Log in to {self._name} in your browser. If it does not open, go to {url}")
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some browsers block

        try:
            if self._server.client_id:
                self._issuer = (await self._plain.discover()).authorization_server.issuer
            await oauth.authorize_in_browser(self.auth, self._challenge, open_url=open_url)
        except oauth.PreRegistrationRequiredError as error:
            raise CommandError(
                f"{error.issuer} takes only clients that you register there. Set the `client_id` and `callback_port`"
                f" of {self._name}, with http://localhost:PORT/callback as the redirect, or give a token in `headers`."
            ) from None
        except oauth.OAuthError as error:
            raise CommandError(f"Could not log in to {self._name}: {_reason(error)}.") from None

    def explain(self, error: BaseException | None) -> str | None:
        """What to do, if a request failed for lack of a valid token."""
        while error and not isinstance(error, oauth.OAuthError):
            error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
        if not isinstance(error, oauth.AuthorizationRequiredError):
            return f"its login cannot be used: {_reason(error)}" if isinstance(error, oauth.OAuthError) else None
        self._challenge = error.challenge
        command = f"`pith mcp login {shlex.quote(self._name)}`"
        if error.challenge and error.challenge.insufficient_scope:
            more = " ".join(error.challenge.scopes)
            return f"it needs more scopes ({more}). The user can add them to its `scopes`, and run {command}"
        return f"it needs a login (HTTP 401). The user can run {command}, or give a token in its `headers`"

    async def _settings(self, context: oauth.AuthContext) -> oauth.ServerSettings:
        server, client = self._server, None
        if server.client_id:  # the SDK binds a client to its issuer, which is known from a login
            tokens = await self._plain.get_tokens()
            if issuer := self._issuer or (tokens and tokens.authorization_server.issuer):
                secret = server.client_secret
                client = oauth.RegisteredClient(issuer=issuer, client_id=server.client_id, client_secret=secret)
        return oauth.ServerSettings(
            client=client,
            scopes=server.scopes or None,
            redirect_uri=f"http://localhost:{server.callback_port}/callback" if server.callback_port else None,
            allow_fixed_redirect_uri=bool(server.callback_port),
        )


def _reason(error: oauth.OAuthError) -> str:
    if error.reason == "insecure_server_url":  # the SDK's cure is for programmers
        return "OAuth needs an https:// address"
    detail = error.description or error.__cause__
    return f"{error}{f' ({detail})' if detail else ''}".rstrip(".")
