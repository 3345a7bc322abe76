"""`pith sessions`: list, show or remove this folder's sessions."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

from pith.agent import sessions
from pith.core.journal import JournalError
from pith.host.folders import Folders
from pith.host.words import count, one_line
from pith.ui.lines import visible
from pith.ui.mentions import without_attachments
from pith.ui.story import as_markdown

_AGES = ((86400, "d"), (3600, "h"), (60, "min"))


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pith sessions", description="The sessions that began in this folder.")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    actions.add_parser("list", help="list them, the latest first (the default)")
    about = "a session's id, any part of it that is unique, or 'latest'"
    actions.add_parser("show", help="print one as Markdown").add_argument("id", nargs="?", default="latest", help=about)
    actions.add_parser("remove", aliases=["rm"], help="delete some for good").add_argument("id", nargs="+", help=about)
    return parser


def main(arguments: list[str]) -> int:
    flags = parser().parse_args(arguments)
    folders, root = Folders.find(), Path.cwd().resolve()
    if not (paths := sessions.recent(folders, root)):
        print(f"There are no sessions in {root}. Sessions belong to the folder they began in.", file=sys.stderr)
        return 0 if flags.action in (None, "list") else 1
    if flags.action == "show":
        _show(sessions.choose(paths, flags.id))
    elif flags.action in ("remove", "rm"):
        if not all(wanted.strip() for wanted in flags.id):  # as from a variable that was not set
            raise JournalError("An empty id names no session. Nothing was removed.")
        for path in dict.fromkeys([sessions.choose(paths, wanted) for wanted in flags.id]):
            sessions.remove(path)
            print(f"Removed {path.stem}.")
    else:
        for path in paths:
            print(visible(describe(sessions.summary(path))))
    sys.stdout.flush()
    return 0


def describe(summary: sessions.Summary, *, short: bool = False) -> str:
    """One line. The short form has only the random end of the id, which is enough to name it."""
    name = summary.id.rpartition("-")[2] if short else summary.id
    task = one_line(without_attachments(summary.first_task), 200 if short else 60)
    return f"{name}  {_age(summary.changed):>10}  {count(summary.turns, 'turn'):>8}  {task}"


def _age(moment: float) -> str:
    seconds = time.time() - moment
    return next((f"{int(seconds // size)} {unit} ago" for size, unit in _AGES if seconds >= size), "just now")


def _show(path: Path) -> None:
    text = as_markdown(path.stem, sessions.read(path).branch())
    print(visible(text) if sys.stdout.isatty() else text, end="")
