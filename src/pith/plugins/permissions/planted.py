"""Whether git or gh, outside the sandbox, could run something that a command or an edit has put in its way."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pith.host import git
from pith.host.boundary import Access, access_in, within
from pith.host.folders import real
from pith.host.shell.named_paths import named_paths
from pith.host.workspace import Workspace
from pith.plugins.permissions.command_patterns import all_forms
from pith.plugins.permissions.read_only import Analysis

_NAMES_A_PROGRAM = re.compile(
    r"core\.(sshcommand|gitproxy|askpass|editor|pager|alternaterefscommand|worktree)|sequence\.editor"
    r"|(credential|gpg|remote|merge|diff|submodule|trailer)\.(.+\.)?"
    r"(helper|program|defaultkeycommand|uploadpack|receivepack|vcs|driver|command|cmd|textconv|external|update)"
    r"|(filter|url|protocol|hook|pager|includeif|lfs\.(customtransfer|extension))\..+|core\.fsmonitor"
)
_NAMES_A_REMOTE = re.compile(r"(remote|branch|submodule)\.(.+\.)?(url|pushurl|remote|pushremote|pushdefault)")
_ONLY_TRANSFERS = re.compile(
    r"git (push|fetch)( .*)?|gh (?!co\b|repo\b|issue develop|pr (checkout|co|merge|close)).*", re.S
)
_LOCAL_HOOKS = re.compile(r".*commit.*|.*applypatch.*|pre-rebase|post-(checkout|merge|rewrite)")


def why_unsafe(workspace: Workspace, command: str, found: Analysis) -> str:
    """Hooks count even if they are the user's own, since most run the project's scripts."""
    forms = [form for form in all_forms(command) if form.startswith(("git ", "gh "))]
    if not forms:
        return ""
    if workspace.shell.busy():
        return "A command that is still running could change what git runs."
    if any(form.startswith("gh ") for form in forms):
        for path in named_paths(command, workspace.shell.cwd):
            if not workspace.boundary.inside(path) and path != Path(os.devnull):
                return f"It names {path}, outside the workspace."
    words = [word.unquoted for step in found.steps for word in step.part.words]
    named = [str(path) for step in found.steps if step.reads is None for path in step.named or []]
    addresses = [*named, *(word.partition("=")[2] or word for word in words if "file:" in word or word[:2] == "--")]
    check = _Check(workspace, only_transfers=all(map(_ONLY_TRANSFERS.fullmatch, forms)))
    folders = [workspace.shell.cwd, *(read.cwd for step in found.steps for read in step.reads or [])]
    folders += [
        path for step in found.steps if step.part.text.startswith(("cd ", "pushd ")) for path in step.named or []
    ]
    try:
        return next((why for folder in dict.fromkeys(folders) for why in check.reasons(folder, addresses)), "")
    except (git.GitError, OSError, ValueError) as error:
        return f"pith cannot tell what git would run: {error}"


class _Check:
    def __init__(self, workspace: Workspace, *, only_transfers: bool) -> None:
        self._workspace, self._only_transfers = workspace, only_transfers
        self._areas = workspace.boundary.for_commands(read_only=False)
        self._seen: set[Path] = set()

    def reasons(self, folder: Path, addresses: list[str]) -> Iterator[str]:
        show, top = self._workspace.relative, git.top(folder)
        settings = [setting for setting in git.configuration(folder) if setting[0] != "command"]
        if not top:
            if any(scope == "local" for scope, _, _ in settings) or (folder / "HEAD").exists():
                yield f"{show(folder)} is a bare repository, whose settings a command may have written."
            return
        if top in self._seen:
            return
        self._seen.add(top)
        for scope, key, value in settings:
            if scope in ("local", "worktree") and _NAMES_A_PROGRAM.fullmatch(key) and value not in ("true", "false"):
                yield f"The repository's setting {key} can name a program."
        common = real(top / git.text(top, "rev-parse", "--git-common-dir"))
        chosen = [top / os.path.expanduser(value) for _, key, value in settings if key == "core.hookspath"]
        for hook in _entries([common / "hooks", *chosen][-1]):
            skipped = hook.suffix or (self._only_transfers and _LOCAL_HOOKS.fullmatch(hook.name))
            if not skipped and hook.is_file() and os.access(hook, os.X_OK) and self._is_projects(hook):
                yield f"git may run the hook {show(hook)}."
        for file in (*_entries(common / "remotes"), *_entries(common / "branches")):
            yield f"{show(file)} names a remote."
        remotes = [value for _, key, value in settings if _NAMES_A_REMOTE.fullmatch(key) and value != "."]
        for address in (*addresses, *remotes):
            name = unquote(urlsplit(address).path) if address.startswith("file://") else os.path.expanduser(address)
            for place in (f"{start / name}{end}" for start in (top, folder) for end in ("", ".git")):
                if _is_repository(Path(place)) and self._is_projects(Path(place)):
                    yield f"It may run the hooks of {show(real(place))}, a repository that commands can write to."
        for submodule in git.submodules(top):
            yield from self.reasons(submodule, [])

    def _is_projects(self, path: Path) -> bool:
        """Not by the protected files within: not every sandbox can keep those from changing."""
        boundary = self._workspace.boundary
        writable = access_in(self._areas, real(path)) is Access.WRITE
        return writable or within(real(path), [*boundary.work_folders, *boundary.git_folders])


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _is_repository(path: Path) -> bool:
    if os.path.isfile(path):
        with open(path, "rb") as file:
            return file.read(7) == b"gitdir:"
    return os.path.lexists(path / "HEAD") or os.path.lexists(path / ".git")
