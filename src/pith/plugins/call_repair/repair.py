"""Turns calls that arrive as text, or at the end of the reasoning, into real ones.

A call that the model was shown, or a changing call that may be a sample, stays words until the model confirms it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import aclosing
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pith import Call, CodingAgent, Model, Plugin, Reply, Request, Result, Stream
from pith.events import Notice, ReasoningDelta, Restarted, TextDelta
from pith.plugins.call_repair.arguments import schemas
from pith.plugins.call_repair.calls.confirmation import Confirmation
from pith.plugins.call_repair.screen import Screen

if TYPE_CHECKING:
    from pith.plugins.call_repair.calls.spotting import Spotted

_MAY_HOLD_A_CALL = re.compile(r"[<{◁]|\[(?:T[A-Z]|\s*[\w.]+\()|\w\(\s*\w+\s?[=:]|```tool")


PLUGIN = Plugin(
    "repair",
    "Runs calls that a model wrote as text.",
    stage="model",
    after=["text_protocol"],
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    confirmation = Confirmation(agent)
    agent.wrap_model(lambda model: Repairing(model, agent, confirmation))


class Repairing:
    def __init__(self, inner: Model, agent: CodingAgent, confirmation: Confirmation) -> None:
        self.inner, self.info, self.agent, self.confirmation = inner, inner.info, agent, confirmation

    async def stream(self, request: Request) -> Stream:
        screen = Screen()
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                if isinstance(item, TextDelta):
                    for delta in screen.feed(item.text):
                        yield delta
                    continue
                if isinstance(item, Restarted):
                    screen = Screen()
                elif isinstance(item, Reply):
                    native, item = item.calls, self._repaired(item, request)
                    shown = screen.shown()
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
        if _MAY_HOLD_A_CALL.search(reply.text if reply.text.strip() else reply.reasoning):
            reply = self._with_calls_from_text(reply, request)
        if request.may_call and not reply.calls and (calls := self.confirmation.confirmed_by(reply.text)):
            return replace(reply, text="", calls=tuple(calls))
        return reply

    def _with_calls_from_text(self, reply: Reply, request: Request) -> Reply:
        from pith.plugins.call_repair.calls import mending, spotting  # their patterns take a while to compile

        known = schemas(self.agent)
        spotter = spotting.Spotter(lambda name: mending.parameters_of(name, known))
        found = spotter.in_text(reply.text, cut_short=reply.stop != "end")
        reasoning = "\n\n".join(filter(None, (reply.reasoning, found.thinking)))
        as_words = replace(reply, text=found.whole_text, reasoning=reasoning)
        if not (found.text.strip() or found.calls or reply.calls) and reply.stop == "end":
            found = spotter.in_thinking(reasoning)
            reasoning = found.thinking
        without_calls = replace(reply, text=found.text, reasoning=reasoning)
        calls = [call for call, _ in groupby(found.calls)]
        if not calls:
            return without_calls
        if not request.tools:  # no call was on offer, so whatever looks like one is meant as words
            return reply
        if reply.calls:  # beside real calls, one in the text is an echo
            return as_words if found.intent == "unclear" else without_calls
        if self._is_in_doubt(calls, found, request):
            if request.may_call:
                self.confirmation.hold(calls)
            return as_words
        if not request.may_call:  # whoever asked for words learns that the model went on instead, and nothing can run
            calls = [Call("", call.name, cut=True) for call in calls]
        return replace(without_calls, calls=tuple(calls))

    def _is_in_doubt(self, calls: list[Call], found: Spotted, request: Request) -> bool:
        """One call in doubt holds all of them back, since the later ones may depend on it."""
        from pith.plugins.call_repair.calls import copies, mending

        if found.intent == "unclear":
            return True
        known = schemas(self.agent)
        # A model that proposed a call may go on to make it, in its own markup or when it is asked.
        shown = list(_shown(request, own_words=not (found.marked or self.confirmation.is_open)))
        for written in calls:
            for call in mending.mend(written, known):
                if call.cut or call.unparsed is not None:  # it cannot run, and the model is told why
                    continue
                read_only = self._is_read_only(call)
                if found.intent != "clear" and not read_only:
                    return True
                forms = [call] if written == call or not written.arguments else [call, written]
                if any(copies.is_copy(form, shown, known, read_only=read_only) for form in forms):
                    return True
        return False

    def _is_read_only(self, call: Call) -> bool:
        try:
            tool = self.agent.tools[call.name]
            effects = tool.effects(**tool.validate(call.arguments))
        except Exception:  # a plug-in's `effects` may raise anything; the loop reports it if the call is made
            return False
        return effects.read_only and not effects.network and call.name != "more"


def _shown(request: Request, own_words: bool) -> Iterator[str]:
    """Every text that the model could be quoting."""
    yield request.system
    yield from (tool.description for tool in request.tools)
    for message in request.messages:
        if isinstance(message, Reply):
            if own_words:
                yield message.text
            for call in message.calls:  # such as a file that it wrote
                yield from (value for value in call.arguments.values() if isinstance(value, str))
        elif not (isinstance(message, Result) and message.text.startswith("Not run")):  # which quotes the model
            yield message.text
