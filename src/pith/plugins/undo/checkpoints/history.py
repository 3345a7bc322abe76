"""A workspace's turns, and which of them an undo or redo is for."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from pith import CodingAgent, Record, UserMessage
from pith.plugins.undo import checkpoints
from pith.plugins.undo.checkpoints import Change, CheckpointError, Checkpoints
from pith.plugins.undo.checkpoints.objects import Entry
from pith.plugins.undo.checkpoints.planning import conflicts, failed
from pith.plugins.undo.checkpoints.turnlog import Direction, NetChange, TurnLog

TURN_RECORD = "undo.turn"  # in a session's journal: the id of a turn's log
LOGS = "[0-9]*.jsonl"
RECENT = 10  # turns, among which may be one that is running or has just crashed


def turns(store: Checkpoints, only: Collection[str] | None = None) -> Iterator[TurnLog]:
    """The turns that changed something, or are still running. The newest comes first."""
    store.objects.check_version()
    for path in sorted((store.path / "turns").glob(LOGS), reverse=True):
        if only is None or path.stem in only:
            log = TurnLog(path)
            if log.open_calls:
                with suppress(CheckpointError, FileNotFoundError), log.locked(timeout=0.05):
                    log.close_crashed_calls(store)
            if log.had_effect():
                yield log


def undone_turns(store: Checkpoints, only: Iterable[str]) -> Iterator[TurnLog]:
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


def of_session(agent: CodingAgent) -> dict[str, int]:
    """A session's turns, each with the record that names it. Of every branch, since files do not branch."""
    return {record.read(str): record.id for record in agent.journal.records.values() if record.kind == TURN_RECORD}


def next_for(logs: list[TurnLog], direction: Direction, force: bool = False, commits: bool = False) -> TurnLog | None:
    """The turn to undo or redo. It is the same one again if an option is for what was just left of that."""
    latest_first = sorted((log for log in logs if log.restores), key=lambda log: log.restores[-1].time, reverse=True)
    for log in latest_first[:1]:
        last = log.restores[-1]
        unfinished = (force and (conflicts(last.left) or failed(last.left))) or (commits and last.git.stays)
        if unfinished and last.direction == direction and logs[0].began <= last.time:
            return log
    if direction == "undo":
        return next((log for log in logs if not log.undone), None)
    return next((log for log in latest_first if log.undone), None)


def session_changes(store: Checkpoints, agent: CodingAgent) -> list[Change]:
    """From what each file was before the session's calls first changed it, to what it is now."""
    nets: dict[str, NetChange] = {}
    for log in turns(store, of_session(agent)):
        if not log.undone:
            nets |= {net.change.path: net for net in log.changed() if net.sure and not net.change.of_folder}
    changes = (Change(path, net.first, store.save(path, net.change.covered)) for path, net in sorted(nets.items()))
    return [change for change in changes if change.old != change.new and not change.of_folder]


def running_turn(store: Checkpoints, agent: CodingAgent) -> TurnLog | None:
    return next(turns(store, list(of_session(agent))[-1:]), None)


def changed_files(agent: CodingAgent) -> list[str]:
    """The files that a session changed, by tool or by command, and that still differ."""
    return [change.path for change in session_changes(checkpoints.of(agent.workspace), agent)]


def title(asked: Record) -> str:
    """A turn in a few words, from the journal's record of its task."""
    words = " ".join(asked.read(UserMessage).text.split())
    return words if len(words) <= 70 else f"{words[:70]}..."
