"""Settings in, an agent out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pith.agent import config, loader, sessions
from pith.agent.coding_agent import CodingAgent
from pith.agent.factory import AgentFactory
from pith.agent.trust import decide as decide_trust
from pith.core.events import Answer, Event, Question
from pith.core.journal import Journal
from pith.core.messages import Json
from pith.core.model import Model
from pith.host.folders import Folders
from pith.host.project_files import PROJECT_PLUGINS
from pith.host.settings import SettingsError
from pith.host.workspace import Workspace
from pith.models import Ask, Emit, providers
from pith.models.connect import Connector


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
    factory = make_factory(flags, workspace, trust, on_event, on_setup)
    given = factory.given
    if model is None or isinstance(model, str):
        model = first_model(factory, flags, on_event, on_setup)
    journal = Journal(_session(workspace, resume, given.get("worktree")))
    agent = factory.build(model, journal, sessions.workspace_for(workspace, given.get("worktree"), journal))
    agent.answerer = on_question
    if on_event:
        agent.listen(on_event)
    return factory.set_up(agent)


def make_factory(flags: Json, workspace: Workspace, trust: bool, emit: Emit | None, ask: Ask | None) -> AgentFactory:
    root, folders = workspace.root, workspace.folders
    trusted = trust or decide_trust(root, folders, ask, emit)
    gathered = config.gather(flags, root, folders.config, trusted)
    given, plugins = gathered.given, loader.builtin()
    if given.get("features", {}).get("plugins", True):  # before the model is chosen, since one may supply it
        plugins = loader.with_users([folders.config / "plugins", *([root / PROJECT_PLUGINS] if trusted else [])])
    gathered.require_features([one.name for one in plugins])
    factory = AgentFactory(given, gathered.variables, folders, trusted, plugins)
    added = factory.providers[len(providers.BUILTIN) :]
    names = {name for provider in added for name in provider.key_variables} - gathered.variables.keys()
    keys = config.project_variables(root, only=names) if names else {}
    if keys and (trust or decide_trust(root, folders, ask, emit, keys)):
        factory.variables = gathered.variables | keys
    return factory


def first_model(factory: AgentFactory, flags: Json, emit: Emit | None, ask: Ask | None) -> Model:
    settings, emit = config.resolve(factory.given), emit or (lambda _: None)
    # Only here does --yes cover a download: in mid-session nobody would see one begin.
    connector = Connector(
        settings, factory.variables, factory.folders, emit, ask, factory.providers, settings.mode == "yes"
    )
    # `-m provider/x` alone beats an address or a key in the settings.
    name = None if {"base_url", "api_key"} & flags.keys() else flags.get("model")
    return factory.find_model(settings.model) or connector.connect(name)


def _session(workspace: Workspace, resume: str | None, worktree_name: str | None) -> Path:
    if resume == "latest" and worktree_name:
        return sessions.latest_in_worktree(workspace, worktree_name)
    folders, root = workspace.folders, workspace.root
    return sessions.find(folders, root, resume) if resume else sessions.new(folders, root)
