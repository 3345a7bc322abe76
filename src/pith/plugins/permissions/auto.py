"""Mode auto runs unasked what the sandbox contains and undo can take back. This tells what that is."""

import os
import re
from pathlib import Path

from pith import CodingAgent
from pith.host.boundary import within
from pith.host.folders import real
from pith.host.workspace import Workspace
from pith.plugins.permissions.command_patterns import all_forms
from pith.plugins.permissions.read_only import Analysis, Step

_DISCARDS_IN_GIT = re.compile(
    r"git (push|rebase(?! --(continue|abort))|filter-branch|filter-repo|prune|update-ref|reflog (expire|delete)"
    r"|worktree remove|submodule (deinit|foreach)|remote (remove|rm|set-url)|stash clear|gc.* --prune\S*"
    r"|reset.* --hard|commit.* --amend|clean.* (-\w*([xX]|f\w*f)\w*|-f -f)"
    r"|stash.* (-\w*a\w*|--all)|(checkout|switch).* -[BC]"
    r"|branch.* (-\w*[DMf]\w*|--force)|tag.* (-[df]|--delete|--force))( .*)?",
    re.S,
)
_DISCARDS_FILES_IN_GIT = re.compile(r"git (clean|checkout|switch|restore|reset|rm|stash)( .*)?", re.S)
_DESTROYS_FILES = re.compile(
    r"(rm|unlink|shred|truncate|dd|tee|mv|cp|ln.* (-\w*f\w*|--force)|rsync"
    r"|(sed|perl).* (-\w*i|--in-place)\S*|find.* -delete)( .*)?",
    re.S,
)
_COPIERS = ("cp", "mv", "ln")
# The sandbox leaves Unix sockets open even offline, and on some systems signals too.
_USES_A_SERVICE = re.compile(
    r"(docker(-compose)?|podman|nerdctl|lxc|incus|virsh|systemctl|systemd-run|launchctl|supervisorctl|pm2|tmux|screen"
    r"|dbus-send|busctl|gdbus|psql|dropdb|dropuser|pg_restore|mysql|mysqladmin|mariadb|mongosh|redis-cli"
    r"|pkill|killall)( .*)?",
    re.S,
)


def why_unavailable(agent: CodingAgent) -> str:
    """Why no command can run unasked, if none can."""
    if not agent.workspace.shell.sandbox:
        return "there is no sandbox"
    if "undo" not in agent.plugins:
        return "undo is switched off"
    return "undo does not cover a home folder" if real("~").is_relative_to(agent.workspace.root) else ""


def why_irreversible(workspace: Workspace, command: str, found: Analysis) -> str:
    """Judged by the command's words. What a script does cannot be told."""
    forms = list(all_forms(command))
    if any(map(_DISCARDS_IN_GIT.fullmatch, forms)):
        return "Undo cannot take back this git command."
    if any(map(_DISCARDS_FILES_IN_GIT.fullmatch, forms)):
        places = [workspace.shell.cwd, *(path for step in found.steps for path in step.named or [])]
        added = [path for path in places if within(path, workspace.boundary.added)]
        if outside := [path for path in added if not path.is_relative_to(workspace.root)]:
            return f"Undo keeps no copy of {outside[0]}."
    if any(map(_USES_A_SERVICE.fullmatch, forms)):
        return "It acts on programs outside the sandbox, which undo does not cover."
    lost_track = any(step.reads is None and _program(step) in ("cd", "pushd", "popd") for step in found.steps)
    unknown = (lost_track or not found.clear) and any(map(_DESTROYS_FILES.fullmatch, forms))
    targets: list[Path] = []
    for step in found.steps:
        if step.part.kind == "write":
            targets += step.named or []
        elif step.part.kind == "command" and step.reads is None:
            if any(map(_DESTROYS_FILES.fullmatch, all_forms(step.part.text))):
                targets += _replaced(step) if _program(step) in _COPIERS else step.named or []
                unknown |= not _names_its_files(step)
    if unknown:
        return "pith cannot tell which files it deletes or overwrites, so undo may not bring them back."
    if lost := _first_uncovered(workspace, list(filter(os.path.lexists, targets))):
        return f"Undo keeps no copy of {workspace.relative(lost)}."
    return ""


def _program(step: Step) -> str:
    return os.path.basename(step.part.words[0].unquoted) if step.part.words else ""


def _replaced(step: Step) -> list[Path]:
    """What a copy or a move overwrites, and what a move takes away."""
    paths = [path for path in step.named or [] if not path.name.startswith("-")]
    if len(paths) < 2:
        return paths
    *sources, target = paths
    merges = any(re.fullmatch(r"-\w*T\w*|--no-t.*|.*/\.", word.unquoted) for word in step.part.words)
    replaced = [target / source.name for source in sources] if target.is_dir() and not merges else [target]
    return replaced + (sources if _program(step) == "mv" else [])


def _names_its_files(step: Step) -> bool:
    expands = re.search(r"[$`]", re.sub(r"'[^']*'|\$TMPDIR\b", "", step.part.text))
    if _program(step) in _COPIERS:  # unless the folder to write in comes first
        return not (expands or re.search(r" (-[a-zA-Z]*t|--t)", step.part.text))
    return _program(step) in ("rm", "unlink", "shred", "truncate", "tee", "sed", "perl", "find") and not expands


def _first_uncovered(workspace: Workspace, targets: list[Path]) -> Path | None:
    from pith.plugins.undo.checkpoints.snapshots import LARGEST_FILE
    from pith.plugins.undo.checkpoints.walker import CACHES, SIZE, Walker

    root, boundary = workspace.root, workspace.boundary
    if not (targets := [path for path in targets if not within(path, [boundary.temp, Path("/dev")])]):
        return None
    if outside := [path for path in targets if not path.is_relative_to(root)]:
        return outside[0]
    walked = {folder.path: folder for folder in Walker(root, []).walk({}, lambda _: False)}
    for path, folder in walked.items():
        names = [name for name in folder.folders if path + name + b"/" not in walked]
        names += [name for name, stamp in zip(folder.files, folder.stamps, strict=True) if stamp[SIZE] > LARGEST_FILE]
        for uncovered in (root / os.fsdecode(path + name) for name in names if os.fsdecode(name) not in CACHES):
            if within(uncovered, targets) or any(target.is_relative_to(uncovered) for target in targets):
                return uncovered
    return None
