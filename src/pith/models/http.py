"""HTTP to a model's server: its address and key, the requests, and their failures as ModelErrors."""

import asyncio
import json
import os
import ssl
from collections.abc import AsyncGenerator, Callable, Mapping
from functools import cache, cached_property
from ipaddress import ip_address
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import httpx2
import msgspec
from socksio import SOCKSError

from pith.core.messages import Json
from pith.core.model import ModelError
from pith.host.proxies import proxy_for
from pith.models import providers, streams
from pith.models.errors import classify

C = TypeVar("C", httpx2.Client, httpx2.AsyncClient)
CONNECT_SECONDS = 15
LINGER_SECONDS = 2  # for the usage that follows a reply's end
_HEADERS = {"Content-Type": "application/json", "User-Agent": "pith", "Accept-Encoding": "identity"}
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR")
_FAILURES = (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, SOCKSError)  # httpx2 lets the last through


class Key(NamedTuple):
    value: str = ""
    variable: str = "PITH_API_KEY"  # to name in an error

    def headers(self, api: str | None) -> dict[str, str]:
        if not (value := self.value.strip()):
            return {}
        if not (value.isascii() and value.isprintable()):
            raise ModelError(f"{self.variable} holds characters that no key has. Copy the key again.")
        return {"x-api-key": value} if api == "anthropic" else {"Authorization": f"Bearer {value}"}


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def is_local(url: str) -> bool:
    """On this machine or its private network, by the address alone."""
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan"))


def normalize_url(url: str) -> str:
    """People leave out the scheme or /v1, or paste the whole endpoint."""
    url = url.strip().rstrip("/")
    for ending in ("/chat/completions", "/responses", "/messages", "/api/chat"):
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


def client(kind: type[C], url: str, **options: Any) -> C:
    """With the proxies and certificates that the usual variables name, neither of which plain loopback uses."""
    if is_loopback(url) and url.startswith("http://"):
        return kind(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False, headers=_HEADERS, **options)
    variable = next(filter(os.environ.get, _CERTIFICATE_VARIABLES), "")
    try:
        trusted = _authorities(os.environ.get(variable, ""))
        return kind(verify=trusted, proxy=_proxy(url), trust_env=False, headers=_HEADERS, **options)
    except OSError as error:
        raise ModelError(f"{variable} names no usable certificates ({error}). Fix or unset it.") from None
    except (ValueError, httpx2.InvalidURL) as error:  # such as SOCKS4
        raise ModelError(f"Cannot use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY: {error}") from None


def fetch(url: str, headers: Mapping[str, str], timeout: float, body: Json | None = None) -> tuple[int, Any]:
    """A small blocking request. Gives the status and the answer; status 0 means that there was none."""
    try:
        with client(httpx2.Client, url, timeout=timeout) as once:
            response = once.request("GET" if body is None else "POST", url, headers=headers, json=body)
    except _FAILURES:
        return 0, None
    return response.status_code, _json_or_text(response.content)


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str], key_variable: str, silence: float | None) -> None:
        self.url, self.headers = url.rstrip("/"), dict(headers)
        self._key_variable, self._silence = key_variable, silence

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return client(httpx2.AsyncClient, self.url, timeout=httpx2.Timeout(self._silence, connect=CONNECT_SECONDS))

    async def post(self, path: str, body: Json, ended: Callable[[], bool]) -> AsyncGenerator[Json, None]:
        """The reply's JSON objects. Once `ended()`, a broken or idle connection is no error."""
        content, timeout = msgspec.json.encode(body), None
        try:
            async with self._client.stream("POST", self.url + path, headers=self.headers, content=content) as response:
                await self._raise_for_status(response)
                items = streams.read(response.aiter_bytes())
                while True:
                    async with asyncio.timeout(timeout):
                        if (item := await anext(items, None)) is None:
                            return
                    if error := _error_in(item):
                        raise classify(None, error, {}, self.url, self._key_variable)
                    yield item
                    # After DONE, a moment to read to the end keeps the connection for the next step.
                    timeout = 0.05 if item is streams.DONE else LINGER_SECONDS if ended() else None
        except _FAILURES as failure:
            if not ended():
                raise self._explain(failure) from None

    async def get(self, path: str) -> Any:
        try:
            response = await self._client.get(self.url + path, headers=self.headers, timeout=10)
        except _FAILURES as failure:
            raise self._explain(failure) from None
        await self._raise_for_status(response)
        return _json_or_text(response.content)

    async def aclose(self) -> None:
        if opened := vars(self).pop("_client", None):  # a later request opens another
            await opened.aclose()

    async def _raise_for_status(self, response: httpx2.Response) -> None:
        if not response.is_success:
            body = _json_or_text(await response.aread())
            raise classify(response.status_code, body, response.headers, self.url, self._key_variable)

    def _explain(self, error: Exception) -> ModelError:
        if isinstance(error, httpx2.InvalidURL | httpx2.UnsupportedProtocol | httpx2.LocalProtocolError):
            return ModelError(f"Cannot send a request to {self.url}. Check --base-url and {self._key_variable}.")
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return ModelError(f"The certificate of {self.url} is not trusted. Name its authority in SSL_CERT_FILE.")
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError | SOCKSError):
            advice = "Start the server, or check --base-url." if is_local(self.url) else "Check the network."
            advice = "Check the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY." if _proxy(self.url) else advice
            return ModelError(f"Cannot connect to {self.url} ({str(error) or 'timed out'}). {advice}", "unreachable")
        if isinstance(error, httpx2.ReadTimeout):
            return ModelError(f"The server was silent for {self._silence or 10:g} s (silence_timeout).", "transient")
        if isinstance(error, httpx2.SSEError):
            return ModelError(streams.TOO_LARGE)
        return ModelError("The connection broke before the reply was complete.", "transient")


def _proxy(url: str) -> str | None:
    return None if is_loopback(url) else proxy_for(url)


@cache
def _authorities(path: str) -> ssl.SSLContext:
    if not path:
        return httpx2.create_ssl_context()
    return ssl.create_default_context(capath=path) if os.path.isdir(path) else ssl.create_default_context(cafile=path)


def _error_in(item: Json) -> Json | None:
    """An error inside a stream, in any format's shape."""
    if item.get("type") == "response.failed":
        return {"error": (item.get("response") or {}).get("error") or "the response failed"}
    return item if item.get("error") or "error" in (item.get("object"), item.get("type")) else None


def _json_or_text(content: bytes) -> Any:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return content[:2000].decode(errors="replace")
    wrapped = isinstance(value, list) and value and isinstance(value[0], dict) and "error" in value[0]  # by Gemini
    return value[0] if wrapped else value
