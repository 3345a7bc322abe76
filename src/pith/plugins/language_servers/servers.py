"""A workspace's language servers. Other plug-ins get them as `agent.state(LanguageServers)`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pith import CodingAgent
from pith.events import Notice
from pith.host.files.lines import to_lf
from pith.host.shell.session import Shell
from pith.plugins.language_servers import programs
from pith.plugins.language_servers.positions import Position, Problem, introduced
from pith.plugins.language_servers.programs import Program, Unavailable
from pith.plugins.language_servers.server import Server

if TYPE_CHECKING:
    from pith.plugins.language_servers.client import Client

WAIT_SECONDS = 1.8  # with room to spare below the two seconds that an edit may be held up
SLOW_SECONDS = 10
Check = asyncio.Task[list[Problem]]


class LanguageServers:
    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self.programs = programs.by_extension(agent)
        self._running: dict[Program, Server] = {}
        self._checks: dict[Check, tuple[Server, float]] = {}  # unfinished, each with the time it began
        self._warn = cache(lambda text: agent.emit(Notice("language_servers", text, "warning")))

    def start(self, path: Path) -> Server | None:
        """Begin to start this file's server, if it has one. The user is told once why one cannot be used."""
        workspace = self._agent.workspace
        if programs.extension(path) in self.programs and path.is_relative_to(workspace.root):
            try:
                return None if workspace.hidden(path) else self._server(path)
            except Unavailable as error:
                self._warn(str(error))
        return None

    async def new_errors(
        self, path: Path, old: str, new: str, unsaved: Mapping[Path, str] | None = None
    ) -> list[Problem]:
        """Those that `new` has and `old` had not; none if the server is slow. No text needs to be on the disk."""
        if not (check := self.check(path, old, new, unsaved)):
            return []
        await self.wait([check])
        return check.result() if check.done() else []

    def check(self, path: Path, old: str, new: str, unsaved: Mapping[Path, str] | None = None) -> Check | None:
        """Begin to look for new errors."""
        if not (server := self.start(path)):
            return None
        others, old, new = dict(unsaved or {}), to_lf(old), to_lf(new)

        async def compare(client: Client) -> list[Problem]:
            before = await client.errors(path, others | {path: old}) if old else []
            return introduced(old, before, new, await client.errors(path, others | {path: new}))

        async def run() -> list[Problem]:
            with suppress(Unavailable):
                return await server.run(compare)
            return []

        check = asyncio.create_task(run())
        self._checks[check] = server, time.monotonic()
        check.add_done_callback(self._checks.pop)
        return check

    async def wait(self, checks: Sequence[Check]) -> None:
        """Not for a server that has been busy with one check for longer than a start takes."""
        overdue = time.monotonic() - SLOW_SECONDS
        slow = {server for server, began in self._checks.values() if began <= overdue}
        if hopeful := [check for check in checks if check in self._checks and self._checks[check][0] not in slow]:
            await asyncio.wait(hopeful, timeout=WAIT_SECONDS)

    async def find(self, at: Position, text: str, *, references: bool) -> list[Position]:
        """Raises Unavailable."""
        return await self._server(at.path).run(lambda client: client.find(at, text, references=references))

    async def close(self) -> None:
        if tasks := [*self._checks, *(server.task for server in self._running.values())]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._shell.close()
            self._running.clear()

    def _server(self, path: Path) -> Server:
        if not (program := self.programs.get(programs.extension(path))):
            raise Unavailable(f"No language server is installed for {path.name}.")
        programs.check_allowed(self._agent, program)
        if program not in self._running:
            self._running[program] = Server(program, programs.options(self._agent, program), self._shell, self._warn)
        return self._running[program]

    @cached_property
    def _shell(self) -> Shell:
        """Not the model's own: its exports must not reach a server, and a server is not one of its jobs."""
        workspace = self._agent.workspace
        scratch = workspace.boundary.make_temp() / f"servers-{self._agent.journal.id}"
        shell = Shell(workspace.root, scratch)
        # The usual caches are read-only in this sandbox.
        caches = {name: str(scratch / name) for name in ("CARGO_TARGET_DIR", "GOCACHE", "GOPLSCACHE")}
        shell.environment, shell.sandbox = workspace.shell.environment | caches, workspace.shell.sandbox
        return shell
