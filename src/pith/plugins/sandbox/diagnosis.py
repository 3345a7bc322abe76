"""Tells from a command's output whether the sandbox is what stopped it. No back end reports that itself."""

import os
import re
from pathlib import Path

from pith import Action, Result
from pith.host.boundary import Access, access_in
from pith.host.folders import real
from pith.host.shell.session import Limit
from pith.host.workspace import Workspace
from pith.plugins.sandbox.backends import Sandbox
from pith.plugins.sandbox.git_config import REFUSAL

NO_NETWORK = "commands have no network."
_DENIED = r"(?i)read-only file system|permission denied|operation not permitted|resource busy"
_DENIED += r"|\bE(?:ROFS|ACCES)\b|(?:isn't|not) write?able"
_OFFLINE = (
    r"(?i)network is unreachable|could(?: not|n't) (?:resolve|connect)|name resolution|name or service not known"
    r"|connection refused|failed to connect|nodename nor servname|\b(?:EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b"
)
_NO_CREDENTIALS = (
    r"(?i)permission denied \(publickey|host key verification failed|unable to locate credentials|gpg failed to sign"
    r"|gh auth login|gcloud auth login|az login|could not read username|couldn't load public key"
)
_NO_PRIVILEGES = r"(?i)no new privileges|^sudo: |connect to the docker daemon|failed to connect to bus"
_PATH = r"[\w.@+~/-]*[\w/][\w.@+~/-]*"


def why_blocked(workspace: Workspace, sandbox: Sandbox, action: Action, result: Result, limit: Limit) -> str | None:
    """One sentence for the model and the user, or None."""
    command, output, failed = action.effects.command or "", result.text[-20_000:], result.status == "error"
    for path in _paths(workspace, command.replace("$HOME", "~")):
        if workspace.boundary.hides(path):
            return f"{path} is closed to commands, as are all credentials and pith's own files."
        if failed and os.path.lexists(path) and not os.path.lexists(sandbox.locate(path)):
            return f"commands have a /tmp of their own, and cannot see {path}."
    if action.effects.read_only:  # what it prints is the content of files, and it had nothing to write
        return None
    if failed and re.search(_NO_CREDENTIALS, output):
        return "commands cannot read ~/.ssh, ~/.gnupg or other credentials."
    if failed and re.search(_NO_PRIVILEGES, output, re.M):
        return "commands cannot gain privileges, or reach services that have them."
    if (limit or not sandbox.network) and re.search(_OFFLINE, output):
        return NO_NETWORK
    if limit == "except_temp" and re.search(_DENIED, output):
        return "in plan mode, commands can write only in $TMPDIR."
    if failed and REFUSAL in output:
        return "commands cannot give git a setting that could make it run a program."
    for line in [line for line in output.split("\n") if re.search(_DENIED, line)][-20:]:
        if reason := _denied_path(workspace, sandbox, line[-1000:], failed):
            return reason
    return None


def _denied_path(workspace: Workspace, sandbox: Sandbox, line: str, failed: bool) -> str | None:
    boundary = workspace.boundary
    areas = boundary.for_commands(read_only=False)
    before, _, after = re.sub(_DENIED, "\n", line, count=1).partition("\n")
    named = _paths(workspace, after) or _paths(workspace, re.sub(r"^/\S+: ", "", before))  # less the program's own
    limit = f"Commands can write only in the workspace and in $TMPDIR ({boundary.temp})."
    for path in map(sandbox.locate, named):
        if access_in(areas, path) is Access.HIDDEN:
            return f"{path} is closed to commands, as are all credentials and pith's own files."
        if access_in(areas, path) is Access.READ and _user_can_write(path):
            detail = "So are git's and pith's other settings." if boundary.inside(path) else limit
            return f"{path} is read-only. {detail}"
    above_hidden = {folder for path in boundary.exposed for folder in path.parents}
    if sandbox.back_end == "landlock" and any(path.parent in above_hidden for path in named):
        return "in this folder, a new file can be read only by the next command."
    if "kill" in line:
        return "commands can signal only each other."
    if "read-only file system" in line.lower() or (failed and not boundary.inside(workspace.shell.cwd)):
        return f"a place that it wrote to is read-only. {limit}"
    return None


def _user_can_write(path: Path) -> bool:
    return os.access(next(place for place in (path, *path.parents) if os.path.lexists(place)), os.W_OK)


def _paths(workspace: Workspace, text: str) -> list[Path]:
    words = [word.rstrip(".") for word in re.findall(_PATH, re.sub(r"\w+://\S+", "", text[:4000]))]
    return [real(workspace.shell.cwd / os.path.expanduser(word)) for word in words if "/" in word][:50]
