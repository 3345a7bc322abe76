"""Builds a reply from Anthropic's events. No I/O."""

import json
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from pith.core.events import Event, ReasoningDelta, TextDelta
from pith.core.messages import Json, Reply, Usage
from pith.core.model import ModelError
from pith.models.formats.builder import Builder, call_from, cut_off, digest, join, stopped_early

_CUT_SHORT = ("max_tokens", "model_context_window_exceeded", "refusal")


class _Block(Struct):
    start: Json
    pieces: list[str] = []
    signature: str = ""

    def words(self) -> str:
        return join(self.pieces)

    def place(self) -> Json:
        """The block without its words, which are kept once, in the reply, where secrets are masked."""
        kind = self.start["type"]
        if kind == "redacted_thinking":
            return self.start
        signed = {"signature": self.signature} if kind == "thinking" else {}
        return {"type": kind, "length": len(self.words())} | signed


class MessageBuilder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, _Block] = {}
        self._usage: Json = {}
        self._stop = ""

    def ended(self) -> bool:
        return bool(self._stop)

    def feed(self, chunk: Json) -> Iterator[Event]:
        match chunk.get("type"):
            case "message_start":
                self._count(chunk["message"].get("usage"))
            case "content_block_start":
                self._blocks[chunk["index"]] = block = _Block(chunk["content_block"])
                yield from _append(block, block.start)
            case "content_block_delta":
                yield from _append(self._blocks[chunk["index"]], chunk["delta"])
            case "message_delta":
                self._count(chunk.get("usage"))
                self._stop = chunk["delta"].get("stop_reason") or self._stop
            case "message_stop":
                self._stop = self._stop or "end_turn"
            case "message":  # a server that does not stream
                for index, whole in enumerate(chunk["content"]):
                    yield from self.feed({"type": "content_block_start", "index": index, "content_block": whole})
                yield from self.feed({"type": "message_delta", "delta": chunk, "usage": chunk.get("usage")})

    def reply(self, model: str) -> Reply:
        if not self._stop:
            raise cut_off()
        if self._stop == "schema_enforcement_failed":
            raise ModelError("The model could not keep to the schema.", "transient")
        text, reasoning = ("".join(block.words() for block in self._of(kind)) for kind in ("text", "thinking"))
        calls = [
            call_from(b.start.get("id"), b.start["name"], b.words() or json.dumps(b.start.get("input") or {}))
            for b in self._of("tool_use")
        ]
        reply = Reply(text, reasoning, tuple(calls), usage=self._total(), model=model)
        if self._of("thinking", "redacted_thinking"):
            layout = [block.place() for block in self._of("thinking", "redacted_thinking", "text", "tool_use")]
            reply = replace(reply, native={"anthropic": {"blocks": layout, "words": digest(reasoning + text)}})
        return stopped_early(reply, refused=self._stop == "refusal") if self._stop in _CUT_SHORT else reply

    def _of(self, *kinds: str) -> list[_Block]:
        return [block for block in self._blocks.values() if block.start["type"] in kinds]

    def _count(self, usage: Json | None) -> None:
        self._usage |= {key: value for key, value in (usage or {}).items() if value}  # later figures are totals

    def _total(self) -> Usage:
        read, written = (self._usage.get(f"cache_{kind}_input_tokens", 0) for kind in ("read", "creation"))
        whole = self._usage.get("input_tokens", 0) + read + written
        return Usage(whole, read, self._usage.get("output_tokens", 0), cache_written=written)


def _append(block: _Block, delta: Json) -> Iterator[Event]:
    block.signature += delta.get("signature") or ""
    if text := delta.get("text"):
        block.pieces.append(text)
        yield TextDelta(text)
    elif thought := delta.get("thinking"):
        block.pieces.append(thought)
        yield ReasoningDelta(thought)
    elif arguments := delta.get("partial_json"):
        block.pieces.append(arguments)
