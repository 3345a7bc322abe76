"""Reports a change to git's hooks and settings, or to pith's, that the sandbox could not prevent.

Landlock cannot make part of a writable folder read-only, and no mount can protect a path that does not exist yet.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pith import Action, CodingAgent
from pith.events import Notice
from pith.host import git
from pith.host.boundary import OWN_SETTINGS, within
from pith.host.files import atomic
from pith.host.files.text import NotText, read_bytes
from pith.host.folders import real
from pith.host.words import some
from pith.plugins.sandbox.git_config import unsafe_changes

MOST_FILES = 2000
# All that `git init` writes.
_NEW_REPOSITORY = (
    rb"\[core\]\n(\t(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode) = \w+\n)*"
)


def watch(agent: CodingAgent, back_end: str) -> None:
    workspace = agent.workspace
    known: dict[str, object] | None = None
    command_ran = False
    folders = workspace.boundary.work_folders

    def snapshot() -> dict[str, object]:
        places = workspace.boundary.protected()
        if back_end == "landlock":
            for exposed in workspace.boundary.exposed:
                places += [exposed / name for name in OWN_SETTINGS] if exposed in workspace.folders else [exposed]
        return {file: _state(file) for place in places for file in islice(_files(str(place)), MOST_FILES)}

    @agent.on("turn_start")
    def take_snapshot(_: object) -> None:
        nonlocal known, folders
        if known is None or not workspace.shell.busy():  # with nothing running, a change is the user's own
            known = snapshot()
        elif folders != workspace.boundary.work_folders:  # what /add-dir has brought in is not a change
            known = {file: state for file, state in snapshot().items() if not within(Path(file), folders)} | known
        folders = workspace.boundary.work_folders

    @agent.on("checkpoint")
    def expect_a_command(action: Action) -> None:
        nonlocal known, command_ran
        if action.effects.command and action.effects.command == workspace.shell.exempted:
            compare()
            known = None
        command_ran |= bool(action.effects.command) and not action.effects.read_only

    @agent.on("after_tool")
    def after_a_command(*_: object) -> None:
        nonlocal command_ran
        if command_ran or known is None:
            command_ran = False
            compare()

    @agent.on("turn_end")
    def compare(*_: object) -> None:
        nonlocal known
        before, known = known, snapshot()
        if before is None:
            return
        changed = sorted(file for file in {*before, *known} if before.get(file) != known.get(file))
        if changed := [file for file in changed if not _is_harmless(file, before.get(file), known.get(file))]:
            _report(agent, changed)
            if back_end == "landlock":  # under the others, an existing config can have been changed only by the user
                for config in (str(folder / "config") for folder in workspace.boundary.git_folders):
                    if config in changed and _restore(agent, Path(config), before.get(config), known.get(config)):
                        known[config] = _state(config)


def _report(agent: CodingAgent, changed: list[str]) -> None:
    names = some([agent.workspace.relative(Path(file)) for file in changed], 8)
    text = f"{names} changed while commands ran. Check it: what it names would run outside the sandbox."
    agent.emit(Notice("sandbox", text, "warning"))
    agent.note(f"{names} changed. Commands must leave hooks and settings alone. The user has been told.")
    agent.record("sandbox.tampered", changed)
    stores = tuple(f"{agent.workspace.folders.state / name}/" for name in ("trust", "consent"))
    for file in changed:
        if file.startswith(stores):  # only the user gives trust and approval, and can give them again
            with suppress(OSError):
                os.unlink(file)


def _files(path: str, top: bool = True) -> Iterator[str]:
    if os.path.islink(path) or os.path.isfile(path):
        if not path.endswith(".sample"):
            yield path
        if not top:
            return
    with suppress(OSError):
        for name in sorted(os.listdir(path)):
            if name != "__pycache__":
                yield from _files(os.path.join(path, name), top=False)


def _state(file: str) -> object:
    try:
        found = os.stat(file)
        content = read_bytes(Path(file)) if found.st_size < 100_000 else (found.st_size, found.st_ctime_ns)
        return content, found.st_mode & 0o111
    except (OSError, NotText):
        return os.path.realpath(file), 0


def _content(state: object) -> bytes | None:
    return state[0] if isinstance(state, tuple) and isinstance(state[0], bytes) else None


def _is_harmless(file: str, before: object, after: object) -> bool:
    """Is it only what `git init` or `git worktree add` writes, or git settings that run nothing?"""
    old, new = _content(before), _content(after)
    if Path(file).match("worktrees/*/commondir") and real(file) == Path(file):
        return before is None and new == b"../..\n"
    if os.path.basename(file) != "config" or not os.path.exists(Path(file).with_name("HEAD")) or new is None:
        return False
    if before is None and (fresh := re.match(_NEW_REPOSITORY, new)):
        old = fresh[0]
    try:
        return old is not None and not unsafe_changes(old, new)
    except git.GitError:
        return False


def _restore(agent: CodingAgent, config: Path, before: object, after: object) -> bool:
    """The changed file is kept, since the change may be the user's own."""
    old, new, kept = _content(before), _content(after), config.with_name("config.rejected")
    if old is None or real(config.parent) != config.parent or not config.parent.is_dir():
        return False
    try:
        for path, data in ((kept, new or b""), (config, old)):
            atomic.put(path, data, stat.S_IFREG | 0o600)
    except OSError:
        return False
    names = map(agent.workspace.relative, (config, kept))
    agent.emit(Notice("sandbox", "Restored {}. The changed version is in {}.".format(*names), "warning"))
    return True
