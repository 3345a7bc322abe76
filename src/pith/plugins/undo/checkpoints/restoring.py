"""Applies an undo or redo: renames, stashes, files and commits."""

import errno
import os
import time
from collections.abc import Collection
from contextlib import suppress

from pith.host import git
from pith.plugins.undo.checkpoints import Checkpoints, behind_a_link, gitstate
from pith.plugins.undo.checkpoints.gitstate import Reset
from pith.plugins.undo.checkpoints.inventory import parents
from pith.plugins.undo.checkpoints.planning import ONLY_COPY, UndoPlan, plan_redo, plan_undo
from pith.plugins.undo.checkpoints.turnlog import Direction, GitReport, Rename, Restore, TurnLog


def apply(
    store: Checkpoints, log: TurnLog, direction: Direction, force: bool, commits: bool, confirmed: Collection[str] = ()
) -> Restore:
    """If this is cut short, the turn still counts as not moved, and the next try finishes the job."""
    with store.using(), log.locked():
        log.close_crashed_calls(store)
        if direction == "undo":
            named = [path for path, why in log.restores[-1].left.items() if why == ONLY_COPY] if log.undone else []
            planned = plan_undo(store, log, force, {*confirmed, *named} if force else ())
        else:
            planned = plan_redo(store, log, force)
        log.add("moving", changes=planned.changes, renames=planned.renames)
        done = _undo(store, log, planned, commits, force) if direction == "undo" else _redo(store, log, planned)
        log.add("moved", direction=direction, time=done.time, left=done.left, git=done.git)
    return done


def roll_back(store: Checkpoints, log: TurnLog) -> Restore:
    """In mid-turn: takes back the turn's calls so far, with their own commits. The log is not written to."""
    with store.using():
        return _undo(store, log, plan_undo(store, log), commits=True, force=False)


def own_commits(store: Checkpoints, log: TurnLog) -> list[Reset]:
    states = store.repositories.read(log.git)
    found = (gitstate.own_commits(store.root, name, log.git[name], now) for name, now in states.items())
    return [reset for reset in found if reset]


def _undo(store: Checkpoints, log: TurnLog, planned: UndoPlan, commits: bool, force: bool) -> Restore:
    renames, errors = _rename_all(store, planned.renames)
    renamed = not errors
    restored = []
    for name, now in store.repositories.read(log.git).items():
        for commit, message in gitstate.dropped_stashes(log.git[name], now):
            try:
                folder = store.root / name
                git.run(folder, "stash", "store", "-q", "-m", message, commit, env=git.identity(folder))
                restored.append(f'the stash "{message}"')
            except git.GitError as error:
                errors[f"stash {commit[:7]}"] = str(error)
    if not renamed or (errors and not force):  # the plan counts on all of that being back
        return Restore("undo", time.time(), [], errors, renames, GitReport([], restored, []))
    done = _restore(store, "undo", planned)
    resets = own_commits(store, log) if commits else []
    report = _reset_all(store, resets, restored)
    for name, now in store.repositories.read(log.git).items():
        rows = gitstate.remaining_changes(store.root / name, log.git[name], now)
        report.stays.extend(f"in {name}: {row}" if name else row for row in rows)
    return done._replace(renames=renames, git=report._replace(offer=not resets and bool(own_commits(store, log))))


def _redo(store: Checkpoints, log: TurnLog, planned: UndoPlan) -> Restore:
    done = _restore(store, "redo", planned)
    renames, errors = _rename_all(store, planned.renames)
    for folder in (folder for source, _ in renames for folder in parents(source) if folder in log.deleted):
        with suppress(OSError):
            (store.root / folder).rmdir()
    resets = [
        reset._replace(old=reset.new, new=reset.old) for restore in log.last_undo() for reset in restore.git.resets
    ]
    return done._replace(left=done.left | errors, renames=renames, git=_reset_all(store, resets, []))


def _restore(store: Checkpoints, direction: Direction, planned: UndoPlan) -> Restore:
    failed = store.restore(planned.changes)
    folders = {change.path for change in planned.changes if change.of_folder}  # one with new files in it just stays
    left = planned.left | {path: why for path, why in failed.items() if path not in folders}
    changes = [change for change in planned.changes if change.path not in failed]
    return Restore(direction, time.time(), changes, left, [], GitReport([], [], []))


def _reset_all(store: Checkpoints, resets: list[Reset], restored: list[str]) -> GitReport:
    report = GitReport([], restored, [])
    for reset in resets:
        try:
            gitstate.reset(store.root, reset)
        except git.GitError as error:
            report.stays.append(f"the commits could not be moved: {error}")
        else:
            report.resets.append(reset)
            restored.append(reset.describe())
    return report


def _rename_all(store: Checkpoints, renames: list[Rename]) -> tuple[list[Rename], dict[str, str]]:
    """Those that were made, and the reason for each that was not. No file is ever replaced."""
    done, errors = [], {}
    for rename in renames:
        source, target = store.root / rename.source, store.root / rename.target
        try:
            if behind_a_link(source) or behind_a_link(target):
                raise OSError(errno.ELOOP, "a link has taken its folder's place")
            if not os.path.lexists(source) and os.path.lexists(target):
                continue  # an earlier try made it
            if target.is_symlink() or (target.exists() and not target.is_dir()):
                raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
            target.parent.mkdir(parents=True, exist_ok=True)
            os.rename(source, target)
            done.append(rename)
        except OSError as error:
            errors[rename.source] = f"cannot be moved to {rename.target}: {error.strerror}"
    return done, errors
