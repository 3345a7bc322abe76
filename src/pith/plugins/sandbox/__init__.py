"""Puts every command in the sandbox, says when that is why one failed, and lets the user allow one run outside."""

from __future__ import annotations

import os
import shlex

from msgspec.structs import replace

from pith import Action, Call, CodingAgent, Plugin, Question, Refusal, Result, SettingsError
from pith.events import Notice, State
from pith.host.showing import visible
from pith.plugins.permissions import modes
from pith.plugins.sandbox import blame, boundary, tampering
from pith.plugins.sandbox.backends import LANDLOCK_LIMIT, Sandbox, available, blocked_by_apparmor, none_works, why_not

OUTSIDE, INSIDE = "yes, outside the sandbox, this once", "no, keep it inside"


PLUGIN = Plugin("sandbox", "Runs every command in the sandbox.", stage="guards", after=["boundary"])
PLUGINS = ["boundary"]


def setup(agent: CodingAgent) -> None:
    shell, settings = agent.workspace.shell, agent.top.settings  # a sub-agent cannot choose its own
    agent.on("session_end")(shell.close)
    boundary.draw(agent)
    back_end = available(settings.sandbox)
    if back_end == "none" and settings.sandbox not in ("auto", "off"):
        raise SettingsError(
            f"The sandbox {settings.sandbox!r} does not work here. {why_not(settings.sandbox)} "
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
        shell.sandbox = Sandbox(back_end, agent.workspace.boundary, network=settings.network and agent.settings.network)
        shell.environment["TMPDIR"] = str(agent.workspace.boundary.temp)
        _offer_a_way_out(agent, shell.sandbox)


def _warnings(agent: CodingAgent, back_end: str) -> list[str]:
    settings, warnings = agent.settings, []
    if back_end == "none" and settings.sandbox == "auto":
        warnings.append(none_works())
    if back_end == "none" and not settings.network:
        warnings.append("network = false needs a sandbox. Commands can use the network.")
    if back_end == "landlock" and settings.sandbox == "auto" and blocked_by_apparmor():
        warnings.append(f"{LANDLOCK_LIMIT} {why_not('bubblewrap')}")
    if back_end == "landlock" and (exposed := list(filter(os.path.exists, agent.workspace.boundary.exposed()))):
        warnings.append(
            f"Landlock cannot keep commands from writing to {exposed[0]}, which lies inside the workspace. "
            "Start pith in a project's own folder, or use bubblewrap; `pith doctor` says what that needs."
        )
    return warnings


def _offer_a_way_out(agent: CodingAgent, sandbox: Sandbox) -> None:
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
                shell.let_out = command
                agent.record("sandbox.left", action.call.id)
                return None
            if answer and answer.text:
                return Refusal(f"Not run: the user said no. {answer.text}", wants_consent=True)
        running[action.call.id] = action
        return None

    @agent.on("after_tool")
    def explain(result: Result, call: Call) -> Result | None:
        if not (action := running.pop(call.id, None)):
            return None
        command = action.effects.command or ""
        if result.status not in ("ok", "error") or not (reason := blame.find(agent.workspace, sandbox, action, result)):
            return None
        agent.emit(Notice("sandbox", f"The sandbox stopped a command: {reason}"))
        cure = "Work within that, or tell the user what you need."
        if agent.can_ask and modes.current(agent) != "plan":
            blocked[command] = reason
            cure = "If it is needed, send exactly the same command again: the user will be asked to let it out."
        return replace(result, text=f"{result.text}\n(This ran in a sandbox: {reason} {cure})")

    @agent.on("before_request")
    def close_the_door(_: object) -> None:
        shell.let_out = None


def _as_bash(name: str, value: str | None) -> str:
    return f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
