"""`pith sessions`: list, show or remove this folder's sessions."""

import argparse
import re
import sys
import time
from pathlib import Path

from pith import Call, JournalError, Result, events
from pith.agent import sessions
from pith.core.journal import Journal
from pith.host.folders import Folders
from pith.host.replay import replay
from pith.host.words import count, fenced, headline, one_line
from pith.ui.lines import visible
from pith.ui.mentions import without_attachments

_AGES = ((86400, "d"), (3600, "h"), (60, "min"))


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="pith sessions", description="The sessions that began in this folder.")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="list them, the latest first (the default)")
    listing.add_argument("--words", action="store_true", help=argparse.SUPPRESS)  # for shell completion
    about = "a session's name or id, any unique part of its id, or 'latest'"
    actions.add_parser("show", help="print one as Markdown").add_argument("id", nargs="?", default="latest", help=about)
    actions.add_parser("remove", aliases=["rm"], help="delete some permanently").add_argument(
        "id", nargs="+", help=about
    )
    flags = parser.parse_args(arguments)
    folders, root = Folders.find(), Path.cwd().resolve()
    if not (paths := sessions.recent(folders, root)):
        print(f"There are no sessions in {root}. Sessions belong to the folder they began in.", file=sys.stderr)
        return 0 if flags.action in (None, "list") else 1
    if flags.action == "show":
        path = sessions.choose(paths, flags.id)
        text = as_markdown(sessions.read(path), path.stem)
        print(visible(text) if sys.stdout.isatty() else text, end="")
    elif flags.action in ("remove", "rm"):
        if not all(wanted.strip() for wanted in flags.id):  # as from a variable that was not set
            raise JournalError("An empty id names no session. Nothing was removed.")
        for path in dict.fromkeys([sessions.choose(paths, wanted, unique=True) for wanted in flags.id]):
            sessions.remove(path)
            print(f"Removed {path.stem}.")
    elif getattr(flags, "words", False):
        # A shell would expand any other name.
        names = (name for path in paths if re.fullmatch(r"[\w.-]+", name := sessions.summary(path).name))
        print(*dict.fromkeys(names), *(path.stem for path in paths), sep="\n")
    else:
        for path in paths:
            print(visible(describe(sessions.summary(path))))
    sys.stdout.flush()
    return 0


def describe(summary: sessions.Summary, *, short: bool = False) -> str:
    """One line. The short form has only the random end of the id, which is enough to name it."""
    name = summary.id.rpartition("-")[2] if short else summary.id
    task = one_line(without_attachments(summary.first_task), 200 if short else 60)
    if summary.name:
        task = f"[{summary.name}] {task}"
    return f"{name}  {_age(summary.changed):>10}  {count(summary.turns, 'turn'):>8}  {task}"


def _age(moment: float) -> str:
    seconds = time.time() - moment
    return next((f"{int(seconds // size)} {unit} ago" for size, unit in _AGES if seconds >= size), "just now")


def as_markdown(journal: Journal, session: str) -> str:
    parts, speaker = [f"# pith session {session}"], ""
    for event in replay(journal.branch()):
        match event:
            case events.TurnStarted(message) | events.Noted(message) if message.by_user:
                who, text = "You", without_attachments(message.text)
            case events.Replied(reply):
                who, text = "pith", _close_fence(reply.text.strip())
            case events.CallFinished(call, result):
                who, text = "pith", _call_as_markdown(call, result)
            case _:
                continue
        if text:
            parts.append(text if who == speaker else f"## {who}\n\n{text}")
            speaker = who
    return "\n\n".join(parts) + "\n"


def _call_as_markdown(call: Call, result: Result) -> str:
    title = headline(call).replace("`", "'")
    outcome = "" if result.status == "ok" else f" ({result.status})"
    command = f"$ {call.arguments['command']}\n" if "command" in call.arguments else ""
    body = fenced(result.diff, "diff") if result.diff else fenced(command + result.text, "text")
    return f"`{title}`{outcome}\n\n{body}"


def _close_fence(text: str) -> str:
    """A reply that was cut off inside a code block must not swallow the rest of the page."""
    return f"{text}\n```" if len(re.findall(r"(?m)^ *```", text)) % 2 else text
