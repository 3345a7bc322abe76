"""Tools for a model or server that has none: described in the prompt, and called in the reply's text.

A larger model whose template lists tools starts in the format that it was trained on, and moves to pith's if that
fails. History stays in its usual form and is converted for each request, so that another model can take it over.
"""

import re
from contextlib import aclosing
from typing import Literal

from msgspec.structs import replace

from pith import Call, CodingAgent, Model, ModelError, Outcome, Plugin, Reply, Request, Result, Section, Stream, Value
from pith.events import Notice, Restarted, TextDelta
from pith.host.model_sizes import LARGEST_GUIDED_MODEL
from pith.plugins.text_protocol import formats

CONSTRAINING_SERVERS = {"llama.cpp", "ollama", "lmstudio", "vllm"}
FAILURES_BEFORE_SWITCH = 3
LARGEST_TINY_MODEL = 2e9  # parameters
_SHOWS_CODE = re.compile(r'```|^\d+\t|\{\s*"name"\s*:', re.MULTILINE)


class ProtocolSettings(Section):
    tool_protocol: Literal["auto", "native", "text", "trained"] = "auto"
    """How tools reach the model. `auto` turns to `text` when it has no tool support, or its calls keep failing."""


class Switch(Value):
    model: str
    constrained: bool
    reason: str
    trained_format: str | None = None


PLUGIN = Plugin(
    "text_protocol",
    "Describes tools in the prompt, for a model or server that has no tool calls.",
    stage="model",
    uses=["attempts"],
    after=["thinking_budget"],
    settings=ProtocolSettings,
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    protocols: list[TextProtocol] = []  # the last is that of the present model

    def wrap(model: Model) -> Model:
        protocols.append(TextProtocol(model, agent))
        return protocols[-1]

    agent.wrap_model(wrap)
    agent.on("branch")(lambda: protocols[-1].on_branch())
    agent.on("before_stop")(lambda outcome: protocols[-1].retry_with_schema(outcome))


class TextProtocol:
    def __init__(self, inner: Model, agent: CodingAgent) -> None:
        self.inner, self.info, self.agent = inner, inner.info, agent
        self._switch: Switch | None = None
        self._settings = agent.settings_of(ProtocolSettings)
        self._synced = False  # with this branch of the journal

    def on_branch(self) -> None:
        self._synced = False

    async def stream(self, request: Request) -> Stream:
        if not self._synced:
            self._sync_with_journal()
        if request.tools and not self._switch and (trained := self._trained_format()):
            self._use(Switch(self.info.name, False, "the server does not parse its calls", trained))
        elif request.tools and self._sends_tools and (reason := self._reason_to_switch(request)):
            self._switch_on(reason)
        while True:
            began = False
            try:
                async with aclosing(self._ask(request)) as items:
                    async for item in items:
                        began |= not isinstance(item, Notice)
                        yield item
                return
            except ModelError as error:
                if error.fault == "no_tools" and self._sends_tools and self._settings.tool_protocol != "native":
                    self._switch_on("the server refuses tools")
                elif self._switch and self._switch.constrained and not began and _refuses_schema(error):
                    self._switch_on("the server refuses a schema", may_constrain=False)
                else:
                    raise

    def retry_with_schema(self, outcome: Outcome) -> str | None:
        """In its own format, a small model may describe a change and never make it. A schema makes it choose."""
        agent = self.agent
        if not (self._switch and self._switch.trained_format) or agent.settings.mode == "plan":
            return None
        if outcome.status != "done" or outcome.changed or agent.turn.denied:
            return None
        from pith.plugins.verify import intent  # its patterns take a while to compile

        tasks = [message.text for message in agent.context.messages if getattr(message, "by_user", False)]
        if not (tasks and _SHOWS_CODE.search(outcome.answer) and intent.asks_for_an_edit(tasks[-1])):
            return None
        self._switch_on("it wrote out a change and made no call")
        return "That reply changed no file and ran nothing. Make the change with edit or write."

    @property
    def _sends_tools(self) -> bool:
        return not self._switch or bool(self._switch.trained_format)

    def _trained_format(self) -> str | None:
        parsed = "repair" in self.agent.plugins  # nothing else reads a call from the text
        chosen = self._settings.tool_protocol
        needs_schema = 0 < (self.info.parameters or 0) < LARGEST_GUIDED_MODEL  # else it invents tools and arguments
        is_wanted = chosen == "trained" or (chosen == "auto" and not needs_schema)
        return self.info.call_format if parsed and is_wanted else None

    def _sync_with_journal(self) -> None:
        """After a resume, use the protocol that the session had. After a branch, record it again."""
        self._synced = True
        switches = self.agent.records("text_protocol.switch", Switch)
        own = [switch for switch in switches if switch.model == self.info.name]
        if own and self._settings.tool_protocol != "native":
            self._switch = own[-1]
        elif self._switch:
            self.agent.record("text_protocol.switch", self._switch)

    def _reason_to_switch(self, request: Request) -> str | None:
        chosen = self._settings.tool_protocol
        if chosen in ("native", "text"):
            return "tool_protocol is set to text" if chosen == "text" else None
        if self.info.tools is False and not self._trained_format():
            return f"{self.info.name} has no tool support here"
        if self.info.server in CONSTRAINING_SERVERS and _keeps_failing(self.agent, request):
            return f"its last {FAILURES_BEFORE_SWITCH} calls were malformed"
        return None

    def _switch_on(self, reason: str, may_constrain: bool = True) -> None:
        self._use(Switch(self.info.name, may_constrain and self.info.server in CONSTRAINING_SERVERS, reason))

    def _use(self, switch: Switch) -> None:
        self._switch = switch
        self.agent.record("text_protocol.switch", switch)
        if prefix := self.agent.context.prefix:
            self.agent.record("prefix", replace(prefix, reason=f"text protocol: {switch.reason}"))
        if switch.trained_format:
            change = "Tool calls are read from the reply's text, in the model's own format"
        elif switch.constrained:
            change = "Tools are now described in the prompt, and replies are held to a schema"
        else:
            change = "Tools are now described in the prompt"
        self.agent.emit(Notice("text_protocol", f"{change}: {switch.reason}."))

    def _ask(self, request: Request) -> Stream:
        if not self._switch:
            return self.inner.stream(request)
        if self._switch.trained_format:
            return self.inner.stream(formats.trained_request(request, self._switch.trained_format))
        tiny = 0 < (self.info.parameters or 0) < LARGEST_TINY_MODEL
        as_text = formats.text_request(request, self._switch.constrained, examples_as_turns=tiny)
        return self._decoded(as_text) if as_text.schema and not request.schema else self.inner.stream(as_text)

    async def _decoded(self, request: Request) -> Stream:
        answer = formats.AnswerStream()
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                if isinstance(item, TextDelta):
                    if words := answer.feed(item.text):
                        yield TextDelta(words)
                    continue
                if isinstance(item, Restarted):
                    answer = formats.AnswerStream()
                elif isinstance(item, Reply):
                    item = formats.decode(item)
                    if rest := item.text.removeprefix(answer.words()):
                        yield TextDelta(rest)
                yield item


def _keeps_failing(agent: CodingAgent, request: Request) -> bool:
    failures = 0
    for message in reversed(request.messages):
        if isinstance(message, Reply) and message.calls and all(_is_malformed(agent, c) for c in message.calls):
            if (failures := failures + 1) == FAILURES_BEFORE_SWITCH:
                return True
        elif not (isinstance(message, Result) and message.status == "error"):
            break
    return False


def _is_malformed(agent: CodingAgent, call: Call) -> bool:
    try:
        agent.tools[call.name].validate(call.arguments)
    except Exception:  # an unknown tool, or whatever a plug-in's own validator raises
        return not call.cut
    return call.unparsed is not None


def _refuses_schema(error: ModelError) -> bool:
    return error.fault == "fatal" and any(word in str(error).lower() for word in ("schema", "grammar", "format"))
