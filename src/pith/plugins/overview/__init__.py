import asyncio
import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date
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

GIVEN = "overview.given"
MOST_FILES = 2000  # looked at; the first request waits for this
GIT_SECONDS = 3  # and for this
MOST_NAMES = 30
FEW_FILES = 20  # so few are all named
_DOC = re.compile(
    r"(?:readme|contributing|instructions|architecture|design|spec)[^/]*$|\.?docs?/[^/]+\.(?:md|rst|txt)$"
)

PLUGIN = Plugin(
    "overview",
    "Gives the first turn a short view of the workspace. A large model also gets the date and the sandbox's limits.",
    stage="assist",
    uses=["attempts"],
    after=["named_files"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    large = agent.settings.profile == "large"

    def given() -> list[str]:
        return next(reversed(agent.records(GIVEN, list[str])), [])

    @agent.on("before_request")
    async def show(request: Request) -> None:
        if agent.turn.steps or not agent.turn.running:
            return
        lines = []
        if len(request.messages) == 1:
            lines += await asyncio.to_thread(describe, agent.workspace, with_git=not large)
            if not (agent.parent or large):
                agent.emit(Notice("overview", "Gave the model a view of the workspace."))
        if large:  # each turn, so that nothing is stale after a resume or a `git switch`
            known, now = given(), await asyncio.to_thread(_changing_facts, agent)
            lines += [line for line in now if line not in known]
            if now != known:
                agent.record(GIVEN, now)
        if lines:
            agent.note("\n".join(lines))

    @agent.on("before_compact")
    def preserve() -> str:
        return "\n".join(given())


def _changing_facts(agent: CodingAgent) -> list[str]:
    settings, place = agent.settings, "with no sandbox"
    if agent.workspace.shell.sandbox:
        mode, network = agent.top.settings.mode, "the network"
        if mode == "plan" or not (settings.network and agent.top.settings.network):
            network = "no network"
        elif mode == "auto":
            network = "no network unless you ask with network=true"
        writes = "is read-only" if mode == "plan" else "can write to the workspace, $TMPDIR and package caches"
        place = f"in a sandbox, which {writes}, and has {network}"
    return [
        f"Date: {date.today()}",
        *_git_state(agent.workspace, detailed=True),
        f"Commands run {place}. The default timeout is {settings.command_timeout:g} s.",
    ]


def describe(workspace: Workspace, *, with_git: bool) -> list[str]:
    root = workspace.root
    found = list(islice(listing.files(root), MOST_FILES))
    names = [os.path.relpath(path, root) for path in found if not (workspace.hiding and workspace.hidden(Path(path)))]
    names = [name for name in names if name.isprintable()]
    complete = len(found) < MOST_FILES
    lines = [f"Files here: {_layout(workspace, names, complete)}" if names else "The workspace is empty."]
    if len(names) > FEW_FILES and (docs := [name for name in names if _DOC.match(name.lower())]):
        lines.append(f"Docs: {_some(docs, 6)}")
    if with_git:
        lines += _git_state(workspace, detailed=False)
    if command := commands.of_project(root, names):
        lines.append(f"Tests probably run with: {command}")
    return lines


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


def _git_state(workspace: Workspace, *, detailed: bool) -> list[str]:
    """One line, or none. The details are untracked files, and how the branch stands to its upstream."""
    if not (top := repository.top_of(root := workspace.root)):
        return []
    untracked = f"--untracked-files={'normal' if detailed else 'no'}"
    words = ("status", "--porcelain", "-z", "--branch", "--no-renames", untracked, "--", ".")
    pool = ThreadPoolExecutor(1)
    try:
        head, *rows = pool.submit(git.text, root, *words).result(GIT_SECONDS).rstrip("\0").split("\0")
    except (git.GitError, TimeoutError):
        return []
    finally:
        pool.shutdown(wait=False)
    branch, _, upstream = head.removeprefix("## ").removeprefix("No commits yet on ").partition("...")
    place = f"Git: on {branch} (tracking {upstream})" if detailed and upstream else f"Git: on {branch}"
    if not rows:
        return [f"{place}, no tracked file changed"]
    paths = [top / row[3:] for row in rows[:MOST_FILES] if row.isprintable()]
    changed = [os.path.relpath(path, root) for path in paths if not workspace.hidden(path)]
    names = f" in {_some(changed, MOST_NAMES if detailed else 6)}" if changed else ""
    return [f"{place}, with uncommitted changes{names}"]


def _some(names: list[str], most: int) -> str:
    return some([name[:80] for name in names], most)
