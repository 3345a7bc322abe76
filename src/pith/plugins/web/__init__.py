"""web_fetch and web_search."""

from __future__ import annotations

from typing import NamedTuple

from pith import CodingAgent, Effects, Output, Plugin, ToolError
from pith.core.tools import running_call
from pith.plugins.web import engines
from pith.plugins.web.hosts import Gate, HostRefused, host_of, need_network, parse_url
from pith.plugins.web.untrusted import marked, paged

KEPT_DOCUMENTS = 8


class Document(NamedTuple):
    url: str  # after redirects
    pages: list[str]
    remarks: tuple[str, ...]
    failed: bool


PLUGIN = Plugin(
    "web", "The `web_fetch` and `web_search` tools.", stage="tools", after=["terminal"], settings=engines.WebSettings
)


def setup(agent: CodingAgent) -> None:
    kept: dict[str, Document] = {}  # so that later pages belong to the same copy as the first
    listed = None if agent.settings.network else False

    def fetch_effects(url: str, page: int) -> Effects:
        need_network(agent)
        if page < 1:
            raise ToolError("Pages are counted from 1.")
        return Effects(read_only=True, network=() if page > 1 and url in kept else (host_of(parse_url(url)),))

    @agent.tool(effects=fetch_effects, listed=listed)
    async def web_fetch(url: str, page: int = 1) -> Output:
        """Get the main text of a web page, or a JSON, text or PDF file.

        Args:
            page: of a long text
        """
        document = kept.get(url) if page > 1 else None
        if not document:
            document = kept[url] = await fetch(agent, url)
            if len(kept) > KEPT_DOCUMENTS:
                del kept[next(iter(kept))]
        if page > (count := len(document.pages)):
            raise ToolError(f"There is no page {page}: the last is {count}.")
        place = f"page {page} of {count}" + (f"; for more, call again with page={page + 1}" if page < count else "")
        text = marked(document.url, document.pages[page - 1].strip("\n"), *document.remarks)
        return Output(f"{text}\n[{place}]" if count > 1 else text, failed=document.failed)

    def search_effects(query: str) -> Effects:
        need_network(agent)
        if not query.strip():
            raise ToolError("The query is empty. Give a few words to search for.")
        return Effects(read_only=True, network=engines.choose(agent).hosts)

    @agent.tool(effects=search_effects, listed=listed)
    async def web_search(query: str) -> str:
        """Search the web. Gives titles, addresses and snippets; read a result with web_fetch."""
        if not (hits := await engines.choose(agent).search(query.strip())):
            return "No results. Try fewer or other words."
        entries = (f"{number}. {hit.title}\n   {hit.url}\n   {hit.snippet}" for number, hit in enumerate(hits, 1))
        return marked("a search", "\n".join(entry.rstrip() for entry in entries))


async def fetch(agent: CodingAgent, address: str) -> Document:
    from pith.plugins.web import extraction
    from pith.plugins.web.download import LARGEST_BODY, download

    url, gate = parse_url(address), Gate(agent)
    gate.declared(url)
    try:
        got = await download(gate, running_call.get(), url)
    except HostRefused as refused:
        agent.turn.denied |= refused.wants_consent
        raise
    text = await extraction.as_text(got.body, got.media_type, got.charset, str(got.url))
    failed = got.status >= 300
    remarks = (
        f"asked for {url}" if got.url != url else "",
        f"the server answered with status {got.status}" if failed else "",
        f"only its first {LARGEST_BODY >> 20} MB were read" if got.cut else "",
        "it has almost no text; if it needs JavaScript, use the browser" if _is_a_shell(got.body, text) else "",
    )
    # Filtered whole, since a page's end could part a secret.
    text = agent.filter(text)
    size = max(agent.output_limit - len(marked(str(got.url), "", *remarks)) - 100, 200)
    return Document(str(got.url), paged(text[:1000] if failed else text, size), remarks, failed)


def _is_a_shell(body: bytes, text: str) -> bool:
    return len(text) < 200 and b"<script" in body
