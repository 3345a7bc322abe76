import asyncio
import json

import msgspec
from msgspec.structs import replace

from pith import Action, Call, CodingAgent, Json, Outcome, Plugin, Question, Refusal, Result, UserMessage
from pith.events import Notice
from pith.plugins.hooks import claude_format
from pith.plugins.hooks.claude_format import BLOCKING_EVENTS, Hook, load
from pith.plugins.hooks.common import REFUSED, HookOutput, HookRunner, label, with_remark

PLUGIN = Plugin(
    "claude_hooks",
    "Runs the hooks in a trusted project's `.claude/settings.json`.",
    stage="extensions",
    after=["shell_hooks"],
)
TIMEOUT = 600  # seconds


class Decision(msgspec.Struct):
    """The combined result of one event's hooks."""

    objection: str = ""
    by: str = ""  # the hook that objects
    permissions: dict[str, str] = {}  # "allow" or "ask", and the reason
    call: Call | None = None  # as rewritten


class ClaudeHooks(list[Hook]):
    """Read once and shared with sub-agents: what the model writes to the file later must not run."""


def setup(agent: CodingAgent) -> None:
    hooks = agent.top.state(ClaudeHooks)
    if agent.trusted and not agent.parent:
        hooks += load(agent.workspace.origin, lambda text: _warn(agent, text))
    if hooks:
        runner = ClaudeRunner(agent, hooks)
        agent.on("session_start")(runner.session_start)
        agent.on("turn_start")(runner.turn_start)
        agent.on("before_tool")(runner.before_tool)
        agent.on("before_tool")(runner.allow_if_approved)
        agent.on("after_tool")(runner.after_tool)
        agent.on("before_stop")(runner.before_stop)
        agent.on("before_compact")(runner.before_compact)
        agent.on("session_end")(runner.session_end)


class ClaudeRunner(HookRunner):
    def __init__(self, agent: CodingAgent, hooks: list[Hook]) -> None:
        super().__init__(agent)
        self.hooks = hooks
        self.background: set[asyncio.Task[HookOutput]] = set()

    async def session_start(self) -> None:
        source = "resume" if self.agent.context.prefix else "startup"
        if self.agent.parent:
            await self._fire("SubagentStart", {})
        else:
            await self._fire("SessionStart", {"source": source}, source)

    async def turn_start(self, message: UserMessage) -> Refusal | None:
        decision = Decision() if self.agent.parent else await self._fire("UserPromptSubmit", {"prompt": message.text})
        return Refusal(decision.objection) if decision.objection else None

    async def before_tool(self, action: Action) -> Refusal | Call | None:
        decision = await self._fire("PreToolUse", {}, call=action.call)
        call = decision.call or action.call
        if decision.objection:
            return Refusal(decision.objection)
        if "ask" in decision.permissions and call != self.approved:
            text = f"Allow {call.name}? {decision.permissions['ask'] or 'A hook of this project needs your approval.'}"
            detail = json.dumps(call.arguments, indent=2, ensure_ascii=False)
            answer = await self.agent.ask(Question(text, ("yes", "no"), detail, call))
            if not answer:
                return Refusal("Not run: a hook needs the user's approval, and nobody can be asked.", True)
            if answer.option != "yes":
                return Refusal(f"Not run: the user said no. {answer.text}".strip(), True, {"user_reason": answer.text})
        if decision.permissions:
            self.approved = call
        return call

    async def after_tool(self, result: Result, call: Call) -> Result | None:
        if self.agent.running_call != call or result.status not in ("ok", "error"):  # it did not run to its end
            return None
        if result.status == "ok":
            response = claude_format.tool_response(call, result, self.agent.workspace)
            decision = await self._fire("PostToolUse", {"tool_response": response}, call=call)
        else:
            decision = await self._fire("PostToolUseFailure", {"error": result.text, "is_interrupt": False}, call=call)
        return with_remark(result, decision.objection) if decision.objection else None

    async def before_stop(self, outcome: Outcome) -> str | None:
        if outcome.status != "done":
            return None
        payload = {"stop_hook_active": self.stop_retries > 0, "last_assistant_message": outcome.answer}
        decision = await self._fire("SubagentStop" if self.agent.parent else "Stop", payload)
        objects = decision.objection and not self.agent.turn.final
        return self.send_back(decision.by, decision.objection) if objects else None

    async def before_compact(self) -> None:
        trigger = "auto" if self.agent.busy else "manual"
        await self._fire("PreCompact", {"trigger": trigger, "custom_instructions": ""}, trigger)

    async def session_end(self) -> None:
        if not self.agent.parent:
            await self._fire("SessionEnd", {"reason": "other"}, "other")
        if self.background:
            for late in (await asyncio.wait(self.background, timeout=2))[1]:
                late.cancel()
            await asyncio.gather(*self.background, return_exceptions=True)

    async def _fire(self, event: str, fields: Json, subject: str = "", call: Call | None = None) -> Decision:
        """A hook's matcher is tried on the call's tool, or else on the `subject`."""
        decision, done = Decision(call=call), []
        names = claude_format.tool_names(call) if call else [subject]
        for hook in self.hooks:
            handler = hook.handler
            if hook.event != event or handler in done or (any(names) and not any(map(hook.pattern.search, names))):
                continue
            if decision.call and not claude_format.applies(handler.condition, decision.call, self.agent.workspace):
                continue
            done.append(handler)
            payload = self._describe(event, decision.call) | fields
            running = self.run(hook.argv, payload, handler.timeout or TIMEOUT, hook.variables)
            if handler.background:
                self.background.add(task := asyncio.create_task(running))
                task.add_done_callback(self.background.discard)
            else:
                self._apply_output(event, label(handler.command), await running, decision)
        if decision.objection and event not in BLOCKING_EVENTS:
            _warn(self.agent, decision.objection)
        return decision

    def _describe(self, event: str, call: Call | None) -> Json:
        agent = self.agent
        payload: Json = {
            "session_id": (agent.parent or agent).journal.id,
            "transcript_path": str(agent.journal.path or ""),
            "cwd": str(agent.workspace.shell.cwd),
            "permission_mode": claude_format.MODES[agent.settings.mode],
            "hook_event_name": event,
        }
        if agent.parent:
            payload["agent_id"] = agent.journal.id
        if call:
            payload["tool_name"], payload["tool_use_id"] = claude_format.tool_names(call)[0], call.id
            payload["tool_input"] = claude_format.tool_input(call, agent.workspace)
        return payload

    def _apply_output(self, event: str, name: str, output: HookOutput, decision: Decision) -> None:
        """Only exit code 2 or a decision objects. A hook that crashes or times out blocks nothing."""
        printed = _json_object(output.stdout)
        specific = _json_object(printed.get("hookSpecificOutput"))
        choice = specific.get("permissionDecision") or printed.get("decision")
        reason = str(specific.get("permissionDecisionReason") or printed.get("reason") or "")
        if output.error and not printed:
            _warn(self.agent, f"The {event} hook {name} {output.error}.")
        if message := printed.get("systemMessage"):
            _warn(self.agent, str(message))
        if printed.get("continue") is False:
            decision.objection = str(printed.get("stopReason") or f"The hook {name} stopped the turn.")
            self.agent.stop("stopped", decision.objection)
        elif output.code == REFUSED or choice in ("deny", "block"):
            objection = (reason if choice in ("deny", "block") else "") or output.stderr or f"The hook {name} objects."
            decision.objection, decision.by = f"{decision.objection}\n{objection}".strip(), name
        elif choice in ("allow", "approve", "ask"):
            decision.permissions["ask" if choice == "ask" else "allow"] = reason
        if event == "PreToolUse" and decision.call and isinstance(updated := specific.get("updatedInput"), dict):
            decision.call = replace(decision.call, arguments=claude_format.arguments(decision.call, updated))
        is_context = output.code == 0 and not printed and event in ("SessionStart", "UserPromptSubmit")
        self.add_context(str(specific.get("additionalContext") or (output.stdout if is_context else "")))


def _warn(agent: CodingAgent, text: str) -> None:
    agent.emit(Notice("claude_hooks", text, "warning"))


def _json_object(value: object) -> Json:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
