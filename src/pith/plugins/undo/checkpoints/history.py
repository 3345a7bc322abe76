"""A workspace's turns, and which of them an undo or redo is for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from pith import Record, UserMessage
from pith.core.journal import Journal
from pith.host.workspace import Workspace
from pith.plugins.undo import checkpoints
from pith.plugins.undo.checkpoints import Change, CheckpointError, Checkpoints
from pith.plugins.undo.checkpoints.objects import Entry
from pith.plugins.undo.checkpoints.planning import disputed, failed
from pith.plugins.undo.checkpoints.turnlog import Direction, Net, TurnLog

TURN_RECORD = "undo.turn"  # in a session's journal: the id of a turn's log
LOGS = "[0-9]*.jsonl"
RECENT = 10  # turns, among which may be one that is running or has just crashed


def turns(store: Checkpoints, only: Collection[str] | None = None) -> Iterator[TurnLog]:
    """The turns that changed something, or are still running. The newest comes first."""
    store.objects.check_version()
    for path in sorted((store.path / "turns").glob(LOGS), reverse=True):
        if only is None or path.stem in only:
            log = TurnLog(path)
            if log.spans:
                with suppress(CheckpointError, FileNotFoundError), log.claimed(patience=0.05):
                    log.settle(store)
            if log.had_effect():
                yield log


def moved_turns(store: Checkpoints, only: Iterable[str]) -> Iterator[TurnLog]:
    """Those that have been undone at some time. This is quick, as it runs before each turn's first request."""
    for path in (store.path / "turns" / f"{turn}.jsonl" for turn in only):
        with suppress(OSError, CheckpointError):
            if b'"kind":"moved"' in path.read_bytes():
                yield TurnLog(path)


def written_by_others(log: TurnLog, since: float) -> set[tuple[str, Entry | None]]:
    """What other sessions' file tools may have written since then. A command that ran meanwhile did not do that."""
    written = set()
    for path in sorted(log.path.parent.glob(LOGS))[-RECENT:]:
        with suppress(OSError, CheckpointError):
            if path != log.path and path.stat().st_mtime >= since:
                written |= TurnLog(path).written
    return written


def of_session(journal: Journal) -> dict[str, int]:
    """A session's turns, each with the record that names it. Of every branch, as the files know only one past."""
    return {record.read(str): record.id for record in journal.records.values() if record.kind == TURN_RECORD}


def next_to_move(logs: Iterable[TurnLog], direction: Direction) -> TurnLog | None:
    if direction == "undo":
        return next((log for log in logs if not log.undone), None)
    return max((log for log in logs if log.undone), key=lambda log: log.moves[-1].time, default=None)


def left_unfinished(logs: list[TurnLog], direction: Direction, force: bool, commits: bool) -> TurnLog | None:
    """The turn of the last move, if that left what one of these options is for, and nothing has happened since."""
    last = max((log for log in logs if log.moves), key=lambda log: log.moves[-1].time, default=None)
    if not last or (move := last.moves[-1]).direction != direction or logs[0].began > move.time:
        return None
    return last if (force and (disputed(move.left) or failed(move.left))) or (commits and move.git.stays) else None


def session_changes(store: Checkpoints, journal: Journal) -> list[Change]:
    """From what each file was before the session's calls first changed it, to what it is now."""
    nets: dict[str, Net] = {}
    for log in turns(store, of_session(journal)):
        if not log.undone:
            nets |= {net.change.path: net for net in log.changed() if net.sure and not net.change.of_folder}
    changes = (Change(path, net.first, store.save(path, net.change.covered)) for path, net in sorted(nets.items()))
    return [change for change in changes if change.old != change.new and not change.of_folder]


def running_turn(store: Checkpoints, journal: Journal) -> TurnLog | None:
    return next(turns(store, list(of_session(journal))[-1:]), None)


def changed_files(workspace: Workspace, journal: Journal) -> list[str]:
    """The files that a session changed, by tool or by command, and that still differ."""
    return [change.path for change in session_changes(checkpoints.of(workspace), journal)]


def title(asked: Record) -> str:
    """A turn in a few words, from the journal's record of its task."""
    words = " ".join(asked.read(UserMessage).text.split())
    return words if len(words) <= 70 else f"{words[:70]}..."
