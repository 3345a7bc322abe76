"""Where a folder's git repository lies, and which of its files decide what git runs. No git is run for it."""

import os
from contextlib import suppress
from pathlib import Path

from pith.host.folders import real


def top_of(folder: Path) -> Path | None:
    """The nearest folder upwards that has a `.git`."""
    return next((place for place in (folder, *folder.parents) if os.path.lexists(place / ".git")), None)


def project_of(folder: Path) -> Path:
    """The repository's top, or else the folder itself. A repository of dotfiles does not claim all of home."""
    top = top_of(folder)
    return top if top and not real("~").is_relative_to(top) else folder


def main_checkout(folder: Path) -> Path:
    """Like `project_of`, but all of a repository's worktrees give the same answer."""
    top = project_of(folder)
    entry = top / ".git"
    if (named := _pointer(entry)) and (common := _common_folder(entry, named)):
        return common.parent if common.name == ".git" else common
    return top


def git_folders(folder: Path) -> list[Path]:
    """What `git commit` writes to from here: also for a subfolder, a worktree or a submodule."""
    top = project_of(folder)
    entry = top / ".git"
    if entry.is_symlink():
        return []
    if entry.is_dir():
        return [entry]
    if not (named := _pointer(entry)):
        return []
    if common := _common_folder(entry, named):
        return [common]
    return [named] if any(named.is_relative_to(above / ".git/modules") for above in top.parents) else []


def controls(git_folder: Path) -> list[Path]:
    """Hooks and settings, and the files that could point git at others. They need not exist."""
    paths = [git_folder / name for name in ("hooks", "config", "config.worktree", "commondir")]
    for worktree in _subfolders(git_folder / "worktrees"):
        paths += [worktree / "config.worktree", worktree / "commondir"]
    pending = _subfolders(git_folder / "modules")
    while pending:
        module = pending.pop()
        if os.path.exists(module / "HEAD"):
            paths += controls(module)
        else:  # a submodule's name may have slashes
            pending += _subfolders(module)
    return paths


def _common_folder(entry: Path, named: Path) -> Path | None:
    """For a worktree. Anyone can write a .git file, so the folder that it names must point back to it."""
    points_back = named.parent.name == "worktrees" and _pointer(named / "gitdir") == entry
    return named.parent.parent if points_back else None


def _pointer(file: Path) -> Path | None:
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size < 1 << 20:  # a pipe would block
            target = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip()
            return Path(os.path.realpath(file.parent / target))
    return None


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry.path) for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
