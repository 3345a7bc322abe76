"""One interactive program in a tmux server of its own.

Server and clients all run through the workspace's shell, so they are confined like any command.
"""

import asyncio
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pith import ToolError
from pith.host.shell.process import Process
from pith.host.workspace import Workspace

COLUMNS, ROWS = 120, 40
SCROLLBACK = 200  # lines that are read above the screen
CLIENT_SECONDS = 10
# The inner shell may exec or exit. The outer one outlives Ctrl-C, and waits so that tmux reads the last output.
# It leaves the exit code in the title, since tmux may call a pane dead before it has learnt the status.
_RUNNER = r'trap : INT QUIT; bash --norc -c "$PITH_PROGRAM"; printf "\033]2;exit %s\007" $?; sleep 0.05'
_KEYS = {
    name.lower(): name
    for name in (
        *("Enter", "Escape", "Tab", "BTab", "Space", "BSpace", "DC", "Up", "Down", "Left", "Right"),
        *("Home", "End", "PageUp", "PageDown", *(f"F{number}" for number in range(1, 13))),
    )
} | {"return": "Enter", "esc": "Escape", "backspace": "BSpace", "delete": "DC"}


def key_name(key: str) -> str:
    """tmux's name for a key that a model named. tmux would type an unknown name out as text."""
    if len(key) == 1 and key.isprintable():
        return key
    if named := _KEYS.get(key.lower().removeprefix("arrow")):
        return named
    if chord := re.fullmatch(r"(?i)(?:(c|ctrl|control)[-+]|(\^)|(?:m|alt|meta)[-+])(.+)", key):
        rest = key_name(chord[3])
        return f"C-{rest.lower() if len(rest) == 1 else rest}" if chord[1] or chord[2] else f"M-{rest}"
    raise ToolError(f"{key!r} is not a key. Use line for text. Keys are single characters, Enter, Up, Escape, C-c...")


class Screen(NamedTuple):
    text: str  # with the scrollback, and with wrapped lines joined so that a secret stays in one piece
    visible: int  # how many of its last lines are on the screen
    exit_code: str | None  # None while the program runs


class Tmux:
    def __init__(self, program: str, workspace: Workspace) -> None:
        self._shell = workspace.shell
        # Whole paths, since a later command may export another PATH or TMPDIR.
        self._path = shlex.quote(str(workspace.boundary.make_temp() / f"tmux-{os.urandom(4).hex()}"))
        self._tmux = f"{shlex.quote(program)} -u -S {self._path}"
        self._server: Process | None = None
        self.last_screen = Screen("", 0, None)  # as the model last saw it

    async def start(self, command: str) -> None:
        errors: list[str] = []
        # In the foreground, the server stays in a process group that ends with pith.
        serve = f"PITH_PROGRAM={shlex.quote(command)} exec {self._tmux} -f /dev/null -D"
        self._server = await self._shell.start(f"unset TMUX TMUX_PANE; {serve}", errors.append)
        options = "set -g remain-on-exit on \\; set -g remain-on-exit-format '' \\; set -g status off"
        session = f"new-session -d -x {COLUMNS} -y {ROWS} bash --norc -c {shlex.quote(_RUNNER)}"
        up = f"for _ in {{1..100}}; do [ -S {self._path} ] && break; sleep 0.05; done"
        try:
            await self._client(f"{up}; {self._tmux} -N {options} \\; {session}")
        except ToolError as error:
            await self.close()
            raise ToolError(f"{error} {''.join(errors)}\nThe terminal needs tmux 3.3 or newer.") from None
        except asyncio.CancelledError:
            await self.close()
            raise

    async def type(self, text: str) -> None:
        """As a paste, since tmux would read words such as `Enter` or a last `;` in an argument."""
        await self._client(f"printf %s {shlex.quote(text)} | {self._tmux} -N load-buffer - \\; paste-buffer -d")

    async def press(self, keys: Sequence[str]) -> None:
        words = (key[:-1] + "\\;" if key.endswith(";") else key for key in keys)
        await self._client(f"{self._tmux} -N send-keys -- {shlex.join(words)}")

    async def screen(self) -> Screen:
        state = "display -p '#{pane_dead}:#{history_size}:#{pane_title}'"
        output = await self._client(f"{self._tmux} -N {state} \\; capture-pane -p -J -S -{SCROLLBACK}")
        head, _, text = output.partition("\n")
        dead, history, title = head.split(":", 2)
        code = title.removeprefix("exit ") if title.startswith("exit ") else "unknown"
        lines = [line.rstrip() for line in text.rstrip().split("\n")]
        visible = min(len(lines), ROWS) if int(history) else len(lines)
        return Screen("\n".join(lines), visible, code if dead == "1" else None)

    async def close(self) -> None:
        if server := self._server:
            self._server = None
            try:
                with suppress(ToolError):  # a program may ignore the hang-up that the server's end sends it
                    kill = "if -F '#{pane_dead}' '' \"run 'kill -s KILL -- -#{pane_pid} 2>/dev/null; true'\""
                    await self._client(f"{self._tmux} -N {kill} \\; kill-server; rm -f {self._path}")
            finally:
                await server.stop()

    async def _client(self, command: str) -> str:
        output: list[str] = []
        code = await self._shell.run_aside(command, output.append, CLIENT_SECONDS)
        if code is None:
            raise ToolError("tmux did not answer. Close this terminal, and start it again.")
        if code:
            raise ToolError(f"tmux failed: {''.join(output).strip()}.")
        return "".join(output)
