"""Waiting for a terminal's screen, and telling what is new on it."""

import asyncio

from pith.host.shell.output import first_match
from pith.plugins.terminal.tmux import Screen, Tmux

QUIET_SECONDS = 0.4  # a screen that stays the same for this long has settled
LONGEST_WAIT = 3  # seconds, for the first output, and for a screen that never settles


async def wait_until_quiet(tmux: Tmux, before: Screen) -> Screen:
    """The screen, once it has changed and then kept still."""
    clock = asyncio.get_running_loop().time
    began = changed = clock()
    screen = before
    while True:
        if (now := await tmux.screen()) != screen:
            screen, changed = now, clock()
        still = screen.text != before.text and clock() - changed >= QUIET_SECONDS
        if still or screen.exit_code is not None or clock() - began >= LONGEST_WAIT:
            return screen
        await asyncio.sleep(0.1)


async def wait_for(tmux: Tmux, pattern: str, before: Screen | None, typed: str, seconds: float) -> tuple[Screen, bool]:
    """Wait for `pattern`. After typing, neither the old screen nor the echo of the line counts."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    while True:
        screen = await tmux.screen()
        text = added(before.text, screen.text).replace(typed, "", 1) if before else unseen_text(screen, screen)
        # Rows have lost their last blanks, but a pattern such as ">>> " has not.
        found = first_match(pattern.rstrip(" ") or pattern, text) is not None
        if found or screen.exit_code is not None or clock() >= deadline:
            return screen, found
        await asyncio.sleep(0.1)


def added(old: str, new: str) -> str:
    """What `new` has beyond `old`, whose top may have scrolled away. After a redraw, the lines that differ."""
    lines = old.split("\n")
    for scrolled in range(max(len(lines) - 2, 1)):
        if new.startswith(kept := "\n".join(lines[scrolled:])):
            return new[len(kept) :]
    return "\n".join(line for line in new.split("\n") if line not in lines)


def unseen_text(before: Screen, screen: Screen) -> str:
    """The screen, and above it whatever scrolled past unseen."""
    count = max(screen.visible, added(before.text, screen.text).count("\n") + 1)
    return "\n".join(screen.text.split("\n")[-count:]).strip("\n") or "(the screen is empty)"


def show(name: str, before: Screen, screen: Screen, remark: str) -> str:
    status = "is running" if screen.exit_code is None else f"ended with exit code {screen.exit_code}"
    return f"{unseen_text(before, screen)}\n[terminal {name} {'; '.join(filter(None, (status, remark)))}]"
