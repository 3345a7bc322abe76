"""The hooks in a trusted project's `.claude/settings.json`, with that format's names and failure rules."""

from __future__ import annotations

import asyncio
import json
from typing import Any

import msgspec
from msgspec.structs import replace

from pith import Action, Call, CodingAgent, Json, Outcome, Plugin, Question, Refusal, Result, UserMessage
from pith.events import Notice
from pith.plugins.hooks import claude_names, runs
from pith.plugins.hooks.claude_settings import Hook, load

TIMEOUT = 600  # seconds


class Said(msgspec.Struct):
    """What one event's hooks came to, together."""

    objection: str = ""
    by: str = ""  # the hook that objects
    permissions: dict[str, str] = {}  # "allow" or "ask", and the reason
    call: Call | None = None  # as rewritten


class ClaudeHooks(list[Hook]):
    """Shared with sub-agents."""


PLUGIN = Plugin(
    "claude_hooks",
    "Runs the hooks in a trusted project's `.claude/settings.json`.",
    stage="extensions",
    after=["shell_hooks"],
)


def setup(agent: CodingAgent) -> None:
    # Read once: what the model writes there later must not run.
    if hooks := agent.top.state(ClaudeHooks, lambda: ClaudeHooks(load(agent) if agent.trusted else [])):
        runner = Runner(agent, hooks)
        agent.on("session_start")(runner.session_start)
        agent.on("turn_start")(runner.turn_start)
        agent.on("before_tool")(runner.before_tool)
        agent.on("before_tool")(runner.vouching.allow)
        agent.on("after_tool")(runner.after_tool)
        agent.on("before_stop")(runner.before_stop)
        agent.on("before_compact")(runner.before_compact)
        agent.on("session_end")(runner.session_end)


class Runner:
    def __init__(self, agent: CodingAgent, hooks: list[Hook]) -> None:
        self.agent, self.hooks = agent, hooks
        self.vouching, self.sending_back = runs.Vouching(), runs.SendingBack(agent)
        self.background: set[asyncio.Task[Any]] = set()

    async def session_start(self) -> None:
        source = "resume" if self.agent.context.prefix else "startup"
        if self.agent.parent:
            self._show(await self._fire("SubagentStart", {}))
        else:
            self._show(await self._fire("SessionStart", {"source": source}, [source]))

    async def turn_start(self, message: UserMessage) -> Refusal | None:
        said = Said() if self.agent.parent else await self._fire("UserPromptSubmit", {"prompt": message.text})
        return Refusal(said.objection) if said.objection else None

    async def before_tool(self, action: Action) -> Refusal | Call | None:
        said = await self._fire("PreToolUse", {}, claude_names.tool_names(action.call), action.call)
        call = said.call or action.call
        if said.objection:
            return Refusal(said.objection)
        if "ask" in said.permissions and call != self.vouching.call:
            text = f"Allow {call.name}? {said.permissions['ask'] or 'A hook of this project wants you asked.'}"
            detail = json.dumps(call.arguments, indent=2, ensure_ascii=False)
            answer = await self.agent.ask(Question(text, ("yes", "no"), detail, call))
            if not answer:
                return Refusal("Not run: a hook wants the user's consent, and nobody can be asked.", True)
            if answer.option != "yes":
                return Refusal(f"Not run: the user said no. {answer.text}".strip(), True)
        if said.permissions:
            self.vouching.call = call
        return call

    async def after_tool(self, result: Result, call: Call) -> Result | None:
        names, workspace = claude_names.tool_names(call), self.agent.workspace
        if call.id not in self.agent.context.started:
            return None
        if result.status == "ok":
            response = claude_names.tool_response(call, result, workspace)
            said = await self._fire("PostToolUse", {"tool_response": response}, names, call)
        elif result.status == "error":
            said = await self._fire("PostToolUseFailure", {"error": result.text, "is_interrupt": False}, names, call)
        else:
            return None
        return runs.with_remark(result, said.objection) if said.objection else None

    async def before_stop(self, outcome: Outcome) -> str | None:
        if outcome.status != "done":
            return None
        given = {"stop_hook_active": self.sending_back.count > 0, "last_assistant_message": outcome.answer}
        said = await self._fire("SubagentStop" if self.agent.parent else "Stop", given)
        return (
            self.sending_back.again(said.by, said.objection) if said.objection and not self.agent.turn.final else None
        )

    async def before_compact(self) -> None:
        trigger = "auto" if self.agent.busy else "manual"
        self._show(await self._fire("PreCompact", {"trigger": trigger, "custom_instructions": ""}, [trigger]))

    async def session_end(self) -> None:
        if not self.agent.parent:
            self._show(await self._fire("SessionEnd", {"reason": "other"}, ["other"]))
        if self.background:
            for late in (await asyncio.wait(self.background, timeout=2))[1]:
                late.cancel()
            await asyncio.gather(*self.background, return_exceptions=True)

    async def _fire(self, event: str, fields: Json, names: list[str] | None = None, call: Call | None = None) -> Said:
        said, done = Said(call=call), []
        for hook in self.hooks:
            handler = hook.handler
            if hook.event != event or handler in done or (names and not hook.matches(names)):
                continue
            if said.call and not claude_names.meets(handler.condition, said.call, self.agent.workspace):
                continue
            done.append(handler)
            given = self._describe(event, said.call) | fields
            running = runs.run(self.agent, _words(hook), given, handler.timeout or TIMEOUT, hook.variables)
            if handler.background:
                self.background.add(task := asyncio.create_task(running))
                task.add_done_callback(self.background.discard)
            else:
                self._hear(event, runs.label(handler.command), await running, said)
        return said

    def _describe(self, event: str, call: Call | None) -> Json:
        agent = self.agent
        given: Json = {
            "session_id": (agent.parent or agent).journal.id,
            "transcript_path": str(agent.journal.path or ""),
            "cwd": str(agent.workspace.shell.cwd),
            "permission_mode": claude_names.MODES[agent.settings.mode],
            "hook_event_name": event,
        }
        if agent.parent:
            given["agent_id"] = agent.journal.id
        if call:
            given["tool_name"], given["tool_use_id"] = claude_names.tool_names(call)[0], call.id
            given["tool_input"] = claude_names.tool_input(call, agent.workspace)
        return given

    def _hear(self, event: str, name: str, ran: runs.Ran, said: Said) -> None:
        """Only exit code 2 or a decision objects. A hook that crashes or times out holds nothing up."""
        printed = _object(ran.stdout)
        specific = _object(printed.get("hookSpecificOutput"))
        decision = specific.get("permissionDecision") or printed.get("decision")
        reason = str(specific.get("permissionDecisionReason") or printed.get("reason") or "")
        if ran.fault and not printed:
            self.agent.emit(Notice("claude_hooks", f"The {event} hook {name} {ran.fault}.", "warning"))
        if message := printed.get("systemMessage"):
            self.agent.emit(Notice("claude_hooks", str(message), "warning"))
        if printed.get("continue") is False:
            said.objection = str(printed.get("stopReason") or f"The hook {name} stopped the turn.")
            self.agent.stop("stopped", said.objection)
        elif ran.code == runs.REFUSED or decision in ("deny", "block"):
            objection = (reason if decision in ("deny", "block") else "") or ran.stderr or f"The hook {name} objects."
            said.objection, said.by = f"{said.objection}\n{objection}".strip(), name
        elif decision in ("allow", "approve", "ask"):
            said.permissions["ask" if decision == "ask" else "allow"] = reason
        if event == "PreToolUse" and said.call and isinstance(updated := specific.get("updatedInput"), dict):
            said.call = replace(said.call, arguments=claude_names.arguments(said.call, updated))
        plain = ran.stdout if ran.code == 0 and not printed and event in ("SessionStart", "UserPromptSubmit") else ""
        runs.add_context(self.agent, str(specific.get("additionalContext") or plain))

    def _show(self, said: Said) -> None:
        """At an event that nothing can hold up, an objection is only for the user's eyes."""
        if said.objection:
            self.agent.emit(Notice("claude_hooks", said.objection, "warning"))


def _words(hook: Hook) -> list[str]:
    if hook.handler.args is None:
        return runs.bash(hook.handler.command)
    project = hook.variables["CLAUDE_PROJECT_DIR"]
    return [word.replace("${CLAUDE_PROJECT_DIR}", project) for word in (hook.handler.command, *hook.handler.args)]


def _object(value: object) -> Json:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
