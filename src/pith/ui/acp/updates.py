"""pith's events and journal, as the protocol's session updates."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from pith import Call, CodingAgent, Result, events
from pith.core.messages import new_id
from pith.host.replay import replay
from pith.host.words import headline
from pith.plugins.subagents.child import SubagentEvent
from pith.ui.acp import content
from pith.ui.lines import progress

LONGEST_LIVE_OUTPUT = 4000  # characters, at the end; each update repeats all that is on show
_KINDS: dict[str, Any] = {
    "read": "read",
    "write": "edit",
    "edit": "edit",
    "bash": "execute",
    "job": "execute",
    "terminal": "execute",
    "glob": "search",
    "grep": "search",
    "search": "search",
    "web_fetch": "fetch",
    "web_search": "fetch",
    "browser": "fetch",
    "todo": "think",
}


class Updates:
    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self._shown: dict[str, str] = {}  # the open calls that the editor knows, and their output so far
        self._message = new_id()
        self._streamed = False  # did this step's text come as deltas?
        self._commands: list[schema.AvailableCommand] = []

    def of(self, event: events.Event) -> list[Any]:
        match event:
            case events.StepStarted():
                self._message, self._streamed = new_id(), False
            case events.TextDelta(text):
                self._streamed = True
                return [schema.AgentMessageChunk(content=content.text(text), message_id=self._message)]
            case events.ReasoningDelta(text):
                return [schema.AgentThoughtChunk(content=content.text(text), message_id=self._message)]
            case events.Replied(reply) if reply.text.strip() and not self._streamed:
                return [schema.AgentMessageChunk(content=content.text(reply.text), message_id=self._message)]
            case events.Restarted() if self._streamed:  # what was sent cannot be taken back
                self._streamed = False
                return self.own_message("*That reply broke off. Starting it again.*")
            case events.CallStarted(call):
                return self.show(self._subject(call, "in_progress"))
            case events.CallOutput(call_id, text):
                return self._output(call_id, text)
            case SubagentEvent(call_id, _, inner) if line := progress(inner):
                return self._output(call_id, f"{line}\n")
            case events.CallFinished(call, result):
                return self._finish(call, result)
            case events.Notice(source, text, level) if level != "info" or source == "report":
                return self.own_message(f"**pith:** {text}")
            case events.State("todo", items):
                plan = [schema.PlanEntry(content=one["text"], status=one["status"], priority="medium") for one in items]
                return [schema.AgentPlanUpdate(entries=plan)]
            case events.State("mode", mode):
                return [schema.CurrentModeUpdate(current_mode_id=mode)]
            case events.State("context", size):
                return [schema.UsageUpdate(used=size["used"], size=size["window"])]
            case events.TurnEnded(outcome) if outcome.status == "stopped":
                return self.own_message(f"**pith:** {outcome.reason}")
        return []

    def history(self) -> Iterator[Any]:
        for event in replay(self._agent.journal.branch()):
            self._message = new_id()
            match event:
                case events.TurnStarted(message) | events.Noted(message) if message.by_user:
                    blocks: list[Any] = [content.text(message.text), *map(content.image, message.images)]
                    yield from (schema.UserMessageChunk(content=block, message_id=self._message) for block in blocks)
                case events.Replied(reply) if reply.reasoning:
                    yield from self.of(events.ReasoningDelta(reply.reasoning)) + self.of(event)
                case events.Replied() | events.CallFinished():
                    yield from self.of(event)

    def commands(self) -> list[Any]:
        """Nothing, unless they have changed."""
        hint = schema.AvailableCommandInput(root=schema.UnstructuredCommandInput(hint="arguments, if any"))
        commands = [
            schema.AvailableCommand(name=name[1:], description=self._agent.filter(command.help), input=hint)
            for name, command in self._agent.commands.items()
        ]
        former, self._commands = self._commands, commands
        return [] if commands == former else [schema.AvailableCommandsUpdate(available_commands=commands)]

    def own_message(self, text: str) -> list[Any]:
        """Words of pith's own, set apart from the model's."""
        self._message = new_id()
        return [schema.AgentMessageChunk(content=content.text(f"\n\n{text}\n\n"), message_id=new_id())]

    def permission_subject(self, question: events.Question, call_id: str) -> schema.ToolCallUpdate:
        if not (call := question.call):
            detail: Any = [content.as_markdown(question.detail)] if question.detail else None
            return schema.ToolCallUpdate(
                tool_call_id=call_id, title=question.text, kind="other", status="pending", content=detail
            )
        subject = self._subject(call, "pending")
        subject.tool_call_id = call_id
        diffs = content.diffs(question.detail, self._path(call)) if call.name in ("write", "edit") else []
        subject.content = [content.as_markdown(question.text), *(diffs or [content.verbatim(question.detail)])]
        return subject

    def show(self, subject: schema.ToolCallUpdate) -> list[Any]:
        kind = schema.ToolCallProgress if subject.tool_call_id in self._shown else schema.ToolCallStart
        self._shown.setdefault(subject.tool_call_id, "")
        return [kind(**{key: value for key, value in subject if value is not None})]

    def close(self, call_id: str, approved: bool) -> list[Any]:
        self._shown.pop(call_id, None)
        return [schema.ToolCallProgress(tool_call_id=call_id, status="completed" if approved else "failed")]

    def _subject(self, call: Call, status: Any) -> schema.ToolCallUpdate:
        path = self._path(call)
        return schema.ToolCallUpdate(
            tool_call_id=call.id,
            title=headline(call),
            kind=_KINDS.get(call.name, "other"),
            status=status,
            raw_input=call.arguments,
            locations=[schema.ToolCallLocation(path=str(path))] if path else None,
        )

    def _path(self, call: Call) -> Path | None:
        path = call.arguments.get("path")
        named = call.name in _KINDS and isinstance(path, str) and "\0" not in path
        return self._agent.workspace.resolve(str(path)) if named else None

    def _output(self, call_id: str, text: str) -> list[Any]:
        if call_id not in self._shown:
            return []
        so_far = self._shown[call_id] = (self._shown[call_id] + text)[-LONGEST_LIVE_OUTPUT:]
        return [schema.ToolCallProgress(tool_call_id=call_id, content=[content.verbatim(so_far)])]

    def _finish(self, call: Call, result: Result) -> list[Any]:
        subject = self._subject(call, "completed" if result.status == "ok" else "failed")
        pictures = [schema.ContentToolCallContent(content=content.image(image)) for image in result.images]
        diffs = content.diffs(result.diff, self._path(call))
        subject.content = [*(diffs or [content.verbatim(result.text)]), *pictures]
        updates = self.show(subject)
        del self._shown[call.id]
        return updates
