"""Downloading one address, within limits of size and time, from hosts that were approved."""

import asyncio
from http.cookiejar import CookieJar
from typing import NamedTuple

import httpx2
from httpx2 import URL, InvalidURL

from pith import Call, ToolError
from pith.host import proxies
from pith.host.addresses import scope
from pith.plugins.web.hosts import HostGuard, UnknownHost, host_of, parse_url

MAX_BODY = 20 << 20  # bytes, after decompression
SECONDS = 30.0  # for all redirects together, less the time that the user takes to answer
MAX_REDIRECTS = 10
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; pith)",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
}


class Download(NamedTuple):
    url: URL
    status: int
    media_type: str
    charset: str
    body: bytes
    cut: bool  # there was more than MAX_BODY
    location: str  # of a redirect


async def download(guard: HostGuard, call: Call | None, url: URL) -> Download:
    clock, left = asyncio.get_running_loop().time, SECONDS
    why, cookies = "", CookieJar()  # some sites set a cookie, and redirect to see whether it comes back
    for _ in range(MAX_REDIRECTS + 1):
        proxy = proxy_for(url)
        try:
            addresses = await guard.approve(call, url, why)
        except UnknownHost:
            if not proxy:
                raise
            addresses = []  # behind a proxy, often only the proxy can look names up
        began = clock()
        try:
            async with asyncio.timeout(left):
                got = await _first_to_answer(url, [url.host] if proxy else addresses, proxy, cookies)
        except TimeoutError:
            raise ToolError(f"{url} did not arrive within {SECONDS:g} s. Try again, or try another source.") from None
        if not got.location:
            return got
        left -= clock() - began
        try:
            url, why = parse_url(str(url.join(got.location))), f"{url.host} redirects to another address."
        except (InvalidURL, ValueError, ToolError):
            target = got.location[:200]
            raise ToolError(f"{url} redirects to {target!r}, which is not an http or https address.") from None
    raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects, at {url}. Try the browser, or another source.")


def proxy_for(url: URL) -> str | None:
    """What the usual variables name. Addresses of this machine and its network never use it."""
    return proxies.proxy_for(str(url)) if scope(host_of(url)) == "public" else None


async def _first_to_answer(url: URL, addresses: list[str], proxy: str | None, cookies: CookieJar) -> Download:
    errors = []
    for address in addresses:
        try:
            return await _get(url, address, proxy, cookies)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            errors.append(str(error) or "no answer")
        except httpx2.HTTPError as error:
            raise ToolError(f"The download of {url} broke off: {error or type(error).__name__}") from None
    raise ToolError(f"Cannot connect to {url.netloc.decode()}: {errors[0]}")


async def _get(url: URL, address: str, proxy: str | None, cookies: CookieJar) -> Download:
    """Connects to the address that was checked. A second look-up of the name could give another."""
    named = httpx2.Request("GET", url, cookies=cookies)
    headers = HEADERS | {name: named.headers[name] for name in ("Host", "Cookie") if name in named.headers}
    transport = httpx2.AsyncHTTPTransport(proxy=proxy)
    pinned = {} if proxy else {"sni_hostname": host_of(url)}  # the certificate must still be the name's
    async with (
        httpx2.AsyncClient(transport=transport, timeout=httpx2.Timeout(None, connect=8)) as client,
        client.stream("GET", url.copy_with(host=address), headers=headers, extensions=pinned) as response,
    ):
        httpx2.Cookies(cookies).extract_cookies(httpx2.Response(200, headers=response.headers, request=named))
        location = response.headers["Location"] if response.has_redirect_location else ""
        body = bytearray()
        if not location:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_BODY:
                    break
        media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        charset, cut = response.charset_encoding or "", len(body) > MAX_BODY
        return Download(url, response.status_code, media_type, charset, bytes(body[:MAX_BODY]), cut, location)
