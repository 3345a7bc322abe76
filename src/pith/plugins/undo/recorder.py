"""Records what each changing call does to files, so that just that, and nobody else's work, can be taken back."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count, islice, takewhile
from pathlib import Path
from typing import TypeVar

from pith import CodingAgent, Effects
from pith.events import Notice
from pith.plugins.undo import UndoSettings, checkpoints
from pith.plugins.undo.checkpoints import CheckpointError, history
from pith.plugins.undo.checkpoints.inventory import named_by, parents
from pith.plugins.undo.checkpoints.pruning import prune
from pith.plugins.undo.checkpoints.report import capped
from pith.plugins.undo.checkpoints.snapshots import TooLarge
from pith.plugins.undo.checkpoints.turnlog import TurnLog

T = TypeVar("T")
SLOW_SECONDS = 1.5
PRUNED_EVERY = 3600  # seconds


class Recorder:
    """Keeps the log of the running turn."""

    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self._store = checkpoints.of(agent.workspace)
        self._log: TurnLog | None = None
        self._numbers = count(1)
        self._began: dict[int, float] = {}
        self._notified: set[str] = set()
        self._tree: str | None = None  # the turn's latest checkpoint: what it covers stays covered

    async def close_crashed_turns(self) -> None:
        """Soon, before later changes could be mistaken for theirs. Listing a turn closes it."""
        await asyncio.to_thread(lambda: list(islice(history.turns(self._store), history.RECENT)))

    async def begin(self, effects: Effects, folder: Path) -> int:
        """`folder` is where a command will start."""
        log, store = self._log or await self._begin_log(), self._store
        tree = inventory = None
        names: list[str] = []
        if effects.command or not effects.writes:
            if tree := await self._take(log):
                inventory, names = await self._note_uncovered(log, effects.command or "", folder)
        elif any(path.name == ".gitignore" for path in effects.writes):
            with suppress(TooLarge):  # so that the folders which it hides stay covered for this turn
                self._tree = await asyncio.to_thread(store.take, None, self._tree)
        for path in effects.writes:
            places = path, *takewhile(lambda parent: not os.path.lexists(parent), path.parents)
            names += map(self._agent.workspace.relative, places)
        files = {name: store.save(name, whole=True) for name in names}
        for name, entry in files.items():
            if entry and not entry.covered:
                self._notify_once(f"Undo cannot take back a change to {name}: it is too large to copy, or unreadable.")
        log.add("begin", number=(number := next(self._numbers)), tree=tree, files=files, inventory=inventory)
        self._began[number] = time.time()
        return number

    async def end(self, number: int) -> set[str]:
        """The files that the call changed."""
        log, store = self._log, self._store
        if not log or not (start := log.open_calls.get(number)):
            return set()
        try:
            result = await _uninterrupted(lambda: start.result(store)) if start.tree else start.result(store)
            changes, began = result.changes, self._began.pop(number)
            if changes and start.tree:
                others = history.written_by_others(log, began)
                changes = [change for change in changes if (change.path, change.new) not in others]
            log.add("end", number=number, changes=changes, uncovered=result.uncovered, git=result.git)
        except (CheckpointError, OSError) as error:
            self._notify_once(f"Cannot save what the call changed: {error}. Undo will ask before it takes that back.")
            return set()
        paths = {change.path for change in changes if not change.of_folder}
        self._agent.turn.changed |= paths
        return paths

    def end_turn(self) -> set[str]:
        """The files that were changed and are now as they were, such as after a failed attempt."""
        log, self._log, self._tree = self._log, None, None
        store, unchanged = self._store, set()
        if log:
            with suppress(CheckpointError):
                for path, net in log.by_path.items():
                    exists = os.path.lexists(store.root / path)
                    if store.save(path, net.change.covered) == net.first if net.first else not exists:
                        unchanged.add(path)
            log.end()
        return unchanged

    def close(self) -> None:
        self.end_turn()
        self._store.close()
        mark, settings = self._store.path / "pruned", self._agent.settings_of(UndoSettings)
        with suppress(OSError):
            if not mark.exists() or mark.stat().st_mtime < time.time() - PRUNED_EVERY:
                mark.touch(0o600)
                prune(self._store.path, settings.undo_days, settings.undo_megabytes * 1_000_000)

    async def _begin_log(self) -> TurnLog:
        agent, store = self._agent, self._store
        await self.close_crashed_turns()
        if not self._log:
            asked = [record for record in agent.journal.branch() if record.kind == "user"]
            task = history.title(asked[-1]) if asked else ""
            with store.using():
                self._log = TurnLog.begin(store.path / "turns", agent.journal.id, task)
            agent.record(history.TURN_RECORD, self._log.id)
        return self._log

    async def _take(self, log: TurnLog) -> str | None:
        cancelled = threading.Event()
        slow = "Saving a checkpoint of the workspace. Later ones copy only what has changed."
        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._notify_once, slow, False)
        try:
            self._tree = await asyncio.to_thread(self._store.take, cancelled, self._tree)
        except TooLarge as error:
            log.add("unrecorded", reason=str(error))
            self._notify_once(f"{error}, so undo covers what write and edit change, but not what commands change.")
            return None
        finally:
            cancelled.set()
            timer.cancel()
        return self._tree

    async def _note_uncovered(self, log: TurnLog, command: str, folder: Path) -> tuple[str, list[str]]:
        """Names what the checkpoint left out. Gives its inventory, and the files in it that this turn has copies of."""
        store, workspace = self._store, self._agent.workspace
        uncovered = store.uncovered()
        if new := sorted({*uncovered} - {*log.uncovered}):
            log.add("uncovered", paths=new)
        if unreported := [path for path in uncovered if path not in self._notified]:
            self._notified.update(unreported)
            self._notify_once(
                f"Undo does not cover what commands change in: {', '.join(capped(unreported, 30, ''))}.", False
            )
        roots = {path.rstrip("/") for path in uncovered}
        added = [str(path) for path in workspace.boundary.added if not store.root.is_relative_to(path)]
        named = named_by(command, folder, workspace, roots)
        inventory = await asyncio.to_thread(lambda: store.save_inventory(store.inventory(added, named)))
        written = {path for path, entry in log.written if entry and entry.covered and not entry.is_folder}
        return inventory, [path for path in written if os.path.isabs(path) or roots & {path, *parents(path)}]

    def _notify_once(self, text: str, warning: bool = True) -> None:
        if text not in self._notified:
            self._notified.add(text)
            self._agent.emit(Notice("undo", text, "warning" if warning else "info"))


async def _uninterrupted(work: Callable[[], T]) -> T:
    """Run in a thread. An interrupt waits until this is done, or a finished call's result would be lost."""
    future = asyncio.get_running_loop().run_in_executor(None, work)
    interrupted = False
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            interrupted = True
    if interrupted and (task := asyncio.current_task()):
        task.uncancel()
        task.cancel()
    return future.result()
