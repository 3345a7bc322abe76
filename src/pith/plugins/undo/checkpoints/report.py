"""An undo or redo, in words for the user."""

from pith.plugins.undo.checkpoints import NOT_COVERED, history
from pith.plugins.undo.checkpoints.planning import DELETED, ONLY_COPY, SET_ASIDE, conflicts, failed
from pith.plugins.undo.checkpoints.turnlog import Restore, TurnLog


def impossible(log: TurnLog, done: Restore) -> bool:
    """True if the turn changed only what undo cannot take back."""
    moved = done.changes and not all(change.of_folder for change in done.changes)
    if done.direction == "redo" or moved or done.renames or done.git.restored:
        return False
    stays = done.left or done.git.stays or log.unrecorded
    return bool(stays) and all(why in (NOT_COVERED, DELETED) for why in done.left.values())


def describe(log: TurnLog, done: Restore) -> str:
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


def with_next_steps(log: TurnLog, done: Restore, logs: list[TurnLog], command: str, prefix: str) -> str:
    """The description, and what to try next. `prefix` is what the front end puts before an option."""
    rows = [describe(log, done)]
    if conflicts(done.left):
        rows.append(f"To overwrite what was left: {command} {prefix}force")
    elif failed(done.left):
        rows.append(f"To try those again: {command} {prefix}force")
    if done.git.offer:
        rows.append(f"To take back the turn's commits, which are not pushed: {command} {prefix}commits")
    if impossible(log, done) and (earlier := history.next_for(logs, "undo")):
        rows.append(f"Nothing was changed. Another {command} takes back the turn before: {earlier.task}")
    return "\n".join(rows)


def capped(rows: list[str], most: int = 40, indent: str = "  ") -> list[str]:
    return rows if len(rows) <= most else [*rows[:most], f"{indent}and {len(rows) - most:,} more"]


def _verb(why: str, changed: bool) -> str:
    return "in part" if changed else {DELETED: "lost", ONLY_COPY: "kept", SET_ASIDE: "kept"}.get(why, "left")
