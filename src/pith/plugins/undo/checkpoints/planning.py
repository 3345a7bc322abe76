"""Works out what an undo or redo will do, and changes nothing in the workspace.

Undo removes or overwrites a file only if the state that it returns to is whole, or the file cannot hold what is
missing from that state. Otherwise it restores the file back, or keeps it and says so.
"""

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from pith.plugins.undo.checkpoints import CHANGED_SINCE, NOT_COVERED, Change, CheckpointError, Checkpoints, lost_data
from pith.plugins.undo.checkpoints.inventory import FileInfo, parents
from pith.plugins.undo.checkpoints.lost_data import LostData, Renames, is_lost
from pith.plugins.undo.checkpoints.turnlog import NetChange, Rename, TurnLog

SAVED_MEANWHILE = "also changed by someone else during the turn"
AFTER_A_CRASH = "may have changed after pith was killed"
ONLY_COPY = "may be the only copy of something that undo cannot bring back"
SET_ASIDE = "the turn's version, in case it is the only copy of something; delete it if not"
DELETED = "deleted, and not covered"
MOST_IN_A_FOLDER = 3  # past this many changes in a folder that is not covered, only the folder is named


class UndoPlan(NamedTuple):
    renames: list[Rename]  # an undo makes them before the changes, and a redo after
    changes: list[Change]
    left: dict[str, str]  # path: reason


def conflicts(left: dict[str, str]) -> dict[str, str]:
    """Of the files that an undo or redo leaves, those that `force` would overwrite."""
    reasons = CHANGED_SINCE, SAVED_MEANWHILE, AFTER_A_CRASH, ONLY_COPY
    return {path: why for path, why in left.items() if why in reasons}


def failed(left: dict[str, str]) -> bool:
    """Was any left because of an error?"""
    return any(why not in (NOT_COVERED, DELETED, SET_ASIDE) for why in left.values()) and not conflicts(left)


def plan_undo(store: Checkpoints, log: TurnLog, force: bool = False, confirmed: Collection[str] = ()) -> UndoPlan:
    """Even `force` replaces a possible only copy just if the user was told of it, and so has `confirmed` it."""
    with store.using():
        before = _uncovered_before(store, log)
        renames = lost_data.find_renames(store.root, log, before)
        plan = _plan_files(store, log, log.changed(), renames, force)
        _leave_damaged(store, plan)
        plan.changes.extend(_moved_into_uncovered(store, log, renames, plan))
        _keep_only_copies(store, log, plan, lost_data.find(log, before, renames), confirmed)
        plan = plan._replace(left=_uncovered_left(log, renames, plan) | plan.left)
        _set_aside(store, log, renames, plan)
    return plan


def plan_redo(store: Checkpoints, log: TurnLog, force: bool = False) -> UndoPlan:
    changes: dict[str, Change] = {}
    for restore in log.last_undo():
        for change in reversed(restore.changes):
            changes[change.path] = changes.get(change.path, change)._replace(old=change.old)
    with store.using():
        plan = _plan_files(
            store, log, [NetChange(one.old, one) for one in changes.values()], Renames(store.root), force
        )
    back = [Rename(target, source) for restore in log.last_undo() for source, target in reversed(restore.renames)]
    return plan._replace(renames=list(dict.fromkeys(back)))


def _plan_files(store: Checkpoints, log: TurnLog, nets: list[NetChange], renames: Renames, force: bool) -> UndoPlan:
    """Saves each file as it is now, so whatever the plan overwrites can be brought back."""
    plan = UndoPlan(renames.steps, [], {})
    going = {net.change.path.casefold(): net.change.path for net in nets if net.change.old is None}
    for net in nets:
        path, wanted, expected = net.change
        first = net.first if net.first is None or net.first.covered else wanted
        source = renames.source_of(path)
        if not net.change.covered and (renames.look(path) or (wanted and not wanted.covered)):
            if not log.inventory or (wanted and wanted.covered and not wanted.is_folder):
                plan.left[path + "/" if net.change.of_folder else path] = NOT_COVERED
            continue
        now, why = store.save(source, whole=True) if source else None, ""
        if source != path or not net.change.covered:
            expected = now  # what the turn put here is moving away, or is gone
        if _same_file(store, path, going.get(path.casefold(), path)):
            now = None  # `mv a A` on a disk that ignores case: what is found here is about to be removed
        if force:
            wanted = first
        elif now not in (expected, wanted, first):
            why, wanted = CHANGED_SINCE, now
        elif now != expected or now == first:
            wanted = now
        elif not net.sure:
            why, wanted = AFTER_A_CRASH, now
        elif wanted != first:
            why = SAVED_MEANWHILE
        if why and not (net.change.of_folder and (now is None or now.is_folder)):
            plan.left[path] = why
        if now != wanted:
            plan.changes.append(Change(path, now, wanted))
    return plan


def _uncovered_before(store: Checkpoints, log: TurnLog) -> dict[str, FileInfo]:
    """What was there before the turn, and has no saved copy."""
    seen: dict[str, FileInfo] = {}
    with suppress(CheckpointError):  # without it, what the turn itself changed is still known
        seen = store.read_inventory(log.inventory).seen if log.inventory else {}
    seen = {path: old for path, old in seen.items() if not log.has_copy_of(path)}
    return seen | {path: old for path, old, _ in log.uncovered_changes.values() if old}


def _moved_into_uncovered(store: Checkpoints, log: TurnLog, renames: Renames, plan: UndoPlan) -> list[Change]:
    """Removes what `mv a ignored/` left there, once `a` is back, and the new folders that are then empty."""
    added = {path: new for path, old, new in log.uncovered_changes.values() if not old and new and new.role == "data"}
    returning = {one.new for one in plan.changes if added and one.new and not one.old and not one.of_folder}
    sizes = {len(store.read(entry)) for entry in returning}
    planned = {change.path for change in plan.changes}
    changes = []
    for path, seen in added.items():
        if (seen.is_folder or seen.size in sizes) and path not in planned and renames.source_of(path) == path:
            now = store.save(path)
            if now and (now.is_folder or now in returning):
                changes.append(Change(path, now, None))
    return changes


def _leave_damaged(store: Checkpoints, plan: UndoPlan) -> None:
    """Found out before anything is removed: another file may be all that is left of a damaged copy."""
    for change in list(plan.changes):
        try:
            store.read(change.new)
        except CheckpointError as error:
            plan.left[change.path] = str(error)
            plan.changes.remove(change)


def _keep_only_copies(
    store: Checkpoints, log: TurnLog, plan: UndoPlan, lost: LostData, confirmed: Collection[str]
) -> None:
    earlier = {path: net.first.id for path, net in log.by_path.items() if net.first and net.first.id}
    # Covered files that stay as they are count as lost too: after `mv a b` and a new `a`, only `b` has the old one.
    staying = {earlier[path] for path in plan.left.keys() & earlier.keys()}
    returning = set(earlier.values()) - staying
    lost = lost._replace(changed=lost.changed or bool(staying))
    changes = list(plan.changes)
    plan.changes.clear()
    for change in changes:
        going = change.old.id if change.old and change.path not in confirmed else ""
        if going and going not in returning and (going in staying or lost_data.may_be_in(store, log, lost, change)):
            plan.left[change.path] = ONLY_COPY
        else:
            plan.changes.append(change)


def _set_aside(store: Checkpoints, log: TurnLog, renames: Renames, plan: UndoPlan) -> None:
    """What must be kept, but lies where an earlier file belongs, gets another name. Both versions are then there."""
    for path in [path.rstrip("/") for path, why in plan.left.items() if why in (ONLY_COPY, NOT_COVERED)]:
        for place in (path, *parents(path)):
            net = log.by_path.get(place)
            if not net or not (wanted := net.change.old) or not wanted.covered or not net.sure:
                continue
            now = store.save(place, net.change.covered)
            if now != net.change.new or net.change.of_folder or renames.source_of(place) != place:
                continue
            names = (f"{place}.pith-kept{number if number > 1 else ''}" for number in count(1))
            aside = next(name for name in names if not os.path.lexists(store.root / name))
            if renames.add(place, aside):
                inside = f"{place}/"
                for name in [name for name in plan.left if f"{name}/".startswith(inside)]:
                    del plan.left[name]
                rest = (
                    one for one in plan.changes if one.path != place and not (one.old and one.path.startswith(inside))
                )
                plan.changes[:] = [*rest, Change(place, None, wanted)]
                plan.left[aside] = SET_ASIDE


def _uncovered_left(log: TurnLog, renames: Renames, plan: UndoPlan) -> dict[str, str]:
    """What the turn did to files that are not covered, and the plan does not take back."""
    left = {}
    handled = {change.path for change in plan.changes if not change.of_folder}
    changed: dict[str, list[str]] = defaultdict(list)
    for path, old, new in log.uncovered_changes.values():
        now = renames.look(path)
        if path in handled or (old.same(now) if old else not (now and new and new.role != "named")):
            continue
        entry = old or new
        assert entry
        name = f"{path}/" if entry.is_folder else path
        if old and now is None:
            if is_lost(old, now):
                left[name] = DELETED
        elif (not entry.is_folder or entry.partial) and not (old and old.role == "history"):
            above = [place for place in parents(path) if f"{place}/" in log.uncovered or place in log.uncovered_changes]
            changed[f"{above[-1]}/" if above else name].append(name)
    for folder, names in changed.items():
        left |= dict.fromkeys(names if len(names) <= MOST_IN_A_FOLDER else [folder], NOT_COVERED)
    return left


def _same_file(store: Checkpoints, path: str, other: str) -> bool:
    try:
        return path != other and os.path.samestat(os.lstat(store.root / path), os.lstat(store.root / other))
    except OSError:
        return False
