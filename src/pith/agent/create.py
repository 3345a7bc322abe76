"""Settings in, an agent out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pith.agent import config, loader, sessions
from pith.agent.coding_agent import CodingAgent
from pith.agent.factory import AgentFactory
from pith.agent.trust import decide as decide_trust
from pith.agent.trust import decide_variables
from pith.core.events import Answer, Event, Notice, Question
from pith.core.journal import Journal
from pith.core.messages import Json
from pith.core.model import Model, ModelError
from pith.host.folders import Folders
from pith.host.project_files import FULL_TRUST, PROJECT_PLUGINS
from pith.host.settings import SettingsError
from pith.host.workspace import Workspace
from pith.models import Ask, Emit, choice, providers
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
        resume: a session's id or name, or "latest"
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
    found = _session(workspace, resume, given.get("worktree"))
    journal = Journal(sessions.move_here(workspace.folders, workspace.root, found))
    if model is None or isinstance(model, str):
        try:
            model = _model_of(journal, factory, flags, on_event, on_setup) or first_model(
                factory, flags, on_event, on_setup
            )
        except BaseException:
            journal.close()
            raise
    agent = factory.build(model, journal, sessions.workspace_for(workspace, given.get("worktree"), journal))
    agent.answerer = on_question
    if on_event:
        agent.listen(on_event)
    factory.set_up(agent)
    if journal.path != found:
        text = f"Session {journal.id} began in another folder, and is now in {workspace.root}."
        agent.emit(Notice("resume", f"{text} Its earlier turns cannot be undone here.", "warning"))
        agent.note(f"This session began in another folder. The project is now in {agent.workspace.root}.")
    return agent


def make_factory(flags: Json, workspace: Workspace, trust: bool, emit: Emit | None, ask: Ask | None) -> AgentFactory:
    root, folders = workspace.root, workspace.folders
    accepted = FULL_TRUST if trust else decide_trust(root, folders, ask, emit)
    trusted = accepted.project
    gathered = config.gather(flags, root, folders.config, trusted)
    given, plugins = gathered.given, loader.builtin()
    if given.get("features", {}).get("plugins", True):  # before the model is chosen, since one may supply it
        plugins = loader.with_users([folders.config / "plugins", *([root / PROJECT_PLUGINS] if trusted else [])])
    gathered.require_features([one.name for one in plugins])
    factory = AgentFactory(given, gathered.variables, folders, accepted, plugins)
    keys = {name for provider in factory.providers for name in provider.key_variables}
    names = (keys | providers.address_variables()) - config.PROVIDER_VARIABLES - gathered.variables.keys()
    found = config.project_variables(root, only=names) if names else {}
    if found and (trust or decide_variables(root, folders, ask, emit, found, keys)):
        factory.variables = gathered.variables | found
    return factory


def first_model(factory: AgentFactory, flags: Json, emit: Emit | None, ask: Ask | None) -> Model:
    # `-m provider/x` alone beats an address or a key in the settings.
    name = None if {"base_url", "api_key"} & flags.keys() else flags.get("model")
    return factory.find_model(factory.given.get("model")) or _connector(factory, factory.given, emit, ask).connect(name)


def _connector(factory: AgentFactory, given: Json, emit: Emit | None, ask: Ask | None) -> Connector:
    settings, emit = config.resolve(given), emit or (lambda _: None)
    # Only here does --yes cover a download: in mid-session nobody would see one begin.
    return Connector(settings, factory.variables, factory.folders, emit, ask, factory.providers, settings.mode == "yes")


def _model_of(journal: Journal, factory: AgentFactory, flags: Json, emit: Emit | None, ask: Ask | None) -> Model | None:
    """The model that a resumed session last used, unless a flag names another."""
    earlier = choice.last_in(journal.records.values())
    if not earlier or flags.get("model"):
        return None
    usual = _connector(factory, factory.given, emit, ask)
    if flags.get("base_url") and not earlier.is_at(usual.address):
        return None
    given = earlier.over(factory.given, usual.address) | {key: flags[key] for key in choice.SETTINGS if key in flags}
    connector = _connector(factory, given, emit, ask)
    has_another = bool(usual.settings.model or usual.address)
    try:
        model = factory.find_model(earlier.model) or connector.connect(earlier.model)
        if has_another and not earlier.is_at(usual.address):
            choice.require_server(model)
    except ModelError as error:
        gone = f"This session's model, {earlier.model}, is not available. {error}"
        if not has_another:  # a discovered one may be hosted, and must not get the session unasked
            raise ModelError(f"{gone} To go on with another, give --model.", error.fault) from None
        usual.emit(Notice("models", f"{gone} Going on with the model in your settings.", "warning"))
        return None
    factory.given = given
    return model


def _session(workspace: Workspace, resume: str | None, worktree_name: str | None) -> Path:
    if resume == "latest" and worktree_name:
        return sessions.latest_in_worktree(workspace, worktree_name)
    folders, root = workspace.folders, workspace.root
    return sessions.find(folders, root, resume) if resume else sessions.new(folders, root)
