"""An undo or redo, in words for the user."""

from __future__ import annotations

from pith.plugins.undo.checkpoints import NOT_COVERED
from pith.plugins.undo.checkpoints.planning import DELETED, ONLY_COPY, SET_ASIDE, disputed, failed
from pith.plugins.undo.checkpoints.turnlog import Move, TurnLog


def impossible(log: TurnLog, done: Move) -> bool:
    """True if the turn changed only what undo cannot take back."""
    moved = done.changes and not all(change.of_folder for change in done.changes)
    if done.direction == "redo" or moved or done.renames or done.git.restored:
        return False
    stays = done.left or done.git.stays or log.unrecorded
    return bool(stays) and all(why in (NOT_COVERED, DELETED) for why in done.left.values())


def describe(log: TurnLog, done: Move) -> str:
    title = "Redid" if done.direction == "redo" else "Cannot undo" if impossible(log, done) else "Undid"
    rows = [f"{title}: {log.task}"]
    rows += capped([f"  moved    {source} to {target}" for source, target in done.renames])
    verbs = {change.path: "restored" if change.new else "removed" for change in done.changes if not change.of_folder}
    rows += capped([f"  {verb:<9}{path}" for path, verb in verbs.items() if path not in done.left])
    rows += [f"  restored {what}" for what in done.git.restored]
    for reason in dict.fromkeys(done.left.values()):  # capped one by one, so that none hides another
        paths = (path for path, why in done.left.items() if why == reason)
        rows += capped([f"  {_verb(reason, path in verbs):<9}{path} ({reason})" for path in paths])
    if len(rows) == 1 and not done.git.stays and not log.unrecorded:
        rows.append("  no file needed to change")
    if done.git.stays:
        rows += ["These changes to git stay:", *capped([f"  {row}" for row in done.git.stays], 10)]
    if done.direction == "undo" and log.unrecorded:
        rows.append(f"What its commands changed stays: {log.unrecorded}.")
    if done.direction == "undo" and log.uncovered and not log.inventory:
        rows.append(f"Not covered, in case a command changed them: {', '.join(capped(log.uncovered, 8, ''))}")
    return "\n".join(rows)


def next_steps(log: TurnLog, done: Move, earlier: TurnLog | None, command: str, force: str, commits: str) -> list[str]:
    """The last three arguments are the front end's spelling of the command and of its options."""
    rows = []
    if disputed(done.left):
        rows.append(f"To overwrite what was left: {command} {force}")
    elif failed(done.left):
        rows.append(f"To try those again: {command} {force}")
    if done.git.offer:
        rows.append(f"To take back the turn's commits, which are not pushed: {command} {commits}")
    if earlier and impossible(log, done):
        rows.append(f"Nothing was changed. Another {command} takes back the turn before: {earlier.task}")
    return rows


def capped(rows: list[str], most: int = 40, indent: str = "  ") -> list[str]:
    return rows if len(rows) <= most else [*rows[:most], f"{indent}and {len(rows) - most:,} more"]


def _verb(why: str, changed: bool) -> str:
    return "in part" if changed else {DELETED: "lost", ONLY_COPY: "kept", SET_ASIDE: "kept"}.get(why, "left")
