"""The `[[hooks]]` of the settings: shell commands at the seams."""

from __future__ import annotations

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
    SettingsError,
    ToolError,
    UserMessage,
)
from pith.events import Notice
from pith.plugins.hooks import runs
from pith.plugins.hooks.settings import CallSeam, HookSettings, ShellHook, TaskSeam

VERSION = 1
GUARDS = {"before_tool", "ask_consent", "checkpoint", "before_memory"}
# These are about the user's own task, of which a sub-agent's is only a part.
NOT_FOR_SUBAGENTS = get_args(TaskSeam)
PLAIN_OUTPUT_IS_CONTEXT = {"session_start", "turn_start", "before_compact"}


class Verdict(msgspec.Struct, forbid_unknown_fields=True):
    """What a hook may print."""

    decision: Literal["allow", "refuse"] | None = None
    reason: str = ""
    arguments: Json | None = None  # in place of the call's
    text: str | None = None  # in place of the task's, reply's, result's, memory's or answer's
    context: str = ""  # for the model
    message: str = ""  # for the user


PLUGIN = Plugin(
    "shell_hooks", "Runs the shell commands in `[[hooks]]`.", stage="extensions", after=["mcp"], settings=HookSettings
)


def setup(agent: CodingAgent) -> None:
    vouching, sending_back = runs.Vouching(), runs.SendingBack(agent)
    for setting in agent.settings_of(HookSettings).hooks:
        if not (agent.parent and setting.event in NOT_FOR_SUBAGENTS):
            agent.on(setting.event)(Hook(agent, setting, vouching, sending_back).fire)
    if any(setting.event == "before_tool" for setting in agent.settings_of(HookSettings).hooks):
        agent.on("before_tool")(vouching.allow)


class Hook:
    def __init__(
        self, agent: CodingAgent, setting: ShellHook, vouching: runs.Vouching, sending_back: runs.SendingBack
    ) -> None:
        self.agent, self.setting, self.vouching, self.sending_back = agent, setting, vouching, sending_back
        self.seam, self.name = setting.event, runs.label(setting.command)
        if setting.match and self.seam not in get_args(CallSeam):
            raise SettingsError(f"The hook {self.name} has a `match`, but {self.seam} is not about a tool. Remove it.")
        try:
            self.matches = runs.matcher(setting.match)
        except re.error as error:
            raise SettingsError(f"The hook {self.name} has a `match` that is no regular expression: {error}.") from None

    async def fire(self, *values: Any) -> Any:
        given = self._describe(values)
        value = values[0] if values else None
        if "tool" in given and not self.matches([given["tool"]]):
            return None
        if self.seam == "before_stop" and given["outcome"].status != "done":
            return None
        variables = {"PITH_PROJECT_DIR": str(self.agent.workspace.origin)}
        ran = await runs.run(self.agent, runs.bash(self.setting.command), given, self.setting.timeout, variables)
        try:
            verdict = self._read(ran)
        except ValueError as fault:
            text = f"The {self.seam} hook {self.name} {fault}."
            self.agent.emit(Notice("shell_hooks", text, "warning"))
            return Refusal(f"Refused, since it could not be checked. {text}") if self.seam in GUARDS else None
        if verdict.message:
            self.agent.emit(Notice("shell_hooks", verdict.message))
        if self.seam == "before_compact" and verdict.decision != "refuse":
            return verdict.context
        runs.add_context(self.agent, verdict.context)
        if verdict.decision == "refuse":
            return self._refuse(value, verdict.reason or f"The hook {self.name} refused, and gave no reason.")
        return self._change(value, verdict)

    def _describe(self, values: tuple[Any, ...]) -> Json:
        agent = self.agent
        given: Json = {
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
            given |= _fields(value)
        return given | ({"sent_back": self.sending_back.count} if self.seam == "before_stop" else {})

    def _read(self, ran: runs.Ran) -> Verdict:
        if ran.fault:
            raise ValueError(ran.fault)
        if ran.code == runs.REFUSED:
            return Verdict("refuse", ran.stderr or ran.stdout[:2000])
        # A verdict may follow other output, such as a stray echo, and must not be missed for that.
        if not (start := re.search(r"(?m)^\{", ran.stdout)):
            return Verdict(context=ran.stdout if self.seam in PLAIN_OUTPUT_IS_CONTEXT else "")
        try:
            return msgspec.json.decode(ran.stdout[start.start() :], type=Verdict)
        except ValueError as error:
            if self.seam in PLAIN_OUTPUT_IS_CONTEXT and start.start():
                return Verdict(context=ran.stdout)
            keys = ", ".join(Verdict.__struct_fields__)
            raise ValueError(f"printed JSON that pith cannot use ({error}; the keys are {keys})") from None

    def _refuse(self, value: Any, reason: str) -> Any:
        if self.seam in GUARDS or self.seam == "turn_start":
            return Refusal(reason)
        if isinstance(value, Call):
            raise ToolError(f"Not run: {reason}")
        if isinstance(value, Result):
            return runs.with_remark(value, reason)
        if self.seam == "before_stop":
            return self.sending_back.again(self.name, reason)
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
                    self.vouching.call = call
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
