"""What a turn did to the user's repositories, and the two things that undo puts back there: stashes and commits."""

import hashlib
import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pith.host import git
from pith.plugins.undo.checkpoints.walker import Stamp, stamp_of

# Holds HEAD, BRANCH, INDEX, each ref by its full name, and each stash's message under STASH and its commit.
GitState = dict[str, str]
GitChanges = dict[str, tuple[str, str]]  # by the same keys: before and after, empty if absent
HEAD, BRANCH, INDEX, STASH = "HEAD", "branch", "index", "stash "
HEADS = "refs/heads/"
_KINDS = {HEADS: "branch", "refs/tags/": "tag", "refs/remotes/": "remote branch"}


class Reset(NamedTuple):
    """A move of the branch that is checked out."""

    repository: str
    ref: str
    old: str
    new: str

    def describe(self) -> str:
        where = f" in {self.repository}" if self.repository else ""
        return f"branch {_short(self.ref)}{where} to {self.new[:7]}, from {self.old[:7]}"


class Repositories:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._git_folders: dict[str, Path] = {}
        self._indexes: dict[str, tuple[Stamp | None, str]] = {}
        self._nested: dict[str, tuple[Stamp | None, GitState]] = {}

    def read(self, folders: Iterable[str]) -> dict[str, GitState]:
        """The empty name stands for the repository that the workspace is in. One that git cannot read is left out."""
        states = {}
        for name in folders:
            try:
                states[name] = self._read_one(name)
            except (git.GitError, OSError):
                self._git_folders.pop(name, None)
        return states

    def _read_one(self, name: str) -> GitState:
        folder = self._root / name
        if name not in self._git_folders:
            above, _, found = _git(folder, "rev-parse", "--show-cdup", "--absolute-git-dir").partition("\n")
            if name and above:
                raise git.GitError(f"{name} is not a repository")
            self._git_folders[name] = Path(found)
        git_folder = self._git_folders[name]
        # There may be dozens of nested ones. A commit, checkout or stash makes a lock file in this folder.
        stamp = _stamp(git_folder)
        if name in self._nested and self._nested[name][0] == stamp:
            return self._nested[name][1]
        index = _stamp(git_folder / "index")
        if name not in self._indexes or self._indexes[name][0] != index:
            staged = git.call(folder, ["ls-files", "--stage", "-z", "--", ":/"])
            self._indexes[name] = index, hashlib.sha1(staged, usedforsecurity=False).hexdigest()
        state = _refs(folder) | {INDEX: self._indexes[name][1]}
        if name:
            self._nested[name] = stamp, state
        return state


def differences(before: dict[str, GitState], after: dict[str, GitState]) -> dict[str, GitChanges]:
    found = {}
    for name in before.keys() & after.keys():
        old, new = before[name], after[name]
        if old != new:
            pairs = {key: (old.get(key, ""), new.get(key, "")) for key in old | new}
            found[name] = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    return found


def dropped_stashes(changes: GitChanges, now: GitState) -> list[tuple[str, str]]:
    """Each one's commit and message, the oldest first."""
    dropped = [(key, old) for key, (old, _) in changes.items() if key.startswith(STASH) and old and key not in now]
    return [(key.removeprefix(STASH), message) for key, message in reversed(dropped)]


def own_commits(root: Path, name: str, changes: GitChanges, now: GitState) -> Reset | None:
    """The reset that takes back the turn's commits, if they end the current branch and no other ref has them."""
    ref = now.get(BRANCH, "")
    start, end = changes.get(ref, ("", ""))
    start = start or changes.get(HEAD, ("", ""))[0]  # the turn made the branch too
    if not start or start == end or now.get(ref) != end:
        return None
    others = [f"--exclude={ref.removeprefix(HEADS)}", "--branches", "--remotes", "--tags"]
    with suppress(git.GitError):
        _git(root / name, "merge-base", "--is-ancestor", start, end)
        commits = ["rev-list", end, "--not", start]
        if _git(root / name, *commits) == _git(root / name, *commits, *others):
            return Reset(name, ref, end, start)
    return None


def reset(root: Path, move: Reset) -> None:
    """Moves the branch and the index, but no file. What else is staged stays staged."""
    folder = root / move.repository
    state = _refs(folder)
    if (state[BRANCH], state[HEAD]) != (move.ref, move.old):
        raise git.GitError(f"HEAD is no longer {_short(move.ref)} at {move.old[:7]}")
    git.run(folder, "read-tree", "-i", "-m", move.old, move.new)
    git.run(folder, "update-ref", "-m", "pith: undo or redo", move.ref, move.new, move.old, env=git.identity(folder))


def remaining_changes(folder: Path, changes: GitChanges, now: GitState) -> Iterator[str]:
    """For the user: each of the turn's changes that still holds."""
    before = {key: old for key, (old, _) in changes.items() if old != now.get(key, "")}
    if BRANCH in before or (HEAD in before and not now.get(BRANCH)):
        branch, commit = before.get(BRANCH, ""), before.get(HEAD, now[HEAD])
        back = ["symbolic-ref", HEAD, branch] if branch else ["update-ref", "--no-deref", HEAD, commit]
        yield (
            f"HEAD is {_position(now[BRANCH], now[HEAD])}; it was {_position(branch, commit)}. "
            f"To go back and keep the files as they are: git {shlex.join(back)} && git reset"
        )
    for key, old in sorted(before.items()):
        if key.startswith(STASH):
            state = "was dropped" if old else "is new"
            yield f'the stash "{old or now[key]}" ({key.removeprefix(STASH)[:7]}) {state}'
        elif kind := next((kind for prefix, kind in _KINDS.items() if key.startswith(prefix)), ""):
            state = f"is at {_commit(folder, now[key])}" if key in now else "is deleted"
            earlier = f"it was at {_commit(folder, old)}" if old else "it is new"
            yield f"{kind} {_short(key)} {state}; {earlier}"
    if INDEX in before and HEAD not in before:
        yield "the index has changed: see `git diff --staged`"


def _refs(folder: Path) -> GitState:
    state = {HEAD: "", BRANCH: ""}
    listing = _git(folder, "for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", *_KINDS, "refs/stash")
    for row in listing.split("\n"):
        commit, _, ref = row[1:].partition(" ")
        if ref == "refs/stash":
            for stash in _git(folder, "log", "--walk-reflogs", "--format=%H %gs", ref, "--").split("\n"):
                commit, _, message = stash.partition(" ")
                state[STASH + commit] = message or "stash"
        elif ref:
            state[ref] = commit
        if row.startswith("*"):
            state |= {HEAD: commit, BRANCH: ref}
    if not state[BRANCH]:  # detached, or there is no commit yet
        try:
            state[BRANCH] = _git(folder, "symbolic-ref", HEAD)
        except git.GitError:
            state[HEAD] = _git(folder, "rev-parse", HEAD)
    return state


def _position(branch: str, commit: str) -> str:
    return f"on {_short(branch)}" if branch else f"detached at {commit[:7]}"


def _commit(folder: Path, commit: str) -> str:
    try:
        return _git(folder, "log", "-1", '--format=%h "%s"', commit, "--")
    except git.GitError:
        return commit[:7]


def _short(ref: str) -> str:
    return ref.split("/", 2)[-1]


def _stamp(path: Path) -> Stamp | None:
    return stamp_of(path.stat()) if path.exists() else None


def _git(folder: Path, *words: str) -> str:
    return os.fsdecode(git.call(folder, words)).removesuffix("\n")
