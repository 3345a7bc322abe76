"""`pith undo`: revert the changes of the last turn in this folder, whichever session made them."""

import argparse
import sys
from pathlib import Path

from pith.host.folders import Folders
from pith.host.workspace import Workspace
from pith.plugins.undo import checkpoints
from pith.plugins.undo.checkpoints import history, planning, report, restoring
from pith.plugins.undo.checkpoints.turnlog import Direction
from pith.ui.lines import visible


def main(arguments: list[str]) -> int:
    return run("undo", "Revert the last turn's changes to files. Run it again for the turn before.", arguments)


def run(direction: Direction, about: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"pith {direction}",
        description=about,
        epilog="exit codes: 0 done, 1 nothing could be done or an error, 4 some files were left or lost",
    )
    parser.add_argument("-f", "--force", action="store_true", help="also overwrite files that have changed since")
    if direction == "undo":
        parser.add_argument("--commits", action="store_true", help="also revert the turn's unpushed commits")
    options = parser.parse_args(arguments)
    force, commits = options.force, direction == "undo" and options.commits
    store = checkpoints.of(Workspace(Path.cwd(), Folders.find()))
    try:
        logs = list(history.turns(store))
        if not (log := history.next_for(logs, direction, force, commits)):
            where = "" if logs else " Turns belong to the folder that pith was started in."
            raise checkpoints.CheckpointError(f"There is nothing to {direction} in {store.root}.{where}")
        done = restoring.apply(store, log, direction, force, commits)
    except checkpoints.CheckpointError as error:
        print(f"pith: {_printable(str(error))}", file=sys.stderr)
        return 1
    finally:
        store.close()
    print(_printable(report.with_next_steps(log, done, logs, f"pith {direction}", "--")))
    if report.impossible(log, done) or planning.failed(done.left):
        return 1
    return 4 if any(why != checkpoints.NOT_COVERED for why in done.left.values()) else 0


def _printable(text: str) -> str:
    """A file's name need not be valid text."""
    return visible(text.encode(errors="replace").decode())
