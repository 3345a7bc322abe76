"""Asks the model for code, and stops its reply as soon as that is complete."""

import re
from collections.abc import Callable, Sequence
from contextlib import aclosing

from msgspec.structs import replace

from pith import CodingAgent, Message, Model, ModelError, Reply, Request, Stream, UserMessage, Value
from pith.events import ReasoningDelta, Restarted, TextDelta
from pith.host import tokens
from pith.plugins.guided import prompts

# A closing fence may be followed by a tag or by prose, but not by a language, which would open another block.
_FENCE = re.compile(r"(?ms)^([ \t]*)(`{3,})[^\n`]*\n(.*?)^\1\2(?![`\w])")
LONGEST_INSTRUCTIONS = 2000  # characters
LONGEST_LINE = 48  # tokens
MOST_TOKENS = 20  # whose probabilities are asked for
Finished = Callable[[str, str], str | None]  # given the reply so far and its newest part: all that is wanted, or None


class Exchange(Value):
    """A journal record. It is not part of the conversation."""

    prompt: str
    reply: str


def blocks(text: str) -> list[str]:
    """The code of each fence that was closed. What was cut short is never used."""
    text = re.sub(r"(?m)(?<=[^`\s]) *(```\w*)$", r"\n\1", text)  # a fence at the end of a line of prose or code
    return [re.sub(rf"(?m)^{indent}", "", code) for indent, _, code in _FENCE.findall(text)]


class Asker:
    def __init__(self, agent: CodingAgent, base: Request) -> None:
        self._agent, self.can_continue = agent, agent.model.info.server == "llama.cpp"
        self.can_continue &= (agent.settings.think or "off") == "off"
        self.gives_probabilities, self._has_given = self.can_continue, False
        # Of the usual system prompt, the user's and the project's instructions matter here, and the tools do not.
        extra = base.system.partition(agent.instructions[0])[2] if agent.instructions else ""
        system = f"{prompts.SYSTEM}\n\n{extra.strip()[:LONGEST_INSTRUCTIONS]}".strip()
        self._base = replace(base, system=system, tools=(), messages=(), schema=None)

    async def ask(
        self,
        messages: Sequence[Message],
        temperature: float,
        most_tokens: int,
        is_complete: Callable[[str], bool],
        opening: str = "",
    ) -> str:
        """`opening` is how the reply should begin. A server that can go on from it saves the time of a preamble."""

        def finished(text: str, newest: str) -> str | None:
            if "`" in newest and (found := blocks(text)) and is_complete(found[-1]):
                return text[: text.rindex("```") + 3]
            return None

        return await self._ask(messages, temperature, most_tokens, finished, opening)

    async def finish_line(self, messages: Sequence[Message], temperature: float, opening: str) -> str:
        """The rest of the opening's last line. Only for a server that `can_continue`."""

        def finished(text: str, newest: str) -> str | None:
            return text if "\n" in text[len(opening) :] else None

        reply = await self._ask(messages, temperature, LONGEST_LINE, finished, opening)
        rest, newline, _ = reply[len(opening) :].partition("\n")
        return rest if newline and reply.startswith(opening) else ""

    async def next_tokens(self, prompt: str, opening: str) -> dict[str, float]:
        """The likeliest tokens after the opening, with the logarithms of their probabilities."""
        messages, sampling = (UserMessage(prompt), Reply(opening)), {"logprobs": True, "top_logprobs": MOST_TOKENS}
        request = replace(self._base, messages=messages, think="off", max_output=1, sampling=sampling)
        try:
            reply = await self._agent.consult(request) if self.gives_probabilities else Reply()
        except ModelError as error:
            if error.fault != "fatal":
                raise
            reply = Reply()
        tokens: dict[str, float] = reply.native.get("chat", {}).get("first_token", {})
        self._has_given |= bool(tokens)  # there are none at the end of a reply
        self.gives_probabilities = self._has_given
        return tokens

    async def _ask(
        self, messages: Sequence[Message], temperature: float, most_tokens: int, finished: Finished, opening: str
    ) -> str:
        agent, settings = self._agent, self._agent.settings
        think = settings.think or "off"
        sampling = self._base.sampling | {"temperature": temperature} | settings.sampling
        if isinstance(seed := sampling.get("seed"), int):
            sampling["seed"] = seed + agent.turn.steps
        limit = settings.max_output or (most_tokens if think == "off" else None)  # thinking has a budget of its own
        request = replace(self._base, messages=tuple(messages), think=think, max_output=limit, sampling=sampling)
        opening = opening if self.can_continue else ""
        try:
            reply = await agent.consult(request, through=_Draft(agent.model, finished, agent.filter(opening)))
        except ModelError as error:
            if not opening or error.fault != "fatal":
                raise
            self.can_continue = False  # some builds and templates refuse it
            return await self._ask(messages, temperature, most_tokens, finished, "")
        agent.record("guided.exchange", Exchange(messages[-1].text, reply.text))
        return reply.text


class _Draft:
    """Shows the reply as thinking, since it is no answer to the user, and ends it early."""

    def __init__(self, inner: Model, finished: Finished, opening: str) -> None:
        self.inner, self.info, self._finished, self._opening = inner, inner.info, finished, opening

    async def stream(self, request: Request) -> Stream:
        if self._opening:
            request = replace(request, messages=(*request.messages, Reply(self._opening)))
        text = ""
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                if not isinstance(item, TextDelta):
                    text = "" if isinstance(item, Restarted) else text
                    yield replace(item, text=self._whole(text or item.text)) if isinstance(item, Reply) else item
                    continue
                text += item.text
                yield ReasoningDelta(item.text)
                if whole := self._finished(self._whole(text), item.text):
                    break
            else:
                return
        yield Reply(whole, usage=tokens.usage_of_cut(self.info, request, tokens.of_text(text)))

    def _whole(self, text: str) -> str:
        """Some builds send the opening back, and some send only what follows it."""
        opens_a_block = re.match(r"(?s)(?:(?!```).)*```\w", text)
        return text if opens_a_block else self._opening + text
