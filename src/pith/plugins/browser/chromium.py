"""One headless Chromium with an empty profile: its start, its tabs, and what its pages report."""

import asyncio
import os
from collections import deque
from contextlib import AsyncExitStack, suppress

from playwright.async_api import BrowserContext, ConsoleMessage, Dialog, Error, Page, Request, async_playwright

from pith import CodingAgent, ToolError
from pith.plugins.browser.traffic import Traffic, proxy

FLAGS = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"),
    # Nothing may go round the proxy: no look-up of its own, and no UDP.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--disable-quic", "--webrtc-ip-handling-policy=disable_non_proxied_udp"),
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_INHERITED = ("PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "TZ", "XDG_RUNTIME_DIR")
MAX_MESSAGES = 50
SETTLE_SECONDS = 3


class Chromium:
    def __init__(self, agent: CodingAgent, program: str) -> None:
        self._agent, self._program = agent, program
        self.traffic = Traffic(agent)
        self.console: deque[str] = deque(maxlen=MAX_MESSAGES)  # errors and warnings that the model has not read
        self.remarks: deque[str] = deque(maxlen=5)
        self._context: BrowserContext | None = None
        self._loading: set[Request] = set()
        self._cleanup = AsyncExitStack()

    @property
    def page(self) -> Page | None:
        """The newest tab, so that a link that opens one is followed."""
        return self._context.pages[-1] if self._context and self._context.pages else None

    async def start(self) -> Page:
        await self.close()
        address = await self._cleanup.enter_async_context(proxy(self.traffic))
        playwright = await self._cleanup.enter_async_context(async_playwright())
        try:
            browser = await playwright.chromium.launch(
                executable_path=self._program,
                args=FLAGS,
                proxy={"server": address, "bypass": "<-loopback>"},
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                chromium_sandbox=os.geteuid() != 0 and self._agent.settings.sandbox != "off",  # root cannot have it
                handle_sigint=False,
            )
        except Error as error:
            no_sandbox = "sandboxing failed" in str(error)
            advice = " Its sandbox does not work here; the user can pass --no-sandbox." if no_sandbox else ""
            raise ToolError(f"Chromium did not start: {error.message.splitlines()[0]}{advice}") from None
        self._cleanup.push_async_callback(browser.close)
        self._context = context = await browser.new_context(accept_downloads=False, service_workers="block")
        context.on("request", self._on_request)
        context.on("requestfinished", lambda request: self._loading.discard(request))
        context.on("requestfailed", lambda request: self._loading.discard(request))
        context.on("console", self._on_console)
        context.on("weberror", lambda error: self.console.append(f"uncaught: {error.error.stack or error.error}"))
        context.on("dialog", self._on_dialog)
        context.on("page", self._on_page)
        return await context.new_page()

    async def settle(self) -> None:
        """Until the page has stopped loading things, which for some is never. A question may take any time."""
        clock = asyncio.get_running_loop().time
        busy_at = began = clock()
        while clock() - busy_at < 0.25 and clock() - began < SETTLE_SECONDS:
            await asyncio.sleep(0.05)
            if self.traffic.checking:
                began = clock()
            if self._loading or self.traffic.checking:
                busy_at = clock()
        self._loading.clear()  # what is left is a stream, and must not slow every later action

    async def close(self) -> None:
        self._context = None
        with suppress(Exception):  # it may have crashed, or have had the terminal's Ctrl-C
            await self._cleanup.aclose()

    def _on_page(self, page: Page) -> None:
        page.on("websocket", lambda socket: self.traffic.announce(socket.url, False, page.url))
        page.on("download", lambda _: self.remarks.append("a download was refused; use web_fetch or bash for files"))

    def _on_request(self, request: Request) -> None:
        self._loading.add(request)
        navigates, page = request.is_navigation_request(), ""
        with suppress(Error):  # a new tab's first request comes before its frame
            navigates, page = not request.frame.parent_frame and navigates, request.frame.page.url
        self.traffic.announce(request.url, navigates, page)

    def _on_console(self, message: ConsoleMessage) -> None:
        place = message.location
        if message.type in ("error", "warning") and not place["url"].endswith("/favicon.ico"):
            self.console.append(f"{message.type}: {message.text} ({place['url']}:{place['lineNumber'] + 1})")

    async def _on_dialog(self, dialog: Dialog) -> None:
        """The click that raised it was approved."""
        self.remarks.append(f"the page showed a dialog ({dialog.type}), which was accepted: {dialog.message}")
        with suppress(Error):
            await dialog.accept()
