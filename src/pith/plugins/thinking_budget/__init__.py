from contextlib import aclosing

from msgspec.structs import replace

from pith import CodingAgent, Model, Plugin, Reply, Request, Section, Stream
from pith.events import Notice, ReasoningDelta, Restarted, TextDelta
from pith.host import tokens
from pith.host.model_sizes import is_known_small
from pith.host.notes import append_note
from pith.host.settings import Count
from pith.plugins import escalation
from pith.plugins.call_repair.stream_filter import StreamFilter

SERVERS_WITH_A_CAP = {"llama.cpp", "vllm"}
BUDGETS_FOR_EFFORT = {"low": 1, "medium": 4, "high": 16}
SECOND_TRY = 4  # budgets, for a model whose thinking cannot be switched off
ACT_NOW = "You have thought enough for this step. Your reasoning so far:\n{}\n\nNow act on it: call a tool, or answer."


class ThinkingSettings(Section):
    thinking_budget: Count = 2048
    """Tokens that a small model may think for in one step. A number given to `think` wins."""


PLUGIN = Plugin(
    "thinking_budget",
    "Caps how long a small model thinks in one step.",
    stage="model",
    uses=["repair", "escalation"],
    after=["cost"],
    settings=ThinkingSettings,
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    agent.wrap_model(lambda model: BudgetedModel(model, agent))


class BudgetedModel:
    def __init__(self, inner: Model, agent: CodingAgent) -> None:
        self.inner, self.info, self.agent = inner, inner.info, agent

    async def stream(self, request: Request) -> Stream:
        budget = limit = self._budget(request)
        if budget and self.info.server in SERVERS_WITH_A_CAP:
            request = replace(request, think=request.think or budget)
            limit = 2 * budget  # an older build ignores the cap, and our count is rough
        thoughts: list[str] = []
        async with aclosing(self._limited(request, limit, thoughts)) as items:
            async for item in items:
                yield item
        if not thoughts:
            return

        so_far = "".join(thoughts)
        yield Notice("thinking_budget", f"Cut the thinking at about {limit:,} tokens; asking again with it off.")
        yield Restarted()
        yield ReasoningDelta(so_far)
        note = ACT_NOW.format(_shorten(so_far, self.info.window // 8 * tokens.CHARACTERS_PER_TOKEN))
        again = replace(request, messages=append_note(request.messages, note), think="off")
        thoughts, reply = [], None
        async with aclosing(self._limited(again, SECOND_TRY * budget, thoughts)) as items:
            async for item in items:
                if isinstance(item, Reply):
                    reply = item
                else:
                    yield item
        if reply is None:  # there is no third request: the step ends, with nothing
            yield Notice("thinking_budget", "The model kept thinking, so this step was abandoned.", "warning")
            usage = tokens.usage_of_cut(self.info, again, tokens.of_text("".join(thoughts)))
            reply = Reply(usage=usage, model=self.info.name)
        # Counted separately, since a reply's own usage tells how full the window is.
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
        return self.agent.settings_of(ThinkingSettings).thinking_budget * BUDGETS_FOR_EFFORT.get(request.think or "", 1)

    async def _limited(self, request: Request, limit: int, cut: list[str]) -> Stream:
        """The inner stream, unless its thinking passes the limit. Then `cut` gets that thinking."""
        thoughts: list[str] = []
        size, stream_filter = 0.0, StreamFilter()  # which finds thinking that the server left in the text
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                yield item
                if isinstance(item, Restarted):
                    thoughts, size, stream_filter = [], 0, StreamFilter()
                for part in stream_filter.feed(item.text) if limit and isinstance(item, TextDelta) else [item]:
                    if isinstance(part, ReasoningDelta):
                        thoughts.append(part.text)
                        size += tokens.of_fragment(part.text)
                if limit and size > limit:
                    cut += thoughts
                    return


def _shorten(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room // 2]}\n[...]\n{text[-room // 2 :]}"
