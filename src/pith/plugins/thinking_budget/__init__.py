"""Caps a small model's thinking: at the server where it can be, else by cutting the stream and asking again."""

from __future__ import annotations

from contextlib import aclosing

from msgspec.structs import replace

from pith import CodingAgent, Model, Plugin, Reply, Request, Stream, UserMessage
from pith.core.context import with_note
from pith.events import Notice, ReasoningDelta, Restarted, TextDelta
from pith.host import tokens
from pith.host.model_sizes import is_known_small
from pith.plugins import escalation
from pith.plugins.call_repair.screen import Screen

SERVERS_WITH_A_CAP = {"llama.cpp", "vllm"}
BUDGETS_FOR_EFFORT = {"low": 1, "medium": 4, "high": 16}
SECOND_TRY = 4  # budgets, for a model whose thinking cannot be switched off
GO_ON = "You have thought enough for this step. Your reasoning so far:\n{}\n\nNow act on it: call a tool, or answer."


PLUGIN = Plugin(
    "thinking_budget",
    "Caps how long a small model thinks in one step.",
    stage="model",
    after=["cost"],
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    agent.wrap_model(lambda model: Budgeted(model, agent))


class Budgeted:
    def __init__(self, inner: Model, agent: CodingAgent) -> None:
        self.inner, self.info, self.agent = inner, inner.info, agent

    async def stream(self, request: Request) -> Stream:
        budget = limit = self._budget(request)
        if budget and self.info.server in SERVERS_WITH_A_CAP:
            request = replace(request, think=request.think or budget)
            limit = 2 * budget  # an older build ignores the cap, and our count is rough
        thoughts: list[str] = []
        async with aclosing(self._until(request, limit, thoughts)) as items:
            async for item in items:
                yield item
        if not thoughts:
            return

        so_far = "".join(thoughts)
        yield Notice("thinking_budget", f"Cut the thinking at about {limit:,} tokens; asking again with it off.")
        yield Restarted()
        yield ReasoningDelta(so_far)
        note = UserMessage(
            GO_ON.format(_ends(so_far, self.info.window // 8 * tokens.CHARACTERS_PER_TOKEN)), by_user=False
        )
        again = replace(request, messages=tuple(with_note(request.messages, note)), think="off")
        thoughts, reply = [], None
        async with aclosing(self._until(again, SECOND_TRY * budget, thoughts)) as items:
            async for item in items:
                if isinstance(item, Reply):
                    reply = item
                else:
                    yield item
        if reply is None:  # there is no third request: the step ends, with nothing
            yield Notice("thinking_budget", "The model went on thinking, so this step is given up.", "warning")
            reply = Reply(
                usage=tokens.usage_of_cut(self.info, again, tokens.of_text("".join(thoughts))), model=self.info.name
            )
        # Spent on the side, since a reply's own usage tells how full the window is.
        self.agent.spend(tokens.usage_of_cut(self.info, request, tokens.of_text(so_far), like=reply.usage))
        signed = reply.native and reply.reasoning  # then it must go back to the server unchanged
        yield reply if signed else replace(reply, reasoning=f"{so_far}\n\n{reply.reasoning}".strip())

    def _budget(self, request: Request) -> int:
        """0 for none."""
        if isinstance(request.think, int):
            return request.think
        settings = self.agent.settings
        chosen = (self.agent.is_set("profile") and settings.profile == "small") or settings.features.get(PLUGIN.name)
        small = is_known_small(self.info)
        if request.think == "off" or not (small or (chosen and not escalation.is_active(self.agent))):
            return 0
        return self.agent.settings.thinking_budget * BUDGETS_FOR_EFFORT.get(request.think or "", 1)

    async def _until(self, request: Request, limit: int, cut: list[str]) -> Stream:
        """The inner stream, unless its thinking passes the limit. Then `cut` gets that thinking."""
        thoughts: list[str] = []
        size, screen = 0.0, Screen()  # which finds thinking that the server left in the text
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                yield item
                if isinstance(item, Restarted):
                    thoughts, size, screen = [], 0, Screen()
                for part in screen.feed(item.text) if limit and isinstance(item, TextDelta) else [item]:
                    if isinstance(part, ReasoningDelta):
                        thoughts.append(part.text)
                        size += tokens.of_fragment(part.text)
                if limit and size > limit:
                    cut += thoughts
                    return


def _ends(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room // 2]}\n[...]\n{text[-room // 2 :]}"
