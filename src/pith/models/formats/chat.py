"""The Chat Completions wire format."""

import json
from collections.abc import Sequence

from pith.core.messages import Image, Json, Message, Reply, Result, UserMessage
from pith.core.model import Request, ToolSpec
from pith.models.formats.chat_stream import ReplyBuilder
from pith.models.formats.wire import WireModel, alternating, cache_key

_FOREIGN_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatModel(WireModel):
    format = "chat"
    path = "/chat/completions"
    builder = ReplyBuilder

    def body(self, request: Request) -> Json:
        provider = self.provider
        system: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
        body: Json = {
            "model": self.info.name,
            "messages": system + self._messages(alternating(request.messages)),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            body["tools"] = [function_tool(tool) for tool in request.tools]
            if not request.may_call:
                body["tool_choice"] = "none"
        if request.max_output:
            renamed = "max_tokens" in self.adjustments.refused_fields  # as by OpenAI behind a gateway
            body["max_completion_tokens" if renamed else provider.output_field] = request.max_output
        if provider.cache_key:
            body["prompt_cache_key"] = cache_key(request)
        if request.schema:
            schema = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.think and self.info.thinking is not False:
            body |= provider.think(request.think)
        return body | provider.extra | self.sampling(request)

    def _messages(self, messages: Sequence[Message]) -> list[Json]:
        wire: list[Json] = []
        pictures: list[Image] = []
        for message, following in zip(messages, [*messages[1:], None], strict=False):
            if isinstance(message, UserMessage):
                wire.append({"role": "user", "content": _content(message.text, message.images)})
            elif isinstance(message, Reply):
                wire.append(self._assistant(message))
            else:
                inline = self.provider.images_in_results
                content = _content(message.text, message.images if inline else ())
                wire.append({"role": "tool", "tool_call_id": self.call_id(message.call_id), "content": content})
                pictures += () if inline else message.images
                if pictures and not isinstance(following, Result):  # nothing may come between a step's results
                    wire.append({"role": "user", "content": _content("The images from those results:", pictures)})
                    pictures = []
        return wire

    def _assistant(self, reply: Reply) -> Json:
        native = self.native(reply)
        message: Json = {"role": "assistant", "content": reply.text or ("" if reply.calls else "(no reply)")}
        if details := native.get("details"):
            if whole := _details(details, reply.reasoning):
                message["reasoning_details"] = whole
        elif native.get("thinking_part") and reply.reasoning:  # Mistral's
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": reply.reasoning}]}
            words = [{"type": "text", "text": message["content"]}] if message["content"] else []
            message["content"] = [thinking, *words]
        elif field := native.get("reasoning_field"):
            # Back in the field that it came in: a template that shows reasoning then redraws the same prefix.
            message[field] = reply.reasoning
        if self.provider.needs_reasoning:
            message["reasoning_content"] = reply.reasoning or " "  # an empty one counts as missing
        if not reply.calls:
            return message
        message["tool_calls"] = calls = [
            {
                "id": self.call_id(call.id),
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
            }
            for call in reply.calls
        ]
        extras = native.get("extra_content") or ([_FOREIGN_SIGNATURE] if self.provider.needs_signatures else [])
        for call, extra in zip(calls, extras, strict=False):
            if extra:
                call["extra_content"] = extra
        return message


def function_tool(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def _content(text: str, images: Sequence[Image]) -> str | list[Json]:
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
    return [{"type": "text", "text": text}, *parts] if parts else text


def _details(details: list[Json], reasoning: str) -> list[Json]:
    """OpenRouter's reasoning. Its words are kept once, in the reply, where secrets are masked."""
    lengths = [n for detail in details for n in (detail.get("text"), detail.get("summary")) if isinstance(n, int)]
    if sum(lengths) != len(reasoning):  # compacted or masked since, so a signature would no longer match its words
        return [detail for detail in details if not detail.keys() & {"text", "summary", "signature"}]
    whole, at = [], 0
    for detail in details:
        whole.append(detail := dict(detail))
        for field in ("text", "summary"):
            if isinstance(length := detail.get(field), int):
                detail[field], at = reasoning[at : at + length], at + length
    return whole
