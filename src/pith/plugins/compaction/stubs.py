"""Making messages smaller without dropping any: stubs for old output, and cuts in what is too large."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pith import Call, Message, Reply, Result, Usage
from pith.host import tokens
from pith.host.shell.spill import shorten
from pith.host.words import one_line
from pith.plugins.compaction.endings import ending

STUB = "[Compacted: "
SHORTEST_STUBBED = 300  # characters; a stub would save little on less
LONGEST_ARGUMENT = 400
CUT_ARGUMENT = re.compile(r"\[\.\.\. [\d,]+ more characters were sent; cut from the history only\]")
_NOTE = re.compile(r"\n\n\[(?:note from pith|message from the user)\]\n")


def unbound(message: Message) -> Message:
    """A message without what held only for the old prefix: the server's count, and signed reasoning."""
    if isinstance(message, Reply):
        native = {key: value for key, value in message.native.items() if key == "chat"}
        return replace(message, usage=Usage(), native=native)
    return replace(message, diff="") if isinstance(message, Result) else message


def stub_old(messages: Sequence[Message], newest: Sequence[Message], room: int, searchable: bool) -> list[Message]:
    """Stub what is outdated, and then the oldest output, until `messages` fit `room` or nothing is left to stub."""
    calls = {call.id: call for m in (*messages, *newest) if isinstance(m, Reply) for call in m.calls}
    outdated = _outdated([m for m in (*messages, *newest) if isinstance(m, Result)], calls)
    first = [at for at, m in enumerate(messages) if isinstance(m, Result) and m.call_id in outdated]
    kept, size = list(messages), tokens.of_messages(messages)
    for turn, at in enumerate([*first, *range(len(kept))]):
        if turn >= len(first) and size <= room:
            break
        old = kept[at]
        if isinstance(old, Result):
            kept[at] = _stub(old, calls.get(old.call_id), searchable)
        elif isinstance(old, Reply):
            kept[at] = replace(old, reasoning="")
        size += tokens.of_message(kept[at]) - tokens.of_message(old)
    return kept


def squeeze(step: Sequence[Message], room: int, spill: Path) -> list[Message] | None:
    """One reply and its results, cut to fit. None if there are too many of them for that."""
    kept = list(step)
    if tokens.of_messages(kept) <= room:
        return kept
    for at, message in enumerate(kept):
        if isinstance(message, Reply) and tokens.of_message(message) > room // 2:
            kept[at] = _brief(message, room // 4)
    for at, message in enumerate(kept):
        if isinstance(message, Result) and message.images and _floor(kept) > room // 2:
            text = f"[There was no room for the image.]\n{message.text}"
            kept[at] = replace(message, text=text, images=())

    parts = {at: _split_notes(m.text) for at, m in enumerate(kept) if isinstance(m, Result)}
    outputs = [tokens.of_text(output) for output, _ in parts.values()]
    notes = [tokens.of_text(note) for _, note in parts.values()]
    free = room - _floor(kept)
    least = tokens.of_text(str(spill)) + 100  # what a cut text takes at its shortest
    note_cap = tokens.fair_share(notes, free - sum(min(size, least) for size in outputs))
    output_cap = tokens.fair_share(outputs, free - sum(min(size, note_cap) for size in notes))
    if any(cap < min(least, max(sizes, default=0)) for cap, sizes in ((note_cap, notes), (output_cap, outputs))):
        return None
    for at, (output, note) in parts.items():
        kept[at] = replace(kept[at], text=cut(output, output_cap, spill) + cut(note, note_cap, spill))
    return kept if tokens.of_messages(kept) <= room else None


def cut(text: str, most: int, spill: Path) -> str:
    """The head and tail of a text in about `most` tokens, and the name of a file that has all of it."""
    size = tokens.of_text(text)
    if size <= most:
        return text
    pointer = f"[... lines 1000-100000 left out; read or grep {spill}/00000000.txt ...]"
    room = max(most - tokens.of_text(pointer), 0)
    length = len(text) * room // size
    while length and tokens.of_text(text[: length * 2 // 5] + text[-length * 3 // 5 :]) > room:
        length = length * 9 // 10
    return shorten(text, min(length + len(str(spill)) + 60, len(text) - 1), spill)


def _floor(step: Sequence[Message]) -> int:
    """A step's size without the text of its results."""
    return tokens.of_messages(replace(m, text="") if isinstance(m, Result) else m for m in step)


def _split_notes(text: str) -> tuple[str, str]:
    """A tool's output, and the notes that ride on it."""
    note = _NOTE.search(text)
    return (text[: note.start()], text[note.start() :]) if note else (text, "")


def _outdated(results: Sequence[Result], calls: dict[str, Call]) -> set[str]:
    """Pictures, browser pages, and reads of what was later read again or written anew."""
    outdated: set[str] = set()
    later: set[str] = set()
    for result in reversed(results):
        arguments = calls[result.call_id].arguments if result.call_id in calls else {}
        path = repr(arguments.get("path"))
        page = f"{path} {arguments.get('offset') or 1} {arguments.get('limit')}"
        if result.images or result.name == "browser" or (result.name == "read" and later & {path, page}):
            outdated.add(result.call_id)
        if result.status == "ok" and result.name in ("read", "write") and "path" in arguments:
            later.add(page if result.name == "read" else path)
    return outdated


def _stub(result: Result, call: Call | None, searchable: bool) -> Result:
    output, notes = _split_notes(result.text)
    if result.images and len(output) < SHORTEST_STUBBED:
        return replace(result, text=f"{STUB}an image. Call the tool again to see it.]\n{result.text}", images=())
    if len(output) < SHORTEST_STUBBED or (output.startswith(STUB) and len(output) < 2 * SHORTEST_STUBBED):
        return result
    rows = output.rstrip().split("\n")
    what = f"{len(rows)} lines" + " and an image" * bool(result.images)
    if result.name == "read" and call and "path" in call.arguments:
        way_back = f"Read {one_line(str(call.arguments['path']), 200)} again if you need them."
    else:  # from the journal, since a command must not be run again just to see its output
        what += f", ending: {ending(output, 60)}"
        way_back = f'search(query="{result.call_id}") brings them back.' if searchable else ""
    return replace(result, text=f"{STUB}{what}. {way_back}".rstrip() + f"]{notes}", images=())


def _brief(reply: Reply, room: int) -> Reply:
    calls = tuple(replace(call, arguments=_short(call.arguments), unparsed=None) for call in reply.calls)
    return replace(reply, text=tokens.clip(reply.text, room), reasoning="", calls=calls)


def _short(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _short(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_short(item) for item in value]
    if isinstance(value, str) and len(value) > LONGEST_ARGUMENT:
        kept = LONGEST_ARGUMENT // 2
        return f"{value[:kept]}[... {len(value) - kept:,} more characters were sent; cut from the history only]"
    return value
