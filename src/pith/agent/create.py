"""Settings in, an agent out."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pith.agent import config, loader, sessions
from pith.agent.coding_agent import CodingAgent
from pith.agent.factory import AgentFactory
from pith.agent.trust import decide as decide_trust
from pith.core.events import Answer, Event, Question
from pith.core.journal import Journal
from pith.core.model import Model
from pith.host.folders import Folders
from pith.host.project_files import PROJECT_PLUGINS
from pith.host.settings import SettingsError
from pith.host.workspace import Workspace
from pith.models.connect import connect


def create_agent(
    model: str | Model | None = None,
    *,
    root: str | Path = ".",
    yes: bool = False,
    trust: bool = False,
    resume: str | None = None,
    home: str | Path | None = None,
    on_event: Callable[[Event], None] | None = None,
    on_question: Callable[[Question], Any] | None = None,
    on_setup: Callable[[Question], Answer | None] | None = None,
    **settings: Any,
) -> CodingAgent:
    """Make an agent. Any setting may be given by keyword; the rest come from the usual files.

    Args:
        model: a name, or an object with the `Model` protocol
        root: the workspace
        yes: approve everything, as `mode="yes"` does
        trust: use the project's own settings and code, even if the user has not accepted them
        resume: a session's id, or "latest"
        home: stands in for `PITH_HOME`
        on_event: is told of every event
        on_question: answers for the user, with an `Answer`; without it, what needs approval is refused
        on_setup: answers, at once, what must be asked before there is an agent: which model, and whether to trust
    """
    workspace = Workspace(Path(root).expanduser(), Folders.find(home))
    if not workspace.root.is_dir():
        raise SettingsError(f"The workspace {workspace.root} is not a folder.")
    flags = ({"mode": "yes"} if yes else {}) | settings | ({"model": model} if isinstance(model, str) else {})
    trust = trust or decide_trust(workspace.root, workspace.folders, on_setup, on_event)
    gathered = config.gather(flags, workspace.root, workspace.folders.config, trust)
    given, plugins = gathered.given, loader.builtin()
    if given.get("features", {}).get("plugins", True):  # before the model is chosen, since one may supply it
        project = [workspace.root / PROJECT_PLUGINS] if trust else []
        plugins = loader.with_users([workspace.folders.config / "plugins", *project])
    gathered.require_features([one.name for one in plugins])
    factory = AgentFactory(given, gathered.variables, workspace.folders, trust, plugins)

    if model is None or isinstance(model, str):
        model = factory.find_model(given.get("model"))
    if model is None:
        # `-m provider/x` alone beats an address or a key in the settings.
        name = None if {"base_url", "api_key"} & flags.keys() else flags.get("model")
        model = connect(config.resolve(given), factory.variables, workspace.folders, on_event, on_setup, name=name)
    journal = Journal(_session(workspace, resume, given.get("worktree")))
    agent = factory.build(model, journal, sessions.workspace_for(workspace, given.get("worktree"), journal))
    agent.answerer = on_question
    if on_event:
        agent.listen(on_event)
    return factory.set_up(agent)


def _session(workspace: Workspace, resume: str | None, worktree_name: str | None) -> Path:
    if resume == "latest" and worktree_name:
        return sessions.latest_in_worktree(workspace, worktree_name)
    folders, root = workspace.folders, workspace.root
    return sessions.find(folders, root, resume) if resume else sessions.new(folders, root)
