import os
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from pith import Action, Call, CodingAgent, Plugin, Result, SettingsError
from pith.events import Notice, State
from pith.host.shell.session import Limit
from pith.plugins.permissions import modes
from pith.plugins.permissions.policy import Policy
from pith.plugins.sandbox import backends, boundary, diagnosis, git_config, tampering

PLUGIN = Plugin(
    "sandbox",
    "Runs every command in the sandbox.",
    stage="guards",
    uses=["consent"],
    after=["boundary"],
    settings=boundary.FolderSettings,
)
PLUGINS = ["boundary"]


def setup(agent: CodingAgent) -> None:
    shell, settings = agent.workspace.shell, agent.top.settings  # a sub-agent cannot choose its own
    boundary.configure(agent)
    back_end = backends.available(settings.sandbox)
    if back_end == "none" and settings.sandbox not in ("auto", "off"):
        raise SettingsError(
            f"The sandbox {settings.sandbox!r} does not work here. {backends.why_unavailable(settings.sandbox)} "
            'Set sandbox = "auto" to take what does, or run with --no-sandbox.'
        )

    @agent.on("session_start")
    def announce() -> None:
        if not agent.parent:
            agent.emit(State("sandbox", back_end))
            for warning in _warnings(agent, back_end):
                agent.emit(Notice("sandbox", warning, "warning"))

    if settings.sandbox != "off":
        tampering.watch(agent, back_end)
    if back_end != "none":
        network = settings.network and agent.settings.network
        sandbox = backends.Sandbox(back_end, agent.workspace.boundary, network=network)
        shell.confine(sandbox, _wrap_git(agent))
        shell.set_variables({"TMPDIR": str(agent.workspace.boundary.temp)})
        _explain_failures(agent, sandbox)


def _wrap_git(agent: CodingAgent) -> Callable[[], Path] | None:
    if not (program := shutil.which("git")):
        return None
    writer = git_config.ConfigWriter(agent.workspace.boundary, program)
    agent.on("session_end")(writer.close)
    return writer.wrapper_folder


def _warnings(agent: CodingAgent, back_end: str) -> list[str]:
    settings, warnings = agent.settings, []
    if back_end == "none" and settings.sandbox == "auto":
        warnings.append(backends.no_sandbox_warning())
    if back_end == "none" and not settings.network:
        warnings.append("network = false needs a sandbox. Commands can use the network.")
    if back_end == "landlock" and settings.sandbox == "auto" and backends.blocked_by_apparmor():
        warnings.append(f"{backends.LANDLOCK_LIMIT} {backends.why_unavailable('bubblewrap')}")
    if back_end == "landlock" and (exposed := list(filter(os.path.exists, agent.workspace.boundary.exposed))):
        warnings.append(
            f"Landlock cannot keep commands from writing to {exposed[0]}, which lies inside the workspace. "
            "Start pith in a project's own folder, or use bubblewrap; `pith doctor` says what that needs."
        )
    return warnings


def _explain_failures(agent: CodingAgent, sandbox: backends.Sandbox) -> None:
    running: dict[str, tuple[Action, Limit]] = {}

    @agent.on("checkpoint")
    def remember(action: Action) -> None:
        if action.effects.command and action.effects.command != agent.workspace.shell.exempted:
            limit = agent.state(Policy).limits.get(action.call.id) if "consent" in agent.plugins else None
            running[action.call.id] = action, limit

    @agent.on("after_tool")
    def explain(result: Result, call: Call) -> Result | None:
        action, limit = running.pop(call.id, (None, None))
        if not action or result.status not in ("ok", "error"):
            return None
        if not (reason := diagnosis.why_blocked(agent.workspace, sandbox, action, result, limit)):
            return None
        agent.emit(Notice("sandbox", f"The sandbox stopped a command: {reason}"))
        advice = "Work within that, or tell the user what you need."
        if action.tool.owner == "bash" and "consent" in agent.plugins and modes.current(agent) != "plan":
            if reason == diagnosis.NO_NETWORK and sandbox.network:
                advice = "If it needs the network, send it with network=true."
            elif agent.can_ask or agent.state(Policy).has_rule_to_leave():
                advice = 'If it is needed, send the part that failed with unsandboxed="the reason", to ask the user.'
        return replace(result, text=f"{result.text}\n(This ran in a sandbox: {reason} {advice})")
