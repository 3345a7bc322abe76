"""Turns calls that arrive as text, or at the end of the reasoning, into real ones.

A call that the model was shown, or a changing call that may be a sample, stays text until the model confirms it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import aclosing
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pith import Call, CodingAgent, Model, Outcome, Plugin, Reply, Request, Result, Stream
from pith.events import Notice, ReasoningDelta, Restarted, TextDelta
from pith.host.words import headline, some
from pith.plugins.call_repair.arguments import schemas
from pith.plugins.call_repair.stream_filter import StreamFilter

if TYPE_CHECKING:
    from pith.plugins.call_repair.extract import Extracted

_MAY_HOLD_A_CALL = re.compile(r"[<{◁]|\[(?:T[A-Z]|\s*[\w.]+\()|\w\(\s*\w+\s?[=:]|```tool")
# After its call, a model may go on to write what it expects to be told next.
_INVENTED_TURN = re.compile(r"(?<=>)\n+\[(?:note from pith|message from the user)\]\n")
QUESTION = (
    "Your reply contains a tool call as text ({calls}). It was not run. Look at what the user asked for. "
    "If you were only showing, quoting or explaining the call, answer SHOW. "
    "If the task needs it to be run now, answer RUN. Answer with that one word."
)
_RUN = re.compile(r"\W*run[^\w\n]*(?:\n|$)", re.IGNORECASE)

PLUGIN = Plugin(
    "repair",
    "Runs calls that a model wrote as text.",
    stage="model",
    uses=["quality"],
    after=["text_protocol"],
    profiles=["small"],
    tags=["fit"],
)


class Confirmation(Struct):
    """The model is asked, once, whether it meant to make the calls that were kept as text."""

    held: list[Call] = []  # not yet asked about
    asked: list[Call] = []
    answer: str = ""  # the reply that held them


def setup(agent: CodingAgent) -> None:
    confirmation = agent.state(Confirmation)
    agent.wrap_model(lambda model: RepairingModel(model, agent))

    @agent.on("turn_start")
    def reset(_: object = None) -> None:
        confirmation.held, confirmation.asked = [], []

    @agent.on("after_reply")
    def reset_after_a_call(reply: Reply) -> None:
        if reply.calls:
            reset()

    @agent.on("before_stop")
    def ask_to_confirm(outcome: Outcome) -> str | None:
        held, asked = confirmation.held, confirmation.asked
        reset()
        if outcome.status == "done" and asked:  # the user wants the reply itself, and not the answer to our question
            agent.turn.answer = confirmation.answer or outcome.answer
        elif outcome.status == "done" and held:
            calls = some([headline(call, 80) for call in held], 5)
            agent.emit(Notice("repair", f"Not run, since it may be a quotation or a sample: {calls}"))
            if agent.turn.steps != agent.settings.max_steps:
                confirmation.asked, confirmation.answer = held, outcome.answer
                return QUESTION.format(calls=calls)
        return None


class RepairingModel:
    def __init__(self, inner: Model, agent: CodingAgent) -> None:
        self.inner, self.info, self.agent, self.confirmation = inner, inner.info, agent, agent.state(Confirmation)

    async def stream(self, request: Request) -> Stream:
        stream_filter = StreamFilter()
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                if isinstance(item, TextDelta):
                    for delta in stream_filter.feed(item.text):
                        yield delta
                    continue
                if isinstance(item, Restarted):
                    stream_filter = StreamFilter()
                elif isinstance(item, Reply):
                    native, item = item.calls, self._repaired(item, request)
                    shown = stream_filter.shown()
                    if not item.text.startswith(shown):
                        yield Restarted()
                        shown = ""
                        if item.reasoning:
                            yield ReasoningDelta(item.reasoning)
                    if rest := item.text[len(shown) :]:
                        yield TextDelta(rest)
                    for call in item.calls if request.may_call and not native else ():
                        state = "an unfinished" if call.cut else "a"
                        yield Notice("repair", f"Found {state} call to {call.name} in the reply's text.")
                yield item

    def _repaired(self, reply: Reply, request: Request) -> Reply:
        if request.schema:
            return reply
        if invented := _INVENTED_TURN.search(reply.text):
            shortened = self._with_calls_from_text(replace(reply, text=reply.text[: invented.start()]), request)
            reply = shortened if shortened.calls else reply
        if not (invented and reply.calls) and _MAY_HOLD_A_CALL.search(
            reply.text if reply.text.strip() else reply.reasoning
        ):
            reply = self._with_calls_from_text(reply, request)
        if request.may_call and not reply.calls and self.confirmation.asked and _RUN.match(reply.text):
            return replace(reply, text="", calls=tuple(self.confirmation.asked))
        return reply

    def _with_calls_from_text(self, reply: Reply, request: Request) -> Reply:
        from pith.plugins.call_repair import extract  # its patterns take a while to compile

        extractor = extract.CallExtractor(schemas(self.agent))
        found = extractor.in_text(reply.text, cut_short=reply.stop != "end")
        reasoning = "\n\n".join(filter(None, (reply.reasoning, found.thinking)))
        as_text = replace(reply, text=found.whole_text, reasoning=reasoning)
        if not (found.text.strip() or found.calls or reply.calls) and reply.stop == "end":
            found = extractor.in_thinking(reasoning)
            reasoning = found.thinking
        without_calls = replace(reply, text=found.text, reasoning=reasoning)
        calls = [call for call, _ in groupby(found.calls)]
        if not calls:
            return without_calls
        if not request.tools:  # no call was on offer, so whatever looks like one is meant as text
            return reply
        if reply.calls:  # beside real calls, one in the text is a duplicate
            return as_text if found.intent == "unclear" else without_calls
        if self._needs_confirmation(calls, found, request):
            if request.may_call:
                self.confirmation.held = calls
            return as_text
        if not request.may_call:  # whoever asked for text learns that the model went on instead, and nothing can run
            calls = [Call("", call.name, cut=True) for call in calls]
        return replace(without_calls, calls=tuple(calls))

    def _needs_confirmation(self, calls: list[Call], found: Extracted, request: Request) -> bool:
        """One call in doubt holds all of them back, since the later ones may depend on it."""
        from pith.plugins.call_repair import normalize, quotations

        if found.intent == "unclear":
            return True
        known = schemas(self.agent)
        # A model that proposed a call may go on to make it, in its own markup or when it is asked.
        shown = list(_shown(request, own_text=not (found.marked or self.confirmation.asked)))
        for written in calls:
            for call in normalize.normalize(written, known):
                if call.cut or call.unparsed is not None:  # it cannot run, and the model is told why
                    continue
                read_only = self._is_read_only(call)
                if found.intent != "clear" and not read_only:
                    return True
                forms = [call] if written == call or not written.arguments else [call, written]
                if any(quotations.is_quotation(form, shown, known, read_only=read_only) for form in forms):
                    return True
        return False

    def _is_read_only(self, call: Call) -> bool:
        try:
            tool = self.agent.tools[call.name]
            effects = tool.effects(**tool.validate(call.arguments))
        except Exception:  # a plug-in's `effects` may raise anything; the loop reports it if the call is made
            return False
        return effects.read_only and not effects.network and call.name != "more"


def _shown(request: Request, own_text: bool) -> Iterator[str]:
    """Every text that the model could be quoting."""
    yield request.system
    yield from (tool.description for tool in request.tools)
    unparsed = set[str]()  # the error for such a call quotes the model's own text
    for message in request.messages:
        if isinstance(message, Reply):
            if own_text:
                yield message.text
            unparsed |= {call.id for call in message.calls if call.unparsed is not None}
            for call in message.calls:  # such as a file that it wrote
                yield from (value for value in call.arguments.values() if isinstance(value, str))
        elif not (isinstance(message, Result) and message.call_id in unparsed):
            yield message.text
