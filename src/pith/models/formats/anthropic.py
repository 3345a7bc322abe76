"""Anthropic's Messages wire format."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from pith.core.messages import Call, Image, Json, Message, Reply, Result, Value
from pith.core.model import ModelError, ModelInfo, Request
from pith.models import effort
from pith.models.formats.anthropic_stream import MessageBuilder
from pith.models.formats.builder import digest
from pith.models.formats.wire import WireModel
from pith.models.http import Endpoint

VERSION = "2026-10-21"
USUAL_OUTPUT = 32_000
_CACHE = {"cache_control": {"type": "ephemeral"}}


class _Support(Value):
    supported: bool = False


class _Thinking(Value):
    types: dict[str, _Support] = {}


class _Capabilities(Value):
    thinking: _Thinking = _Thinking()
    effort: _Support = _Support()
    image_input: _Support = _Support(True)


class _ModelDetails(Value):
    """What `GET /models/NAME` says."""

    max_input_tokens: int | None = None
    max_tokens: int | None = None
    capabilities: _Capabilities | None = None


class AnthropicModel(WireModel):
    format = "anthropic"
    path = "/messages"
    builder = MessageBuilder

    def __init__(self, endpoint: Endpoint, info: ModelInfo) -> None:
        super().__init__(endpoint, info)
        endpoint.headers["anthropic-version"] = VERSION
        self._details: _ModelDetails | None = None

    async def prepare(self) -> None:
        """Models differ in how they are told to think, and only the server knows."""
        await super().prepare()
        if self._details is not None:
            return
        try:
            path, may_know = f"/models/{quote(self.info.name)}", self.info.server in ("anthropic", "")
            facts = msgspec.convert(await self.endpoint.get(path) if may_know else {}, _ModelDetails)
        except (ModelError, msgspec.ValidationError) as error:  # gateways lack this, and the request itself tells more
            if isinstance(error, ModelError) and error.fault != "fatal" and self.info.server:
                raise
            facts = _ModelDetails()
        if facts.max_input_tokens and self.info.window == self.provider.window:
            self.info.window = facts.max_input_tokens
        if facts.capabilities:
            self.info.vision = facts.capabilities.image_input.supported
        self._details = facts

    def body(self, request: Request) -> Json:
        most = (self._details and self._details.max_tokens) or USUAL_OUTPUT
        room = request.max_output or min(USUAL_OUTPUT, most, self.info.window // 2)
        messages = self._messages(request.messages)
        body: Json = {"model": self.info.name, "max_tokens": room, "messages": messages, "stream": True}
        if request.system:
            body["system"] = [{"type": "text", "text": request.system} | _CACHE]  # covers the tools too
        # The mark before the last finds the previous step's entry, however many blocks this step added.
        for message in [m for m in messages if m["role"] == "user"][-2:]:
            message["content"][-1] |= _CACHE
        if request.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools
            ]
            if not request.may_call:
                body["tool_choice"] = {"type": "none"}
        body |= self._thinking(request.think, room, messages)
        if request.schema:
            body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": request.schema}
        return body | self.sampling(request)

    def optional(self, body: Json) -> list[str]:
        return [field for field in super().optional(body) if field != "max_tokens"]

    def call_id(self, call_id: str) -> str:
        return call_id if re.fullmatch(r"[A-Za-z0-9_-]+", call_id) else digest(call_id)

    def _thinking(self, think: str | int | None, room: int, messages: list[Json]) -> Json:
        known = self._details and self._details.capabilities
        if self.info.thinking is False or not (known or think):
            return {}
        kinds = [k for k, kind in known.thinking.types.items() if kind.supported] if known else ["enabled", "disabled"]
        if think == "off":
            if off := next((kind for kind in ("disabled", "between_tools") if kind in kinds), None):
                return {"thinking": {"type": off}}
            think = "low"
        if think and "enabled" in kinds and (isinstance(think, int) or "adaptive" not in kinds):
            budget = max(1024, min(effort.tokens(think), room // 2))
            fits = budget < room and _may_think_by_budget(messages)
            return {"thinking": {"type": "enabled", "budget_tokens": budget}} if fits else {}
        if "adaptive" not in kinds:
            return {}
        level = {"output_config": {"effort": effort.level(think)}} if think and known and known.effort.supported else {}
        return {"thinking": {"type": "adaptive", "display": "summarized"}} | level

    def _messages(self, messages: Sequence[Message]) -> list[Json]:
        wire: list[Json] = []
        for message in messages:
            if isinstance(message, Reply):
                role, blocks = "assistant", self._replay(message)
            elif isinstance(message, Result):
                result = {"type": "tool_result", "tool_use_id": self.call_id(message.call_id)}
                content = _content(message.text, message.images)
                role, blocks = "user", [result | {"content": content, "is_error": message.status != "ok"}]
            else:
                role, blocks = "user", _content(message.text, message.images)
            if wire and wire[-1]["role"] == role:
                wire[-1]["content"] += blocks
            else:
                wire.append({"role": role, "content": blocks})
        return wire

    def _replay(self, reply: Reply) -> list[Json]:
        """The reply's blocks in their order. If it was changed since, its signatures are void."""
        native = self.native(reply)
        layout: list[Json] = native.get("blocks", [])
        same_calls = sum(place["type"] == "tool_use" for place in layout) == len(reply.calls)
        if native.get("words") != digest(reply.reasoning + reply.text) or not same_calls:
            layout = [{"type": "text", "length": len(reply.text)}, *[{"type": "tool_use"}] * len(reply.calls)]
        blocks: list[Json] = []
        rest, calls = {"text": reply.text, "thinking": reply.reasoning}, iter(reply.calls)
        for place in layout:
            if (kind := place["type"]) == "tool_use":
                blocks.append(self._tool_use(next(calls)))
            elif kind == "redacted_thinking":
                blocks.append(place)
            else:
                words, rest[kind] = rest[kind][: place["length"]], rest[kind][place["length"] :]
                if kind == "text" and words.strip():
                    blocks.append({"type": "text", "text": words})
                elif kind == "thinking" and (place["signature"] or self.info.server != "anthropic"):
                    blocks.append({"type": "thinking", "thinking": words, "signature": place["signature"]})
        if not blocks or "thinking" in blocks[-1]["type"]:
            blocks.append({"type": "text", "text": "(no reply)"})
        return blocks

    def _tool_use(self, call: Call) -> Json:
        name = call.name or "unnamed"
        return {"type": "tool_use", "id": self.call_id(call.id), "name": name, "input": call.arguments}


def _may_think_by_budget(messages: list[Json]) -> bool:
    """With a budget, a turn in progress must have begun with thinking. One from another model did not."""
    opening = None
    for message in reversed(messages):
        if message["role"] == "assistant":
            opening = message["content"][0]["type"]
        elif message["content"][0]["type"] != "tool_result":
            break
    return opening is None or "thinking" in opening


def _content(text: str, images: Sequence[Image]) -> list[Json]:
    """Blank text blocks are refused."""
    sources = ({"type": "base64", "media_type": image.media_type, "data": image.base64} for image in images)
    pictures: list[Json] = [{"type": "image", "source": source} for source in sources]
    return [*pictures, {"type": "text", "text": text if text.strip() else "(empty)"}]
