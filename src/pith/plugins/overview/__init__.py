import asyncio
import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from pith import CodingAgent, Plugin, Request
from pith.events import Notice
from pith.host import git
from pith.host.files import listing
from pith.host.git import repository
from pith.host.words import some
from pith.host.workspace import Workspace
from pith.plugins.verify import commands

MOST_FILES = 2000  # looked at; the first request waits for this
GIT_SECONDS = 3  # and for this
MOST_NAMES = 30
FEW_FILES = 20  # so few are all named
_DOC = re.compile(
    r"(?:readme|contributing|instructions|architecture|design|spec)[^/]*$|\.?docs?/[^/]+\.(?:md|rst|txt)$"
)

PLUGIN = Plugin(
    "overview",
    "Gives the first turn a short view of the workspace.",
    stage="assist",
    uses=["attempts"],
    after=["named_files"],
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    @agent.on("before_request")
    async def show(request: Request) -> None:
        if len(request.messages) == 1 and not agent.turn.steps:
            agent.note(await asyncio.to_thread(describe, agent.workspace))
            if not agent.parent:
                agent.emit(Notice("overview", "Gave the model a view of the workspace."))


def describe(workspace: Workspace) -> str:
    root = workspace.root
    found = list(islice(listing.files(root), MOST_FILES))
    names = [os.path.relpath(path, root) for path in found if not (workspace.hiding and workspace.hidden(Path(path)))]
    names = [name for name in names if name.isprintable()]
    complete = len(found) < MOST_FILES
    lines = [f"Files here: {_layout(workspace, names, complete)}" if names else "The workspace is empty."]
    if len(names) > FEW_FILES and (docs := [name for name in names if _DOC.match(name.lower())]):
        lines.append(f"Docs: {_some(docs, 6)}")
    if state := _git_state(root, set(names)):
        lines.append(f"Git: {state}")
    if command := commands.of_project(root, names):
        lines.append(f"Tests probably run with: {command}")
    return "\n".join(lines)


def _layout(workspace: Workspace, names: list[str], complete: bool) -> str:
    if len(names) <= FEW_FILES:
        return _some(names, FEW_FILES)
    if not complete:  # the walk ended early, so counts would mislead
        top = sorted(path for path in workspace.root.iterdir() if path.name[0] != "." and not workspace.hidden(path))
        return _some([f"{path.name}/" if path.is_dir() else path.name for path in top], MOST_NAMES)
    folders = Counter(name.partition("/")[0] for name in names if "/" in name)
    entries = [f"{folder}/ ({count})" for folder, count in folders.items()]
    entries += [name for name in names if "/" not in name]
    return _some(sorted(entries, key=lambda entry: entry.startswith(".")), MOST_NAMES)


def _git_state(root: Path, visible: set[str]) -> str:
    if not (top := repository.top_of(root)):
        return ""
    words = ("status", "--porcelain", "-z", "--branch", "--no-renames", "--untracked-files=no", "--", ".")
    pool = ThreadPoolExecutor(1)
    try:
        head, *rows = pool.submit(git.text, root, *words).result(GIT_SECONDS).rstrip("\0").split("\0")
    except (git.GitError, TimeoutError):
        return ""
    finally:
        pool.shutdown(wait=False)
    branch = head.removeprefix("## ").removeprefix("No commits yet on ").partition("...")[0]
    changed = [name for row in rows if (name := os.path.relpath(top / row[3:], root)) in visible]
    if not rows:
        return f"on {branch}, no tracked file changed"
    return f"on {branch}, with uncommitted changes" + (f" in {_some(changed, 6)}" if changed else "")


def _some(names: list[str], most: int) -> str:
    return some([name[:80] for name in names], most)
