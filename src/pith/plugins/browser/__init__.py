"""The browser tool. Playwright is imported only when it is first used."""

from __future__ import annotations

import os
import shutil
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from pith import CodingAgent, Effects, Output, Plugin, Section, ToolError
from pith.host import installing
from pith.plugins.web.hosts import host_of, parse_url, require_network

if TYPE_CHECKING:
    from pith.plugins.browser.session import BrowserSession

BrowserAction = Literal[
    "open", "look", "click", "type", "select", "press", "scroll", "back", "extract", "console", "screenshot", "close"
]
PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
REQUIRED = {"open": ["url"], "click": ["ref"], "type": ["ref", "text"], "select": ["ref", "text"], "press": ["text"]}
CHANGING_ACTIONS = ("click", "type", "select", "press")


class BrowserSettings(Section):
    browser_path: str | None = None
    """The Chromium or Chrome that `browser` drives. Left out, one is looked for on the PATH."""


PLUGIN = Plugin(
    "browser",
    "The `browser` tool, which uses pages in a headless Chromium.",
    stage="tools",
    after=["web"],
    uses=["web"],
    settings=BrowserSettings,
)


def setup(agent: CodingAgent) -> None:
    session: BrowserSession | None = None

    def effects(action: BrowserAction, **given: str | int | None) -> Effects:
        require_network(agent)
        if not session and (advice := install_advice(agent)):
            raise ToolError(advice)
        if absent := [key for key in REQUIRED.get(action, ()) if given[key] is None]:
            raise ToolError(f"Not run: {action} needs {' and '.join(absent)}.")
        if action == "open":
            return Effects(read_only=True, alone=True, network=(host_of(parse_url(str(given["url"]))),))
        if given["url"] and not (session and session.is_at(str(given["url"]))):
            raise ToolError(f'Not run: {action} works on the open page. First use action="open" with that url.')
        if action in CHANGING_ACTIONS:
            return Effects(network=session.hosts() if session else ())
        return Effects(read_only=True, alone=True)

    def preview(action: BrowserAction, url: str | None, ref: str | None, text: str | None, **_: object) -> str:
        return session.describe(action, ref, text) if session and action != "open" else f"{action} {url or ''}"

    usable = agent.settings.network and find_spec("playwright") and find_chromium(agent)

    @agent.tool(effects=effects, preview=preview, listed=None if usable else False)
    async def browser(
        action: BrowserAction, url: str | None = None, ref: str | None = None, text: str | None = None, page: int = 1
    ) -> Output:
        """Use a web page in a real browser. Each action gives an outline of the page, with references such as [e5].

        Args:
            action: extract gives the page's main text, and console its errors
            url: for open
            ref: from the newest outline, for click, type and select; or else the thing's exact words
            text: what to type, the option to select, the key to press (Enter), or where to scroll (up, down)
            page: of a long outline or text, for look and extract
        """
        nonlocal session
        if action == "close":
            await close()
            return Output("The browser is closed.")
        if not session:
            from pith.plugins.browser.session import BrowserSession

            session = BrowserSession(agent, find_chromium(agent) or "")
        return await session.do(action, url or "", ref or "", text or "", page)

    @agent.on("session_end")
    async def close() -> None:
        nonlocal session
        if session:
            await session.chromium.close()
            session = None


def find_chromium(agent: CodingAgent) -> str | None:
    chosen = agent.settings_of(BrowserSettings).browser_path
    names = [os.path.expanduser(chosen)] if chosen else PROGRAMS
    return next((path for name in names if (path := shutil.which(name)) and os.path.isabs(path)), None)


def install_advice(agent: CodingAgent) -> str:
    """What the user must install first, if anything."""
    if not find_spec("playwright"):
        return f"The browser needs Playwright. The user can install it with `{installing.extra('browser')}`."
    if not find_chromium(agent):
        advice = f"The user can install it with `{installing.package('chromium')}`"
        return f"The browser needs Chromium. {advice}, or correct the setting browser_path."
    return ""
