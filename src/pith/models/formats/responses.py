"""OpenAI's Responses wire format. Nothing is stored at the server, so each request replays the reasoning."""

import json
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pith.core.events import Event, TextDelta
from pith.core.messages import Call, Image, Json, Reply, Usage, UserMessage
from pith.core.model import Request
from pith.models import effort
from pith.models.formats.builder import Builder, call_from, cut_off, digest, join, stopped_early
from pith.models.formats.chat import data_url
from pith.models.formats.wire import WireModel, alternating, cache_key


class ResponseBuilder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []  # from `output_item.done`: what `.added` holds is partial
        self._open: Json | None = None
        self._response: Json | None = None

    def ended(self) -> bool:
        return self._response is not None

    def feed(self, chunk: Json) -> Iterator[Event]:
        if chunk.get("object") == "response":  # a server that does not stream
            self._response = chunk
        match chunk.get("type", "").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                yield self.add_text(chunk["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                yield self.add_reasoning(chunk["delta"])
            case "reasoning_summary_part.added" if self.reasoning:
                yield self.add_reasoning("\n\n")
            case "output_item.added":
                self._open = chunk["item"]
                if self.text and chunk["item"]["type"] == "message":
                    yield TextDelta("\n\n")
            case "output_item.done":
                self._items.append(chunk["item"])
                self._open = None
            case "completed" | "incomplete":
                self._response = chunk["response"]

    def reply(self, model: str) -> Reply:
        if self._response is None:
            raise cut_off()
        items = self._items or self._response.get("output") or []
        calls = [_call(item) for item in items if item["type"] == "function_call"]
        text = "\n\n".join(_words(item) for item in items if item["type"] == "message") or "".join(self.text)
        layout = [_place(item) for item in items if item["type"] in ("message", "function_call", "reasoning")]
        native = {"items": layout, "text": digest(text := join([text]))}
        incomplete = self._response.get("status") == "incomplete"
        if incomplete and self._open and self._open["type"] == "function_call":
            calls.append(_call(self._open))
        reply = Reply(text, join(self.reasoning), tuple(calls), "end", self._usage(), model, {"responses": native})
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        return stopped_early(reply, refused=reason == "content_filter") if incomplete else reply

    def _usage(self) -> Usage:
        usage = (self._response or {}).get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        return Usage(
            input=usage.get("input_tokens") or 0,
            cached=details.get("cached_tokens") or 0,
            output=usage.get("output_tokens") or 0,
            cache_written=details.get("cache_write_tokens") or 0,
        )


class ResponsesModel(WireModel):
    format = "responses"
    path = "/responses"
    builder = ResponseBuilder

    def body(self, request: Request) -> Json:
        items: list[Json] = []
        for message in alternating(request.messages):
            if isinstance(message, UserMessage):
                items.append({"type": "message", "role": "user", "content": _content(message.text, message.images)})
            elif isinstance(message, Reply):
                items += self._replay(message)
            else:
                output = _content(message.text, message.images)
                items.append(
                    {"type": "function_call_output", "call_id": self.call_id(message.call_id), "output": output}
                )
        body: Json = {"model": self.info.name, "input": items, "stream": True, "store": False}
        body["prompt_cache_key"] = cache_key(request)
        if request.system:
            body["instructions"] = request.system
        if request.tools:
            body["tools"] = [
                {"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters}
                | {"strict": False}  # else every optional argument would have to be given
                for t in request.tools
            ]
            if not request.may_call:
                body["tool_choice"] = "none"
        if request.max_output:
            body["max_output_tokens"] = max(request.max_output, 16)
        if request.schema:
            body["text"] = {
                "format": {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": False}
            }
            if self.info.server == "llama.cpp":  # which passes over `text`, but hands this on to Chat Completions
                body["response_format"] = {"type": "json_schema", "json_schema": {"schema": request.schema}}
        return body | self._reasoning(request.think) | self.sampling(request)

    def _reasoning(self, think: str | int | None) -> Json:
        if self.info.thinking is False or self.info.name.startswith(("gpt-3", "gpt-4")):
            return {}
        reasoning = {"effort": effort.level(think)} if think else {}
        if self.info.server in ("openai", "azure") and think != "off":
            reasoning["summary"] = "auto"
        return {"include": ["reasoning.encrypted_content"]} | ({"reasoning": reasoning} if reasoning else {})

    def _replay(self, reply: Reply) -> list[Json]:
        """The reply's items in their order, unless a repair or the filter has changed it since."""
        native = self.native(reply)
        layout: list[Json] = native.get("items", [])
        if native.get("text") != digest(reply.text) or not _covers(layout, reply):
            reply = replace(reply, text=reply.text or ("" if reply.calls else "(no reply)"))
            layout = [{"type": "message", "length": len(reply.text)}] if reply.text else []
            layout += [{"type": "function_call"}] * len(reply.calls)
        items, at, calls = [], 0, iter(reply.calls)
        for place in layout:
            item = {key: value for key, value in place.items() if key != "length"}
            if place["type"] == "message":
                words, at = reply.text[at : at + place["length"]], at + place["length"] + 2
                part = {"type": "output_text", "text": words, "annotations": []}
                whole = {"content": [part], "status": "completed"} if "id" in place else {"content": words}
                items.append(item | {"role": "assistant"} | whole)
            elif place["type"] == "function_call":
                call = next(calls)
                arguments = json.dumps(call.arguments, ensure_ascii=False)
                items.append(item | {"call_id": self.call_id(call.id), "name": call.name, "arguments": arguments})
            elif "encrypted_content" in place:
                items.append(item | {"summary": []})
        while items[-1]["type"] == "reasoning":  # refused without the item that it led to
            items.pop()
        return items


def _covers(layout: list[Json], reply: Reply) -> bool:
    kinds = [place["type"] for place in layout]
    has_words = "message" in kinds
    return kinds.count("function_call") == len(reply.calls) and (has_words or (bool(reply.calls) and not reply.text))


def _place(item: Json) -> Json:
    """An item without its words, which are kept once, in the reply, where secrets are masked."""
    place = {key: item[key] for key in ("type", "id", "phase", "encrypted_content") if item.get(key)}
    return place | {"length": len(join([_words(item)]))} if item["type"] == "message" else place


def _words(message: Json) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in message.get("content") or [])


def _call(item: Json) -> Call:
    return call_from(item.get("call_id"), item.get("name"), item.get("arguments"))


def _content(text: str, images: Sequence[Image]) -> str | list[Json]:
    parts: list[Json] = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in images]
    return [{"type": "input_text", "text": text}, *parts] if parts else text
