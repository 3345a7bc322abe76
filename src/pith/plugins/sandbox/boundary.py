"""Keeps the file tools inside the same boundary as commands, in every mode."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec

from pith import Action, CodingAgent, Plugin, Refusal, SettingsError
from pith.host.boundary import Access, Boundary, access_in
from pith.host.folders import real
from pith.host.project_files import claude_hooks
from pith.host.shell import scripts
from pith.host.shell.reaper import remove_folder
from pith.host.workspace import Workspace
from pith.plugins.hooks.shell import HookSettings

PLUGIN = Plugin(
    "boundary", "Keeps the file tools to the folders that commands may use.", stage="guards", uses=["shell_hooks"]
)


def setup(agent: CodingAgent) -> None:
    workspace, boundary = agent.workspace, agent.workspace.boundary
    draw(agent)
    secret = [path for path, access in boundary.for_tools.items() if access is Access.HIDDEN]
    prefixes = tuple(f"{path}/" for path in secret)

    def is_secret(path: Path) -> bool:
        return f"{path}/".startswith(prefixes) and boundary.hides(path)

    if boundary.exposed():
        workspace.hiding.append(is_secret)

    @agent.on("before_tool")
    def keep_within(action: Action) -> Refusal | None:
        effects = action.effects
        for path in map(real, (*effects.reads, *effects.writes)):
            if any(map(workspace.hidden, workspace.aliases(path)[1:])):
                return Refusal(f"Not run: {path} is a copy of a file that the user hides from you.")
            if boundary.hides(path):
                return Refusal(f"Not run: {path} is closed to you, as are all credentials and pith's own files.")
            # Only once a search could come upon one, since a rule slows every listing.
            if is_secret not in workspace.hiding and any(
                place.startswith(os.path.join(path, "")) for place in prefixes
            ):
                workspace.hiding.append(is_secret)
        for path in map(real, effects.writes):
            if reason := why_not_writable(workspace, path):
                return Refusal(f"Not written: {reason}")
            if path.is_relative_to(boundary.temp):
                boundary.make_temp()
        return None


def draw(agent: CodingAgent) -> None:
    """Set the workspace's boundary from the settings. The sandbox needs it too, so it may be asked for twice."""
    workspace, boundary, settings = agent.workspace, agent.workspace.boundary, agent.settings
    if boundary.drawn:
        return
    workspace.shell.keep_running = settings.keep_running
    boundary.hidden += [_folder(workspace, name) for name in settings.hidden_dirs]
    if agent.parent:
        above = agent.parent.workspace.boundary
        boundary.added, boundary.temp = above.added, above.temp
        boundary.hidden += above.hidden
        boundary.readable += [above.root, *above.readable]
    else:
        boundary.added += [_folder(workspace, name) for name in settings.add_dirs]
        for folder in boundary.added:
            if not folder.is_dir():
                raise SettingsError(f"--add-dir (the setting add_dirs) names {folder}, which is not a folder.")
        workspace.shell.litter = None if settings.keep_running else boundary.temp

        @agent.on("session_end")
        async def clear_away() -> None:
            await workspace.shell.close()
            if not settings.keep_running:
                remove_folder(boundary.temp)

    hooks = [
        msgspec.to_builtins(agent.settings_of(HookSettings).hooks),
        claude_hooks(workspace.root) if agent.trusted else [],
    ]
    boundary.hook_scripts += scripts.named_in(hooks, workspace.root)
    boundary.settle()


def why_not_writable(workspace: Workspace, path: Path) -> str | None:
    boundary = workspace.boundary
    if access_in(boundary.for_tools, path) is not Access.WRITE:
        return (
            f"{path} is outside the workspace, {workspace.root}. Scratch files can go in {boundary.temp}. "
            "Only the user can open another folder, by starting pith with --add-dir."
        )
    if path in boundary.hook_scripts:
        return f"a hook runs {workspace.relative(path)} outside the sandbox, so only the user may change it."
    if name := _private_folder_of(boundary, path):
        cure = "Use git commands" if name == ".git" else "Tell the user what to put there"
        return f"{workspace.relative(path)} is part of {name}, which the file tools leave alone. {cure}."
    return None


def _private_folder_of(boundary: Boundary, path: Path) -> str | None:
    if path.is_relative_to(boundary.temp):
        return None
    base = max((folder for folder in boundary.work_folders if path.is_relative_to(folder)), key=lambda p: len(p.parts))
    parts = {part.lower() for part in path.relative_to(base).parts}  # some file systems ignore case
    for name in (".git", ".pith"):
        linked = [real(base / name), *(real(place) for place in boundary.protected() if name in place.parts)]
        if name in parts or _under(path, [place for place in linked if not base.is_relative_to(place)]):
            return name
    return None


def _folder(workspace: Workspace, name: str) -> Path:
    return real(workspace.origin / Path(name).expanduser())


def _under(path: Path, places: list[Path]) -> bool:
    text = f"{path}/"
    return any(text.startswith(f"{place}/") for place in places)
