import os
import shlex

from msgspec.structs import replace

from pith import Action, Call, CodingAgent, Plugin, Question, Refusal, Result, SettingsError
from pith.events import Notice, State
from pith.host.control_codes import visible
from pith.plugins.permissions import approval, modes
from pith.plugins.sandbox import backends, boundary, diagnosis, tampering

OUTSIDE, INSIDE = "yes, outside the sandbox, this once", "no, keep it inside"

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
        shell.confine(sandbox)
        shell.set_variables({"TMPDIR": str(agent.workspace.boundary.temp)})
        _offer_exemption(agent, sandbox)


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


def _offer_exemption(agent: CodingAgent, sandbox: backends.Sandbox) -> None:
    """The model asks by repeating the command, so the second run is a call like any other: journalled, and undoable."""
    shell = agent.workspace.shell
    running: dict[str, Action] = {}
    blocked: dict[str, str] = {}  # the latest commands, if the sandbox stopped them, each with the reason

    @agent.on("ask_consent")
    async def ask_about_a_repeat(action: Action) -> Refusal | None:
        if not (command := action.effects.command):
            return None
        reason = blocked.get(command)
        blocked.clear()
        if reason and modes.current(agent) != "plan":
            text = f"The sandbox stopped this command: {reason} Run it again, with all of your own rights?"
            exported = [_as_bash(name, value) for name, value in shell.exported.items() if name != "OLDPWD"]
            detail = "\n".join([*exported, f"cd {shlex.quote(str(shell.cwd))}", command])
            answer = await agent.ask(Question(text, (OUTSIDE, INSIDE), visible(detail), action.call))
            if answer and answer.option == OUTSIDE:
                shell.exempt(command)
                agent.record("sandbox.left", action.call.id)
                return None
            if answer and answer.text:
                return approval.declined(answer.text)
        running[action.call.id] = action
        return None

    @agent.on("after_tool")
    def explain(result: Result, call: Call) -> Result | None:
        if not (action := running.pop(call.id, None)) or result.status not in ("ok", "error"):
            return None
        if not (reason := diagnosis.why_blocked(agent.workspace, sandbox, action, result)):
            return None
        agent.emit(Notice("sandbox", f"The sandbox stopped a command: {reason}"))
        advice = "Work within that, or tell the user what you need."
        if agent.can_ask and modes.current(agent) != "plan":
            blocked[action.effects.command or ""] = reason
            advice = "If it is needed, send exactly the same command again: the user will be asked to allow it."
        return replace(result, text=f"{result.text}\n(This ran in a sandbox: {reason} {advice})")

    agent.on("before_request")(lambda _: shell.exempt(None))  # an exemption that was not used expires


def _as_bash(name: str, value: str | None) -> str:
    return f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
