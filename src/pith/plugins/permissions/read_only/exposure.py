"""What a read-only command would show that the model may not simply read."""

import os
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from pith.host import git
from pith.host.files import listing
from pith.host.workspace import Workspace
from pith.plugins.permissions.read_only.programs import LISTED, ReadSet

SEARCH_SECONDS = 1.0
_STREAMS = ("/dev/null", "/dev/stdin", "/dev/zero", "/dev/urandom")


class Exposure(NamedTuple):
    # "hidden": by name, or in a search. "possible": in git's history, or in a tree too large to look through.
    kind: Literal["outside", "hidden", "possible"]
    path: Path


def find(workspace: Workspace, read: ReadSet, hidden: Callable[[Path], bool] | None) -> Iterator[Exposure]:
    """`hidden` is None when nothing is."""
    boundary = workspace.boundary
    for words, folders_count in ((read.names + read.trees, True), (read.files, False)):
        for word in dict.fromkeys(words):
            if LISTED in word or word in _STREAMS or len(word) > 4096:
                continue
            if not os.path.lexists(path := workspace.locate(read.cwd / word)):
                continue
            if not boundary.inside(path) and (folders_count or not os.path.isdir(path)):
                yield Exposure("outside", path)
            elif hidden and word not in read.names and not os.path.isdir(path) and hidden(path):
                yield Exposure("hidden", path)
    if hidden or read.follows_links:
        for tree in (workspace.locate(read.cwd / word) for word in read.trees if LISTED not in word):
            if os.path.isdir(tree) and boundary.inside(tree):
                yield from _in_tree(workspace, tree, read, hidden)
    if hidden and read.history:
        yield from _in_history(workspace, read, hidden)


def _in_tree(
    workspace: Workspace, tree: Path, read: ReadSet, hidden: Callable[[Path], bool] | None
) -> Iterator[Exposure]:
    deadline = time.monotonic() + SEARCH_SECONDS
    for file in listing.files(tree) if read.skips_ignored and not read.follows_links else _all_files(tree):
        if time.monotonic() > deadline:
            yield Exposure("possible", tree)
            return
        if read.skips_ignored and "/." in file[len(str(tree)) :]:
            continue
        if read.follows_links and os.path.islink(file):
            target = workspace.locate(Path(file))
            is_program = os.path.isfile(target) and os.access(target, os.X_OK)  # such as .venv/bin/python
            if not workspace.boundary.inside(target) and os.path.exists(target) and not is_program:
                yield Exposure("outside", target)
            elif hidden and (hidden(target) or (os.path.isdir(target) and not target.is_relative_to(tree))):
                yield Exposure("possible" if os.path.isdir(target) else "hidden", target)
        elif read.splits_names and any(char in file[len(str(tree)) :] for char in " \t\n\\'\""):
            yield Exposure("possible", Path(file))  # it would be cut into other paths
        elif hidden and (not read.only or any(fnmatchcase(os.path.basename(file), only) for only in read.only)):
            if hidden(Path(file)):
                yield Exposure("hidden", Path(file))


def _in_history(workspace: Workspace, read: ReadSet, hidden: Callable[[Path], bool]) -> Iterator[Exposure]:
    """Any hidden file that git tracks may be in the output, and so may one that it once did, if named."""
    named = [workspace.locate(read.cwd / word) for word in read.files if len(word) < 1024]
    yield from (Exposure("hidden", path) for path in named if workspace.boundary.inside(path) and hidden(path))
    try:
        tracked = os.fsdecode(git.call(read.cwd, ["ls-files", "-z", "--", ":/"])).split("\0")
    except git.GitError:
        return
    deadline = time.monotonic() + SEARCH_SECONDS
    for name in filter(None, tracked):
        if hidden(path := Path(os.path.normpath(read.cwd / name))) or time.monotonic() > deadline:
            yield Exposure("possible", path)
            return


def _all_files(tree: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(tree):
        folders[:] = [name for name in folders if name != ".git"]
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        yield from (os.path.join(folder, name) for name in files + links)
