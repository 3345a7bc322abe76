"""Builds a reply from Chat Completions chunks, as real servers send them. No I/O."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct

from pith.core.events import Event, State
from pith.core.messages import Json, Reply, Usage
from pith.core.model import ModelError
from pith.models.formats.builder import Builder, call_from, cut_off, join, stopped_early
from pith.models.streams import DONE, as_object


class _Draft(Struct):
    index: Any
    id: str = ""
    name: str = ""
    pieces: list[str] = []
    extra: Json | None = None  # Gemini's signature

    def arguments(self) -> str:
        joined = "".join(pieces := self.pieces)
        if len(pieces) < 2 or as_object(joined) is not None:
            return joined
        if pieces[0].strip() == "{}":  # a placeholder
            joined = "".join(pieces := pieces[1:])
        growing = all(later.startswith(earlier) for earlier, later in pairwise(pieces))
        return pieces[-1] if growing or "".join(pieces[:-1]) == pieces[-1] else joined  # sent again, whole

    def is_complete(self) -> bool:
        return bool(self.pieces) and self.pieces[-1].rstrip().endswith("}") and bool(as_object(self.arguments()))


class ReplyBuilder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._drafts: list[_Draft] = []
        self._native: Json = {}
        self._usage = Usage()
        self._finish = ""
        self._done = False

    def ended(self) -> bool:
        """Some servers put a finish reason on every chunk, so it counts only when the calls are whole."""
        whole = all(as_object(draft.arguments()) is not None for draft in self._drafts[-1:])
        return self._done or (bool(self._finish) and whole)

    def feed(self, chunk: Json) -> Iterator[Event]:
        if self._done:
            return
        self._done = chunk is DONE
        if isinstance(usage := chunk.get("usage"), dict):
            self._usage = _usage_from(usage)
        if isinstance(progress := chunk.get("prompt_progress"), dict):
            yield State("prompt_progress", {key: progress.get(key, 0) for key in ("processed", "cache", "total")})
        for choice in (chunk.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            if not delta and not (self.text or self._drafts):
                delta = choice.get("message") or {}
            if tokens := (choice.get("logprobs") or {}).get("content"):  # only if the request asks for them
                likeliest = reversed(tokens[0].get("top_logprobs") or [])
                self._native.setdefault("first_token", {one["token"]: one["logprob"] for one in likeliest})
            yield from self._read(delta)
            self._finish = str(choice.get("finish_reason") or self._finish).lower()

    def reply(self, model: str) -> Reply:
        drafts = [draft for draft in self._drafts if draft.name or draft.pieces]
        calls = [call_from(draft.id, draft.name, draft.arguments()) for draft in drafts]
        if any(draft.extra for draft in drafts):
            self._native["extra_content"] = [draft.extra for draft in drafts]
        if self._finish in ("error", "abort", "network_error", "insufficient_system_resource"):
            raise ModelError(f"The server stopped in mid-reply ({self._finish}).", "transient")
        unfinished = any(d.name and as_object(d.arguments()) is None for d in self._drafts)
        if not self._finish and (not self._done or unfinished or not (calls or self.text or self.reasoning)):
            raise cut_off()
        native = {"chat": self._native} if self._native else {}
        reply = Reply(join(self.text), join(self.reasoning), tuple(calls), "end", self._usage, model, native)
        if self._finish in ("length", "max_tokens", "model_length", "content_filter"):
            return stopped_early(reply, refused=self._finish == "content_filter")
        return reply

    def _read(self, delta: Json) -> Iterator[Event]:
        detailed = "".join(map(self._detail, delta.get("reasoning_details") or []))
        for field in ("reasoning_content", "reasoning"):
            if (thought := detailed or delta.get(field)) and isinstance(thought, str):
                self._native["reasoning_field"] = field
                yield self.add_reasoning(thought)
                break
        content = delta.get("content") or delta.get("refusal") or []
        for part in [{"text": content}] if isinstance(content, str) else content:
            if thinking := part.get("thinking"):
                thought = thinking if isinstance(thinking, str) else "".join(p.get("text", "") for p in thinking)
                self._native["thinking_part"] = True
                yield self.add_reasoning(thought)
            elif text := part.get("text"):
                yield self.add_text(text)
        fragments = delta.get("tool_calls") or ([{"function": f}] if (f := delta.get("function_call")) else [])
        for fragment in [fragments] if isinstance(fragments, dict) else filter(None, fragments):
            self._add(fragment)

    def _detail(self, detail: Json) -> str:
        """Keep one of OpenRouter's `reasoning_details`, with the length of its words in their place."""
        details = self._native.setdefault("details", [])
        field = "summary" if "summary" in detail else "text"
        words = detail.get(field) or ""
        last = details[-1] if details else {}
        if field in last and last.get("type") == detail.get("type") and not last.get("signature"):
            last |= {key: value for key, value in detail.items() if value} | {field: last[field] + len(words)}
        else:
            details.append(detail | {field: len(words)} if field in detail else dict(detail))
        return str(words)

    def _add(self, fragment: Json) -> None:
        function = fragment.get("function") or fragment
        call_id, name, arguments = str(fragment.get("id") or ""), function.get("name") or "", function.get("arguments")
        piece = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        draft = self._continued(fragment.get("index"), call_id, name, piece)
        if draft is None:
            self._drafts.append(draft := _Draft(fragment.get("index")))
        draft.id, draft.extra = draft.id or call_id, fragment.get("extra_content") or draft.extra
        if name != draft.name:  # a name may come in pieces too, ahead of the arguments
            draft.name = name if name.startswith(draft.name) else draft.name + name
        if piece:
            draft.pieces.append(piece)

    def _continued(self, index: Any, call_id: str, name: str, piece: str) -> _Draft | None:
        """The call that a fragment belongs to. Neither index nor id can be trusted alone."""
        same_index = [draft for draft in self._drafts if index is None or str(draft.index) == str(index)]
        same_id = [draft for draft in self._drafts if call_id and draft.id == call_id]
        both = [draft for draft in same_id if draft in same_index]
        if not name:
            if candidates := both or same_id or same_index:
                return candidates[-1]
            follows_open_call = self._drafts and not call_id and not self._drafts[-1].is_complete()
            return self._drafts[-1] if follows_open_call and not piece.lstrip().startswith('{"') else None
        if not (candidates := both or same_index):
            return None
        draft = candidates[-1]
        if not draft.name:
            return draft
        if call_id and draft.id and call_id != draft.id:  # a new call, unless the id changes with each fragment
            midway = draft.pieces and draft.name == name and not draft.is_complete()
            return draft if midway and piece and not piece.lstrip().startswith("{") else None
        if draft.is_complete():
            repeated = draft.name == name and (piece == draft.arguments() or (not piece and bool(both)))
            return draft if repeated else None
        return draft if draft.name == name or not draft.pieces else None


def _usage_from(usage: Json) -> Usage:
    details, cost = usage.get("prompt_tokens_details") or {}, usage.get("cost")
    cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    prompt, output = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
    if prompt:  # Gemini and xAI count thinking in the total alone, and bill it as output
        output = max(output, int(usage.get("total_tokens") or 0) - prompt)
    return Usage(
        input=prompt,
        cached=int(cached or 0),
        output=output,
        cost=float(cost) if isinstance(cost, int | float) else None,  # OpenRouter's own bill
        cache_written=int(details.get("cache_write_tokens") or 0),
    )
