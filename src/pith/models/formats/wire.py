"""What the wire formats share: send a body, build the reply, and try again after a rejection."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import ClassVar

from pith.core.events import Notice
from pith.core.messages import Json, Message, Reply, Result, UserMessage
from pith.core.model import ModelError, ModelInfo, Request, Stream
from pith.models.errors import Rejected, UnknownModel
from pith.models.formats import inline_thinking, tool_schemas
from pith.models.formats.adjustments import Adjustments
from pith.models.formats.builder import Builder, digest
from pith.models.http import Endpoint
from pith.models.providers import BuiltinProvider

_ESSENTIAL = {"model", "messages", "input", "system", "instructions", "stream", "tools", "store"}
# Reasoning models fix their own sampling.
_FIXED_SAMPLING = re.compile(r"gpt-[5-9]|o\d(-|$)|kimi-k")


class WireModel(ABC):
    format: ClassVar[str]  # as in --api, and the key of its part of `Reply.native`
    path: ClassVar[str]
    builder: ClassVar[Callable[[], Builder]]

    def __init__(self, endpoint: Endpoint, info: ModelInfo) -> None:
        self.endpoint, self.info = endpoint, info
        self.adjustments = Adjustments(info)

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    @property
    def provider(self) -> BuiltinProvider:
        return self.adjustments.provider

    async def stream(self, request: Request) -> Stream:
        adjustments = self.adjustments
        try:
            await self.prepare()
            while True:
                sent, real_names = adjustments.apply(request)
                body = {key: value for key, value in self.body(sent).items() if key not in adjustments.refused_fields}
                began = False
                try:
                    async with aclosing(self._exchange(body)) as items:
                        async for item in items:
                            began = True
                            for change in adjustments.take_notices():
                                yield Notice("models", change)
                            yield tool_schemas.renamed(item, real_names) if isinstance(item, Reply) else item
                    return
                except Rejected as error:
                    signed = [part for m in sent.messages if isinstance(m, Reply) and (part := self.native(m))]
                    if began or not adjustments.learn(error, request, sent, signed, self.optional(body)):
                        raise
        except UnknownModel as error:
            with suppress(ModelError):
                if names := await self.names():
                    error.args = (f"{error} It has: {', '.join(names[:12])}.",)
            raise

    async def prepare(self) -> None:
        if not self.info.name:
            if len(names := await self.names()) != 1:
                raise ModelError(f"Choose a model with --model. The server has: {', '.join(names[:12]) or 'none'}.")
            self.info.name = names[0]

    async def names(self) -> list[str]:
        listing = await self.endpoint.get("/models")
        models = listing.get("data") or listing.get("models") if isinstance(listing, dict) else None
        return [str(m.get("id") or m.get("name")) for m in models or [] if isinstance(m, dict)]

    async def aclose(self) -> None:
        await self.endpoint.aclose()

    def chunks(self, body: Json, ended: Callable[[], bool]) -> AsyncGenerator[Json, None]:
        return self.endpoint.post(self.path, body, ended)

    def sampling(self, request: Request) -> Json:
        provider = self.provider
        fixed = ("temperature", "top_p") if provider.url and _FIXED_SAMPLING.match(self.info.name) else ()
        wanted = {key: value for key, value in request.sampling.items() if key not in (*provider.rejects, *fixed)}
        return {provider.renames.get(key, key): value for key, value in wanted.items()}

    def native(self, reply: Reply) -> Json:
        """What this model asked to be sent back. Another model's signatures would be refused."""
        part: Json = reply.native.get(self.format, {})
        ours = reply.model == self.info.name and part.get("server", "") == self.info.server
        return part if ours and part not in self.adjustments.stale else {}

    def call_id(self, call_id: str) -> str:
        """An id from another provider, in a shape that this one takes."""
        return call_id if re.fullmatch(self.provider.call_id, call_id, re.ASCII) else digest(call_id)

    async def _exchange(self, body: Json) -> Stream:
        builder, splitter = type(self).builder(), inline_thinking.Splitter()
        try:
            async with aclosing(self.chunks(body, builder.ended)) as chunks:
                async for chunk in chunks:
                    for event in builder.feed(chunk):
                        for part in splitter.feed(event):
                            yield part
            reply = inline_thinking.split(builder.reply(self.info.name))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(f"The server's reply is not in {self.format} form ({error!r}). Check --api.") from None
        for part in splitter.close():
            yield part
        if self.info.server and self.format in reply.native:
            reply.native[self.format]["server"] = self.info.server
        yield reply

    def optional(self, body: Json) -> list[str]:
        """The fields that a request can do without."""
        return [field for field in body if field not in _ESSENTIAL]


def cache_key(request: Request) -> str:
    """The same for every request of a session, so that the provider sends them to one cache."""
    return "pith-" + digest(request.system)


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Strict templates want user and assistant to alternate, which an interrupted turn breaks."""
    turns: list[Message] = []
    for message in messages:
        previous = turns[-1] if turns else None
        if isinstance(message, UserMessage) and isinstance(previous, UserMessage):
            turns[-1] = UserMessage(f"{previous.text}\n\n{message.text}", previous.images + message.images)
        elif isinstance(message, UserMessage) and isinstance(previous, Result):
            turns += [Reply("(stopped)"), message]
        else:
            turns.append(message)
    return turns
