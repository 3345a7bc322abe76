"""Ollama's own wire format: the only way to set its window, and to stop it cutting the prompt in silence."""

import json
from collections.abc import Iterator
from contextlib import aclosing

from pith.core.events import Event
from pith.core.messages import Call, Json, Message, Reply, Result, Usage
from pith.core.model import ModelError, ModelInfo, Request, Stream
from pith.models import effort
from pith.models.formats.builder import Builder, call_from, cut_off, join, stopped_early
from pith.models.formats.chat import function_tool
from pith.models.formats.wire import WireModel, alternating
from pith.models.http import Endpoint


class LineBuilder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[Call] = []
        self._last: Json | None = None

    def ended(self) -> bool:
        return self._last is not None

    def feed(self, chunk: Json) -> Iterator[Event]:
        message = chunk.get("message") or {}
        if thought := message.get("thinking"):
            yield self.add_reasoning(thought)
        if text := message.get("content"):
            yield self.add_text(text)
        for call in message.get("tool_calls") or []:
            given = call["function"].get("arguments") or {}
            arguments = given if isinstance(given, str) else json.dumps(given)
            self._calls.append(call_from(call.get("id"), call["function"].get("name"), arguments))
        if chunk.get("done"):
            self._last = chunk

    def reply(self, model: str) -> Reply:
        if self._last is None:
            raise cut_off()
        usage = Usage(input=self._last.get("prompt_eval_count") or 0, output=self._last.get("eval_count") or 0)
        reply = Reply(join(self.text), join(self.reasoning), tuple(self._calls), "end", usage, model)
        return stopped_early(reply) if self._last.get("done_reason") == "length" else reply


class OllamaModel(WireModel):
    format = "ollama"
    path = "/api/chat"
    builder = LineBuilder

    def __init__(self, endpoint: Endpoint, info: ModelInfo) -> None:
        super().__init__(endpoint, info)
        self._window = info.window  # fixed, since each change makes Ollama load the model again

    async def stream(self, request: Request) -> Stream:
        try:
            async with aclosing(super().stream(request)) as items:
                async for item in items:
                    yield item
        except ModelError as error:
            if error.fault == "overflow":  # its message names no size
                error.window = error.window or self._window
            raise

    def body(self, request: Request) -> Json:
        system: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
        options: Json = {"num_ctx": self._window} | self.sampling(request)
        if request.max_output:
            options["num_predict"] = request.max_output
        body: Json = {
            "model": self.info.name,
            "messages": system + [self._message(message) for message in alternating(request.messages)],
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": options,
        }
        if request.tools:  # even without `may_call`: Ollama has no way to forbid calls and keep the prefix
            body["tools"] = [function_tool(tool) for tool in request.tools]
        if request.schema:
            body["format"] = request.schema
        if request.think and self.info.thinking is not False:
            body["think"] = self._think(request.think)
        return body

    async def names(self) -> list[str]:
        listing = await self.endpoint.get("/api/tags")
        return [model["name"] for model in listing.get("models") or []] if isinstance(listing, dict) else []

    def _think(self, think: str | int) -> str | bool:
        if think == "off":
            return "low" if "gpt-oss" in self.info.name else False  # which knows only levels
        return effort.level(think) if isinstance(think, str) or "gpt-oss" in self.info.name else True

    def _message(self, message: Message) -> Json:
        if isinstance(message, Reply):
            wire: Json = {"role": "assistant", "content": message.text or ("" if message.calls else "(no reply)")}
            if message.reasoning and message.model == self.info.name:
                wire["thinking"] = message.reasoning
            if message.calls:
                functions = ((call.id, {"name": call.name, "arguments": call.arguments}) for call in message.calls)
                wire["tool_calls"] = [{"id": call_id, "function": function} for call_id, function in functions]
            return wire
        wire = {"role": "user", "content": message.text}
        if isinstance(message, Result):
            wire |= {"role": "tool", "tool_name": message.name, "tool_call_id": message.call_id}
        if message.images:
            wire["images"] = [image.base64 for image in message.images]
        return wire
