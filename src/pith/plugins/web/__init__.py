from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pith import CodingAgent, Effects, Output, Plugin, Section, ToolError
from pith.plugins.web.extraction import as_text, mark_untrusted, paged
from pith.plugins.web.hosts import HostGuard, host_of, parse_url, require_network

if TYPE_CHECKING:
    from pith.plugins.web.engines import Engine

CACHED_DOCUMENTS = 8


class WebSettings(Section):
    searxng_url: str | None = None
    """A SearXNG server for `web_search`. Left out: Brave if `BRAVE_API_KEY` is set, else the ddgs library."""


PLUGIN = Plugin(
    "web", "The `web_fetch` and `web_search` tools.", stage="tools", after=["terminal"], settings=WebSettings
)


class Document(NamedTuple):
    url: str  # after redirects
    pages: list[str]
    remarks: tuple[str, ...]
    failed: bool


def setup(agent: CodingAgent) -> None:
    cache: dict[str, Document] = {}  # so that later pages belong to the same copy as the first
    listed = None if agent.settings.network else False

    def fetch_effects(url: str, page: int) -> Effects:
        require_network(agent)
        if page < 1:
            raise ToolError("Pages are counted from 1.")
        return Effects(read_only=True, network=() if page > 1 and url in cache else (host_of(parse_url(url)),))

    @agent.tool(effects=fetch_effects, listed=listed)
    async def web_fetch(url: str, page: int = 1) -> Output:
        """Get the main text of a web page, or a JSON, text or PDF file.

        Args:
            page: of a long text
        """
        document = cache.get(url) if page > 1 else None
        if not document:
            document = cache[url] = await fetch(agent, url)
            if len(cache) > CACHED_DOCUMENTS:
                del cache[next(iter(cache))]
        if page > (count := len(document.pages)):
            raise ToolError(f"There is no page {page}: the last is {count}.")
        place = f"page {page} of {count}" + (f"; for more, call again with page={page + 1}" if page < count else "")
        text = mark_untrusted(document.url, document.pages[page - 1].strip("\n"), *document.remarks)
        details = {"urls": [document.url, str(parse_url(url))]}  # after redirects, and as asked for
        return Output(f"{text}\n[{place}]" if count > 1 else text, failed=document.failed, details=details)

    def engine() -> Engine:
        from pith.plugins.web import engines  # httpx2 is slow to import

        return engines.choose(agent.settings_of(WebSettings).searxng_url, agent.variables.get("BRAVE_API_KEY", ""))

    def search_effects(query: str) -> Effects:
        require_network(agent)
        if not query.strip():
            raise ToolError("The query is empty. Give a few words to search for.")
        return Effects(read_only=True, network=engine().hosts)

    @agent.tool(effects=search_effects, listed=listed)
    async def web_search(query: str) -> str:
        """Search the web. Gives titles, addresses and snippets; read a result with web_fetch."""
        if not (hits := await engine().search(query.strip())):
            return "No results. Try fewer or other words."
        return mark_untrusted("a search", "\n".join(f"{n}. {hit.rstrip()}" for n, hit in enumerate(hits, 1)))


async def fetch(agent: CodingAgent, address: str) -> Document:
    from pith.plugins.web.download import MAX_BODY, download  # httpx2 is slow to import

    url, guard = parse_url(address), HostGuard(agent)
    guard.mark_approved(url)
    got = await download(guard, agent.running_call, url)
    text = await as_text(got.body, got.media_type, got.charset, str(got.url))
    failed, needs_scripts = got.status >= 300, len(text) < 200 and b"<script" in got.body
    remarks = (
        f"asked for {url}" if got.url != url else "",
        f"the server answered with status {got.status}" if failed else "",
        f"only its first {MAX_BODY >> 20} MB were read" if got.cut else "",
        "it has almost no text; if it needs JavaScript, use the browser" if needs_scripts else "",
    )
    # Filtered whole, since a page's end could split a secret.
    text = agent.filter(text)
    size = max(agent.output_limit - len(mark_untrusted(str(got.url), "", *remarks)) - 100, 200)
    return Document(str(got.url), paged(text[:1000] if failed else text, size), remarks, failed)
