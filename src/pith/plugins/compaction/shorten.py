"""Shortens messages without dropping any: old output becomes a one-line placeholder, and huge texts are cut."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pith import Call, Message, Reply, Result, Usage
from pith.host import tokens
from pith.host.notes import split_notes
from pith.host.shell.output import shorten
from pith.host.words import one_line

PLACEHOLDER = "[Compacted: "
SHORTEST_REPLACED = 300  # characters; a placeholder would save little on less
LONGEST_ARGUMENT = 400
CUT_ARGUMENT = re.compile(r"\[\.\.\. [\d,]+ more characters were sent; cut from the history only\]")
TAIL_SEARCHED = 20_000  # characters at an output's end that are searched for a failure
_FAILURE = re.compile(
    r"(?<![\w/.-])(?<!\b0 )(?<!\bno )(?:fail(?:s|ed|ing|ures?)?|\w*(?:error|exception)s?|panic(?:ked)?|fatal|not ok"
    r"|not found|no such file|denied)(?![\w/-]|\.\w|[:=]? ?0\b)",
    re.IGNORECASE,
)


def last_lines(output: str, width: int) -> str:
    """The last two lines, and the last that names a failure, since `pytest | tail` exits 0 when the tests fail."""
    rows = [row for row in output[-TAIL_SEARCHED:].split("\n") if row.strip()]
    failure = next((row for row in reversed(rows) if _FAILURE.search(row)), None)
    shown = [failure, *rows[-2:]] if failure and failure not in rows[-2:] else rows[-2:]
    return " / ".join(one_line(row.strip("=-_* \t") or row, width) for row in shown)


def without_server_state(message: Message) -> Message:
    """A message without what held only for the old prefix: the server's count, and signed reasoning."""
    if isinstance(message, Reply):
        native = {key: value for key, value in message.native.items() if key == "chat"}
        return replace(message, usage=Usage(), native=native)
    return replace(message, diff="") if isinstance(message, Result) else message


def remove_old_output(
    messages: Sequence[Message], newest: Sequence[Message], room: int, searchable: bool
) -> list[Message]:
    """Replace outdated output with placeholders, and then the oldest, until `messages` fit `room` or none is left."""
    calls = {call.id: call for m in (*messages, *newest) if isinstance(m, Reply) for call in m.calls}
    outdated = _outdated([m for m in (*messages, *newest) if isinstance(m, Result)], calls)
    first = [at for at, m in enumerate(messages) if isinstance(m, Result) and m.call_id in outdated]
    kept, size = list(messages), tokens.of_messages(messages)
    for visited, at in enumerate([*first, *range(len(kept))]):
        if visited >= len(first) and size <= room:
            break
        old = kept[at]
        if isinstance(old, Result):
            kept[at] = _placeholder(old, calls.get(old.call_id), searchable)
        elif isinstance(old, Reply):
            kept[at] = replace(old, reasoning="")
        size += tokens.of_message(kept[at]) - tokens.of_message(old)
    return kept


def fit_step(step: Sequence[Message], room: int, spill: Path) -> list[Message] | None:
    """One reply and its results, cut to fit. None if there are too many of them for that."""
    kept = list(step)
    if tokens.of_messages(kept) <= room:
        return kept
    for at, message in enumerate(kept):
        if isinstance(message, Reply) and tokens.of_message(message) > room // 2:
            kept[at] = _cut_reply(message, room // 4)
    for at, message in enumerate(kept):
        if isinstance(message, Result) and message.images and _fixed_size(kept) > room // 2:
            text = f"[There was no room for the image.]\n{message.text}"
            kept[at] = replace(message, text=text, images=())

    parts = {at: split_notes(m.text) for at, m in enumerate(kept) if isinstance(m, Result)}
    outputs = [tokens.of_text(output) for output, _ in parts.values()]
    notes = [tokens.of_text(note) for _, note in parts.values()]
    free = room - _fixed_size(kept)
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


def _fixed_size(step: Sequence[Message]) -> int:
    """A step's size without the text of its results."""
    return tokens.of_messages(replace(m, text="") if isinstance(m, Result) else m for m in step)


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


def _placeholder(result: Result, call: Call | None, searchable: bool) -> Result:
    output, notes = split_notes(result.text)
    if result.images and len(output) < SHORTEST_REPLACED:
        return replace(result, text=f"{PLACEHOLDER}an image. Call the tool again to see it.]\n{result.text}", images=())
    if len(output) < SHORTEST_REPLACED or (output.startswith(PLACEHOLDER) and len(output) < 2 * SHORTEST_REPLACED):
        return result
    rows = output.rstrip().split("\n")
    what = f"{len(rows)} lines and an image" if result.images else f"{len(rows)} lines"
    if result.name == "read" and call and "path" in call.arguments:
        recovery = f"Read {one_line(str(call.arguments['path']), 200)} again if you need them."
    else:  # from the journal, since a command must not be run again just to see its output
        what += f", ending: {last_lines(output, 60)}"
        recovery = f'search(query="{result.call_id}") brings them back.' if searchable else ""
    return replace(result, text=f"{PLACEHOLDER}{what}. {recovery}".rstrip() + f"]{notes}", images=())


def _cut_reply(reply: Reply, room: int) -> Reply:
    calls = tuple(replace(call, arguments=_cut_arguments(call.arguments), unparsed=None) for call in reply.calls)
    return replace(reply, text=tokens.clip(reply.text, room), reasoning="", calls=calls)


def _cut_arguments(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cut_arguments(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut_arguments(item) for item in value]
    if isinstance(value, str) and len(value) > LONGEST_ARGUMENT:
        kept = LONGEST_ARGUMENT // 2
        return f"{value[:kept]}[... {len(value) - kept:,} more characters were sent; cut from the history only]"
    return value
