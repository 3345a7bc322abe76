"""Search engines: SearXNG or Brave when one is configured, else ddgs."""

import asyncio
import html
import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import httpx2
from httpx2 import URL

from pith import ToolError
from pith.plugins.web.download import HEADERS, proxy_for
from pith.plugins.web.hosts import host_of, parse_url

MAX_HITS = 8
SECONDS = 20
BRAVE = "https://api.search.brave.com/res/v1/web/search"
# Left to itself, ddgs sends a query to many more sites than the user was asked about.
DDGS_BACKENDS = {"duckduckgo": "html.duckduckgo.com", "brave": "search.brave.com", "mojeek": "www.mojeek.com"}


class Engine(NamedTuple):
    hosts: tuple[str, ...]
    search: Callable[[str], Awaitable[list[str]]]  # each hit is three lines: title, address and snippet


def choose(address: str | None, brave_key: str) -> Engine:
    if address:
        try:
            url = parse_url(address)
        except ToolError:
            raise ToolError(f"The user's setting searxng_url = {address!r} is not an http or https address.") from None
        return Engine((host_of(url),), partial(_searxng, url))
    if key := brave_key.strip():
        return Engine((host_of(parse_url(BRAVE)),), partial(_brave, key))
    return Engine(tuple(DDGS_BACKENDS.values()), _ddgs)


async def _searxng(url: URL, query: str) -> list[str]:
    url = url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")
    advice = {403: "Its settings.yml must list json under search.formats.", 404: "Check the setting searxng_url."}
    answer = await _get_json("SearXNG", url.copy_merge_params({"q": query, "format": "json"}), {}, advice)
    return _hits(answer.get("results"), "url", "content")


async def _brave(key: str, query: str) -> list[str]:
    params = {"q": query[:400], "count": str(MAX_HITS), "text_decorations": "false"}
    advice = dict.fromkeys((401, 403, 422), "Check BRAVE_API_KEY.")
    answer = await _get_json("Brave", parse_url(BRAVE).copy_merge_params(params), {"X-Subscription-Token": key}, advice)
    return _hits((answer.get("web") or {}).get("results"), "url", "description")


async def _ddgs(query: str) -> list[str]:
    found: Future[list[dict[str, Any]]] = Future()

    def search() -> None:
        try:
            from ddgs import DDGS

            found.set_result(DDGS().text(query, max_results=MAX_HITS, backend=",".join(DDGS_BACKENDS)))
        except Exception as error:
            found.set_exception(error)

    found.set_running_or_notify_cancel()
    threading.Thread(target=search, daemon=True).start()  # it blocks, and must not hold up pith's exit
    try:
        return _hits(await asyncio.wait_for(asyncio.wrap_future(found), SECONDS), "href", "body")
    except Exception as error:
        if "no results" in str(error).lower():
            return []
        advice = "The user can set searxng_url or BRAVE_API_KEY for a more reliable engine."
        raise ToolError(f"The search failed: {str(error)[:200] or 'no answer in time'}. {advice}") from None


async def _get_json(name: str, url: URL, headers: dict[str, str], advice: dict[int, str]) -> dict[str, Any]:
    try:
        transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(url))
        async with asyncio.timeout(SECONDS), httpx2.AsyncClient(transport=transport, timeout=None) as client:
            response = await client.get(url, headers=HEADERS | {"Accept": "application/json"} | headers)
    except (httpx2.HTTPError, TimeoutError) as error:
        raise ToolError(f"Cannot reach {name} at {url.netloc.decode()}: {str(error) or 'no answer in time'}") from None
    if (status := response.status_code) != 200:
        location = response.headers.get("Location", "").partition("?")[0]
        moved = f"It has moved to {location}." if response.is_redirect else ""
        hint = "Too many searches: wait a little." if status == 429 else advice.get(status, moved)
        raise ToolError(f"{name} answered with status {status}. {hint}".strip())
    with suppress(ValueError):
        if isinstance(answer := response.json(), dict):
            return answer
    raise ToolError(f"{name} at {url.netloc.decode()} did not answer with search results. Check its address.")


def _hits(results: Iterable[Any] | None, url: str, snippet: str) -> list[str]:
    usable = [result for result in results or () if isinstance(result, dict) and result.get(url)][:MAX_HITS]
    return [f"{_line(r.get('title'))}\n   {''.join(str(r[url]).split())}\n   {_line(r.get(snippet))}" for r in usable]


def _line(value: object) -> str:
    return " ".join(html.unescape(str(value or "")).split())[:300]
