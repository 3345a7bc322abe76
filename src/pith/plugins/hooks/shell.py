import re
from typing import Any, Literal, get_args

import msgspec
from msgspec.structs import replace

from pith import (
    Action,
    Call,
    CodingAgent,
    Json,
    Outcome,
    Plugin,
    Refusal,
    Reply,
    Request,
    Result,
    Section,
    SettingsError,
    ToolError,
    UserMessage,
)
from pith.events import Notice
from pith.host.settings import Seconds
from pith.plugins.hooks.common import REFUSED, HookOutput, HookRunner, bash, label, matcher, with_remark

# Every seam but `branch`, which cannot wait for a command.
CallSeam = Literal["unwrap_call", "rewrite_call", "before_tool", "ask_consent", "checkpoint", "after_tool", "truncate"]
TaskSeam = Literal["session_start", "turn_start", "before_stop", "turn_end", "session_end"]
HookSeam = Literal[TaskSeam, CallSeam, "before_request", "after_reply", "before_compact", "before_memory"]


class ShellHook(Section):
    event: HookSeam
    """The seam at which it runs."""
    command: str
    """A bash command. It gets JSON on stdin, and refuses with exit code 2."""
    match: str = ""
    """The tools that it is for: names separated by `|`, or a regular expression. Left out, all."""
    timeout: Seconds = 60
    """Seconds after which it is ended, and counts as failed."""


class HookSettings(Section):
    hooks: list[ShellHook] = []
    """Shell commands that run at the seams, each a `[[hooks]]` table."""


PLUGIN = Plugin(
    "shell_hooks", "Runs the shell commands in `[[hooks]]`.", stage="extensions", after=["mcp"], settings=HookSettings
)
VERSION = 1
GUARDS = {"before_tool", "ask_consent", "checkpoint", "before_memory"}
PLAIN_OUTPUT_IS_CONTEXT = {"session_start", "turn_start", "before_compact"}


class Verdict(msgspec.Struct, forbid_unknown_fields=True):
    """What a hook may print."""

    decision: Literal["allow", "refuse"] | None = None
    reason: str = ""
    arguments: Json | None = None  # in place of the call's
    text: str | None = None  # in place of the task's, reply's, result's, memory's or answer's
    context: str = ""  # for the model
    message: str = ""  # for the user


def setup(agent: CodingAgent) -> None:
    # A sub-agent's task is only a part of the user's, so the hooks about a whole task are left out there.
    skipped = get_args(TaskSeam) if agent.parent else ()
    if hooks := [hook for hook in agent.settings_of(HookSettings).hooks if hook.event not in skipped]:
        runner = HookRunner(agent)
        for hook in hooks:
            agent.on(hook.event)(Hook(runner, hook).fire)
        agent.on("before_tool")(runner.allow_if_approved)


class Hook:
    def __init__(self, runner: HookRunner, setting: ShellHook) -> None:
        self.agent, self.runner, self.setting = runner.agent, runner, setting
        self.seam, self.name = setting.event, label(setting.command)
        if setting.match and self.seam not in get_args(CallSeam):
            raise SettingsError(f"The hook {self.name} has a `match`, but {self.seam} is not about a tool. Remove it.")
        try:
            self.pattern = matcher(setting.match)
        except re.error as error:
            raise SettingsError(
                f"The hook {self.name} has a `match` that is not a regular expression: {error}."
            ) from None

    async def fire(self, *values: Any) -> Any:
        payload = self._describe(values)
        value = values[0] if values else None
        if "tool" in payload and not self.pattern.search(payload["tool"]):
            return None
        if self.seam == "before_stop" and payload["outcome"].status != "done":
            return None
        variables = {"PITH_PROJECT_DIR": str(self.agent.workspace.origin)}
        output = await self.runner.run(bash(self.setting.command), payload, self.setting.timeout, variables)
        try:
            verdict = self._read(output)
        except ValueError as error:
            text = f"The {self.seam} hook {self.name} {error}."
            self.agent.emit(Notice("shell_hooks", text, "warning"))
            return Refusal(f"Refused, since it could not be checked. {text}") if self.seam in GUARDS else None
        if verdict.message:
            self.agent.emit(Notice("shell_hooks", verdict.message))
        if self.seam == "before_compact" and verdict.decision != "refuse":
            return verdict.context
        self.runner.add_context(verdict.context)
        if verdict.decision == "refuse":
            return self._refuse(value, verdict.reason or f"The hook {self.name} refused, and gave no reason.")
        return self._change(value, verdict)

    def _describe(self, values: tuple[Any, ...]) -> Json:
        agent = self.agent
        payload: Json = {
            "version": VERSION,
            "event": self.seam,
            "session": agent.journal.id,
            "transcript": str(agent.journal.path or ""),
            "root": str(agent.workspace.root),
            "cwd": str(agent.workspace.shell.cwd),
            "mode": agent.settings.mode,
            "subagent": agent.parent is not None,
        }
        for value in values:
            payload |= _fields(value)
        return payload | ({"sent_back": self.runner.stop_retries} if self.seam == "before_stop" else {})

    def _read(self, output: HookOutput) -> Verdict:
        if output.error:
            raise ValueError(output.error)
        if output.code == REFUSED:
            return Verdict("refuse", output.stderr or output.stdout[:2000])
        # A verdict may follow other output, such as a stray echo, and must not be missed for that.
        if not (start := re.search(r"(?m)^\{", output.stdout)):
            return Verdict(context=output.stdout if self.seam in PLAIN_OUTPUT_IS_CONTEXT else "")
        try:
            return msgspec.json.decode(output.stdout[start.start() :], type=Verdict)
        except ValueError as error:
            if self.seam in PLAIN_OUTPUT_IS_CONTEXT and start.start():
                return Verdict(context=output.stdout)
            keys = ", ".join(Verdict.__struct_fields__)
            raise ValueError(f"printed JSON that pith cannot use ({error}; the keys are {keys})") from None

    def _refuse(self, value: Any, reason: str) -> Any:
        if self.seam in GUARDS or self.seam == "turn_start":
            return Refusal(reason)
        if isinstance(value, Call):
            raise ToolError(f"Not run: {reason}")
        if isinstance(value, Result):
            return with_remark(value, reason)
        if self.seam == "before_stop":
            return self.runner.send_back(self.name, reason)
        if isinstance(value, Request | Reply):
            self.agent.stop("stopped", reason)
        else:
            self.agent.emit(Notice("shell_hooks", f"The {self.seam} hook {self.name}: {reason}", "warning"))
        return None

    def _change(self, value: Any, verdict: Verdict) -> Any:
        match value:
            case Action(call) if self.seam == "before_tool":
                call = call if verdict.arguments is None else replace(call, arguments=verdict.arguments)
                if verdict.decision == "allow":
                    self.runner.approved = call
                return call
            case Call() if verdict.arguments is not None:
                return replace(value, arguments=verdict.arguments, unparsed=None)
            case UserMessage() | Reply() | Result() if verdict.text is not None:
                return replace(value, text=verdict.text)
            case Outcome() if verdict.text is not None and self.seam == "turn_end":
                return replace(value, answer=verdict.text)
            case str():
                return verdict.text
        return None


def _fields(value: object) -> Json:
    match value:
        case Action(call, _, effects):
            paths = {"reads": list(map(str, effects.reads)), "writes": list(map(str, effects.writes))}
            declared = {"read_only": effects.read_only, "command": effects.command, "network": effects.network}
            return _fields(call) | {"effects": declared | paths}
        case Call():
            return {"call_id": value.id, "tool": value.name, "arguments": value.arguments}
        case Result():
            return {"call_id": value.call_id, "tool": value.name, "status": value.status, "text": value.text}
        case Reply():
            return {"text": value.text, "calls": [_fields(call) for call in value.calls]}
        case Request():
            return {"messages": len(value.messages), "text": value.messages[-1].text if value.messages else ""}
        case Outcome():
            return {"outcome": value}
        case UserMessage():
            return {"text": value.text}
    return {"text": value}
