"""The browser's actions, and how a page is shown after each."""

import asyncio
import base64
import re
from contextlib import suppress

from playwright.async_api import Error, Locator, Page
from playwright.async_api import TimeoutError as PlaywrightTimeout

from pith import CodingAgent, Image, Output, ToolError
from pith.plugins.browser import aria
from pith.plugins.browser.chromium import Chromium
from pith.plugins.browser.traffic import PageRequest
from pith.plugins.web.extraction import extract, mark_untrusted, paged
from pith.plugins.web.hosts import host_of, parse_url

LOAD_MILLISECONDS = 30_000
ACT_MILLISECONDS = 5_000
FROZEN_SECONDS = 45
MAX_OUTLINE = 8000  # characters in one result


class BrowserSession:
    def __init__(self, agent: CodingAgent, program: str) -> None:
        self._agent = agent
        self.chromium = Chromium(agent, program)
        self._traffic = self.chromium.traffic
        self._outline = ""  # the newest, whole
        self._shown = ("", 1)  # the address, and which page of its outline

    def hosts(self) -> tuple[str, ...]:
        page = self.chromium.page
        return (host_of(parse_url(page.url)),) if page and page.url.startswith("http") else ()

    def is_at(self, url: str) -> bool:
        page = self.chromium.page
        return bool(page and page.url.rstrip("/") == str(parse_url(url)).rstrip("/"))

    def describe(self, action: str, ref: str | None, text: str | None) -> str:
        """For the user, to whom a reference means nothing."""
        target = (self._line_of(ref) or ref) if ref else ""
        return " ".join(filter(None, (action, text and repr(text), target, f"at {self._shown[0]}")))

    async def do(self, action: str, url: str, ref: str, text: str, number: int) -> Output:
        self._traffic.begin(self._agent.running_call)
        work = asyncio.create_task(self._do(action, url, ref, text, number))
        try:
            waited = 0
            while not (await asyncio.wait([work], timeout=1))[0]:
                waited = 0 if self._traffic.checking else waited + 1
                if waited >= FROZEN_SECONDS:
                    await self.chromium.close()
                    raise ToolError("The page does not respond, so the browser was closed.")
            return work.result()
        except Error as error:
            raise self._traffic.navigation_error or ToolError(_explain(error)) from None
        finally:
            self._traffic.end()
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    async def _do(self, action: str, url: str, ref: str, text: str, number: int) -> Output:
        page = self.chromium.page
        if action == "open":
            await self._open(page or await self.chromium.start(), url)
        elif not page:
            raise ToolError('No page is open. Use action="open" with a url.')
        elif action not in ("look", "extract", "console", "screenshot"):
            await self._act(page, action, ref, text)
        await self.chromium.settle()
        self._traffic.raise_if_navigation_failed()
        if not (page := self.chromium.page):
            return Output("The page closed itself.")
        output = await self._show(page, action, text, number)
        self._traffic.raise_if_navigation_failed()  # a slow one may fail only now
        if page.url.startswith("http"):  # it may have got there over a connection that was opened for a subresource
            await self._traffic.approve(PageRequest(parse_url(page.url), navigates=True, from_public=False))
        return output

    async def _open(self, page: Page, address: str) -> None:
        self._traffic.guard.mark_approved(url := parse_url(address))
        self._shown = ("", 1)
        self.chromium.console.clear()
        await self._traffic.approve(PageRequest(url, navigates=True, from_public=False))
        try:
            response = await page.goto(str(url), wait_until="domcontentloaded", timeout=LOAD_MILLISECONDS)
        except Error as error:
            if "Download is starting" in error.message:
                await self.chromium.settle()
                self.chromium.remarks.clear()
                raise ToolError(f"{url} is a file to download, not a page. Use web_fetch or bash.") from None
            # Chromium gave up while the user was thinking, or was still showing the last failure.
            temporary = self._traffic.checking or "interrupted by another navigation" in error.message
            await self.chromium.settle()
            if not temporary or self._traffic.navigation_error:
                raise
            response = await page.goto(str(url), wait_until="domcontentloaded", timeout=LOAD_MILLISECONDS)
        if response and response.status >= 400:
            self.chromium.remarks.append(f"the server answered with status {response.status}")

    async def _act(self, page: Page, action: str, ref: str, text: str) -> None:
        page.set_default_timeout(ACT_MILLISECONDS)
        page.set_default_navigation_timeout(LOAD_MILLISECONDS)
        target = await self._find(page, ref) if ref else None
        if action == "click" and target:
            await target.click(no_wait_after=True)  # a slow next page must not look like a click that failed
        elif action == "type" and target:
            await target.fill(text)
        elif action == "select" and target:
            await target.select_option(text)
        elif action == "press":
            if target:
                await target.focus()
            await page.keyboard.press(text.capitalize() if len(text) > 1 and text.islower() else text)
        elif action == "scroll":
            if target:
                await target.hover()
            await page.mouse.wheel(0, -700 if text == "up" else 700 if self._has_more() else 1_000_000)
        elif action == "back":
            if page is not page.context.pages[0] and await page.evaluate("history.length") <= 1:
                await page.close()
            else:
                await page.go_back(wait_until="commit")
        else:
            raise ToolError(f"Not run: {action} needs a ref from the outline, such as e5.")

    async def _find(self, page: Page, ref: str) -> Locator:
        """Some elements have no role, and so no reference. Their words serve, if nothing else has them."""
        target = None
        if self._line_of(ref):
            target = page.locator(f"aria-ref={_normalize_ref(ref)}")
        elif not re.fullmatch(r"(f\d+)?e\d+", _normalize_ref(ref)):
            target = page.get_by_text(ref, exact=True).or_(page.get_by_label(ref, exact=True)).filter(visible=True)
        with suppress(Error):
            if target and await target.count() == 1:
                return target
        raise ToolError(f'No single element is {ref} now. Use action="look", and take a reference from its outline.')

    async def _show(self, page: Page, action: str, text: str, number: int) -> Output:
        agent, chromium = self._agent, self.chromium
        if action == "screenshot":
            if not agent.model.info.vision:
                raise ToolError('This model is not known to see pictures. Use action="look".')
            picture = base64.b64encode(await page.screenshot(type="jpeg", quality=70)).decode()
            return Output(mark_untrusted(page.url, "(a screenshot)"), (Image("image/jpeg", picture),))
        if action == "console":
            messages = "\n".join(agent.filter(message)[:600] for message in chromium.console)
            chromium.console.clear()
            return Output(
                mark_untrusted(page.url, messages or "(no new errors or warnings)"), details={"urls": [page.url]}
            )
        if action == "extract":
            html = (await page.content()).encode(errors="replace")
            pages = paged(agent.filter(await extract("html", html, page.url)), self._page_size())
        else:
            await page.wait_for_load_state("domcontentloaded", timeout=LOAD_MILLISECONDS)
            nodes = agent.filter(await page.aria_snapshot_json(mode="ai", timeout=LOAD_MILLISECONDS))
            self._outline = aria.outline(nodes)
            pages = self._outline_pages()
            if action != "look":
                step = 0 if action != "scroll" else -1 if text == "up" else 1
                number = min(max(self._shown[1] + step, 1), len(pages)) if self._shown[0] == page.url else 1
        if not 1 <= number <= len(pages):
            raise ToolError(f"There is no page {number}: the last is {len(pages)}.")
        if action != "extract":
            self._shown = (page.url, number)
        title = "" if action == "extract" else " ".join(agent.filter(await page.title()).split())[:100]
        events = [" ".join(agent.filter(remark).split())[:200] for remark in chromium.remarks]
        chromium.remarks.clear()
        body = "\n".join(filter(None, (title and f"Title: {title}", *events, pages[number - 1].strip("\n"))))
        text = "\n".join([mark_untrusted(page.url, body), *self._footnotes(action, number, len(pages))])
        return Output(text, details={"urls": [page.url]})

    def _footnotes(self, action: str, number: int, count: int) -> list[str]:
        notes = []
        if count > 1:
            how = f'action="{"extract" if action == "extract" else "look"}" with page={number + 1}'
            notes.append(f"page {number} of {count}" + (f"; for more, use {how}" if number < count else ""))
        if blocked := list(self._traffic.blocked):
            notes.append(f"not loaded, as refused or unreachable: {', '.join(blocked[:5])}")
        if messages := len(self.chromium.console):
            notes.append(f'errors or warnings: {messages}; action="console" shows them')
        return [f"[{note}]" for note in notes]

    def _page_size(self) -> int:
        return max(self._agent.output_limit - 1000, 300)

    def _outline_pages(self) -> list[str]:
        return paged(self._outline, min(self._page_size(), MAX_OUTLINE))

    def _has_more(self) -> bool:
        return self._shown[1] < len(self._outline_pages())

    def _line_of(self, ref: str) -> str:
        found = re.search(rf"(?m)^ *- \[{re.escape(_normalize_ref(ref))}\] (.*)", self._outline)
        return found[1] if found else ""


def _normalize_ref(ref: str) -> str:
    """Small models write `[e5]`, `ref=e5` or `5`."""
    ref = ref.strip("[]#@ ").removeprefix("ref=")
    return f"e{ref}" if ref.isdigit() else ref


def _explain(error: Error) -> str:
    cause = re.sub(r"^\w+\.\w+: (Error: )?", "", error.message.partition("\n")[0])[:300]
    if isinstance(error, PlaywrightTimeout):
        why = re.findall(r"(?:element is not \w+|intercepts pointer events|did not find some options)", error.message)
        return f'{cause} {f"Cause: {why[-1]}. " if why else ""}Use action="look" to see the page now.'
    return f"The browser failed: {cause}"
