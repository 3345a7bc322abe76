"""Builds an agent, and then its sub-agents and further models, from the same settings and plug-ins."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path

from msgspec.structs import replace

from pith.agent import config, loader
from pith.agent.coding_agent import CodingAgent
from pith.agent.plugin import Loaded
from pith.core.events import Notice
from pith.core.hooks import GUARDS, Seam
from pith.core.journal import Journal
from pith.core.messages import Json
from pith.core.model import Model, ModelError, ModelInfo
from pith.host.folders import Folders
from pith.host.model_sizes import LARGEST_SMALL_MODEL
from pith.host.project_files import Trust
from pith.host.settings import SettingsError
from pith.host.workspace import Workspace
from pith.models import providers
from pith.models.connect import Connector

# All that a call passes. The program's hooks there bind its sub-agents too.
_INHERITED: tuple[Seam, ...] = ("unwrap_call", "rewrite_call", *GUARDS, "after_tool", "truncate")


class AgentFactory:
    def __init__(
        self, given: Json, variables: Mapping[str, str], folders: Folders, trust: Trust, plugins: Sequence[Loaded]
    ) -> None:
        self.given, self.variables, self.folders, self.trust = given, variables, folders, trust
        self.plugins = list(plugins)
        on = [one.plugin for one in plugins if given.get("features", {}).get(one.name, True)]
        self.providers = [*providers.BUILTIN, *(provider for plugin in on for provider in plugin.providers)]

    def is_users(self, owner: str) -> bool:
        return any(one.name == owner and one.position for one in self.plugins)

    def build(self, model: Model, journal: Journal, workspace: Workspace) -> CodingAgent:
        settings = config.resolve(self.given, profile_for(self.given, model.info))
        model.info.window = settings.context_window or model.info.window
        agent = CodingAgent(model, journal, workspace, settings, self)
        agent.trusted = agent.state(Trust, lambda: self.trust).project
        workspace.shell.keep_running = settings.keep_running
        return agent

    def set_up(self, agent: CodingAgent) -> CodingAgent:
        try:
            for one in self.plugins:
                wanted = agent.settings.features.get(one.name, agent.settings.profile in one.plugin.profiles)
                if wanted and set(one.plugin.needs) <= set(agent.plugins):
                    agent.plugins.append(one.name)
            if not agent.parent:
                self._check_settings(agent)
            for one in [one for one in self.plugins if one.name in agent.plugins]:
                if one.position:
                    self._set_up_users(one, agent)
                elif one.setup:  # an error stops the start, since pith must not run without one of its guards
                    with agent.owned_by(one.name):
                        one.setup(agent)
        except BaseException:
            agent.journal.close()
            raise
        return agent

    def find_model(self, name: str | None) -> Model | None:
        """The model that a plug-in offers by this name. The last to load wins, as it does with tools."""
        for one in reversed(self.plugins):
            if not (name and one.find_model and self.given.get("features", {}).get(one.name, True)):
                continue
            try:
                model: Model | None = one.find_model(name)
            except loader.ERRORS as error:
                raise ModelError(f"The plug-in {one.source} failed to make {name}: {loader.explain(error)}") from error
            if model is None:
                continue
            if not all(hasattr(model, part) for part in ("info", "stream")):
                raise ModelError(f"find_model in {one.source} must return None, or a model with `info` and `stream`.")
            return model
        return None

    def connect(self, name: str) -> Model:
        settings = replace(config.resolve(self.given), context_window=None)
        connector = Connector(settings, self.variables, self.folders, known=self.providers)
        return self.find_model(name) or connector.connect(name)

    def spawn(self, parent: CodingAgent, model: str | None, root: Path | None, settings: Json) -> CodingAgent:
        inherited = {"mode": parent.settings.mode, "think": parent.settings.think}
        for_the_whole_task = {"verify": None, "attempts": 1, "escalate": None, "worktree": None}
        own_window = {"context_window": None}  # a shared model keeps the window that it has learnt
        given = config.merge(self.given, inherited, for_the_whole_task, own_window, settings)
        factory = AgentFactory(given, self.variables, self.folders, self.trust, self.plugins)
        own = parent.journal.path
        journal = Journal(own and own.with_suffix("") / f"{Journal().id}.jsonl")
        workspace = Workspace(root or parent.workspace.root, parent.workspace.folders, parent.workspace.origin)
        child = factory.build(parent.connect(model) if model else parent.bare_model, journal, workspace)
        child.parent, child.filter = parent, parent.filter
        child.answerer = parent.ask if parent.can_ask else None
        factory.set_up(child)  # each plug-in adds its own again, which leaves the program's
        workspace.shell.inherit(parent.workspace.shell)
        for tool in parent.tools.values():
            if not tool.owner:
                child.add_tool(tool)
        for seam in _INHERITED:
            for hook in parent.hooks.at[seam]:
                if not hook.owner:
                    child.hooks.add(seam, *hook)
        return child

    def _set_up_users(self, one: Loaded, agent: CodingAgent) -> None:
        """A broken plug-in of the user's is skipped, and all that it had done is taken back."""
        if section := one.plugin.settings:
            agent.sections[section] = config.section(
                agent.settings.plugins.get(one.name, {}), section, f"plugins.{one.name}"
            )
        missing = [name for name in one.plugin.needs if name not in agent.plugins]
        error = one.error or (f"it needs {missing[0]}, which was skipped." if missing else "")
        settings = deepcopy(agent.settings)
        try:
            if one.setup and not error:
                with agent.owned_by(one.name):
                    one.setup(agent)
        except loader.ERRORS as raised:
            error = loader.explain(raised)
            for key in settings.__struct_fields__:
                setattr(agent.settings, key, getattr(settings, key))
        if error and agent.parent:  # going on would free the child of what binds its parent
            raise RuntimeError(f"The plug-in {one.source} could not be set up on a sub-agent: {error}")
        if error:
            agent.plugins.remove(one.name)
            self.plugins.remove(one)
            self._check_enforced(one, agent, f"is broken ({error})")
            agent.emit(Notice("plugins", f"Skipped the plug-in {one.source}: {error}", "warning"))

    def _check_settings(self, agent: CodingAgent) -> None:
        """No setting lapses in silence because its plug-in is off."""
        switches, warnings = self.given.get("features", {}), []
        for one in [one for one in self.plugins if one.name not in agent.plugins]:
            missing = [name for name in one.plugin.needs if name not in agent.plugins]
            why = f"needs {missing[0]}, which is off" if missing else f"is off (features.{one.name} = false)"
            self._check_enforced(one, agent, why)
            if one.position and missing and switches.get(one.name, True):
                warnings.append(f"Skipped the plug-in {one.source}: it {why} or not installed.")
            elif missing or one.name in switches:  # not for a profile's choice, which changes with the model
                unused = self._given_to(one)
                warnings += [f"The setting {name} has no effect, since {one.name} {why}." for name in unused]
        for name in agent.settings.plugins.keys() - {one.name for one in self.plugins if one.position}:
            warnings.append(f"The table plugins.{name} has no effect, since no plug-in of that name is loaded.")
        for text in warnings:
            agent.emit(Notice("plugins", text, "warning"))

    def _check_enforced(self, one: Loaded, agent: CodingAgent, why: str) -> None:
        defaults = config.shape()()
        for name, _, only in (entry.partition("=") for entry in one.plugin.enforces):
            if one.position:
                value = agent.settings.plugins.get(one.name, {}).get(name)
            else:
                value = getattr(agent.settings, name)
            if str(value).lower() == only if only else value != getattr(defaults, name, None):
                raise SettingsError(f"The setting {name} cannot hold, since {one.name} {why}. Remove one of the two.")

    def _given_to(self, one: Loaded) -> list[str]:
        if one.position:
            return [f"plugins.{one.name}.{key}" for key in self.given.get("plugins", {}).get(one.name, {})]
        return [key for key in getattr(one.plugin.settings, "__struct_fields__", ()) if key in self.given]


def profile_for(given: Json, info: ModelInfo) -> str:
    if (chosen := str(given.get("profile", "auto"))) != "auto":
        return chosen
    small = info.parameters < LARGEST_SMALL_MODEL if info.parameters else info.local
    return "small" if small else "large"
