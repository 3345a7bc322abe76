import os
from pathlib import Path

import msgspec

from pith import Action, CodingAgent, Plugin, Refusal, Section, SettingsError
from pith.host.boundary import Access
from pith.host.folders import real
from pith.host.project_files import claude_hooks
from pith.host.shell.named_paths import hook_scripts
from pith.plugins.hooks.shell import HookSettings


class FolderSettings(Section):
    add_dirs: list[str] = []
    """Folders besides the workspace that may be read and written."""
    hidden_dirs: list[str] = []
    """Folders that neither commands nor file tools may read, besides credentials and pith's own."""


PLUGIN = Plugin(
    "boundary",
    "Keeps the file tools to the folders that commands may use.",
    stage="guards",
    uses=["shell_hooks"],
    settings=FolderSettings,
)


def setup(agent: CodingAgent) -> None:
    workspace, boundary = agent.workspace, agent.workspace.boundary
    configure(agent)
    prefixes = tuple(f"{path}/" for path, access in boundary.for_tools.items() if access is Access.HIDDEN)

    def is_secret(path: Path) -> bool:
        return f"{path}/".startswith(prefixes) and boundary.hides(path)

    if boundary.exposed:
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
            holds_a_secret = any(place.startswith(os.path.join(path, "")) for place in prefixes)
            if holds_a_secret and is_secret not in workspace.hiding:
                workspace.hiding.append(is_secret)
        for path in map(real, effects.writes):
            if reason := boundary.why_not_writable(path):
                return Refusal(f"Not written: {reason}")
            if path.is_relative_to(boundary.temp):
                boundary.make_temp()
        return None


def configure(agent: CodingAgent) -> None:
    """Set the workspace's boundary from the settings. The sandbox needs it too, so this may be called twice."""
    workspace, settings = agent.workspace, agent.settings_of(FolderSettings)
    if workspace.boundary.configured:
        return
    agent.on("session_end")(workspace.shell.close)
    added = [real(workspace.origin / Path(name).expanduser()) for name in settings.add_dirs]
    hidden = [real(workspace.origin / Path(name).expanduser()) for name in settings.hidden_dirs]
    if not agent.parent and (missing := [folder for folder in added if not folder.is_dir()]):
        raise SettingsError(f"--add-dir (the setting add_dirs) names {missing[0]}, which is not a folder.")
    hooks = msgspec.to_builtins(agent.settings_of(HookSettings).hooks)
    scripts = hook_scripts([hooks, claude_hooks(workspace.root) if agent.trusted else []], workspace.root)
    workspace.boundary.configure(added, hidden, scripts, agent.parent.workspace.boundary if agent.parent else None)
