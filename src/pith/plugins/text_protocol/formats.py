"""How the text protocol writes tools, calls, results and answers, and reads a constrained reply."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from pith import Call, Json, Message, Reply, Request, Result, ToolSpec, UserMessage
from pith.host.notes import PITH_LABEL

CONSTRAINED = """\
Each reply of yours is one JSON object. To use a tool: {"tool":NAME,"arguments":{...}}. \
Its result comes back to you. When the task is done, or needs no tool: {"answer":TEXT}."""
FREE = """\
To use a tool, end your reply with <tool_call>{"name": TOOL, "arguments": {...}}</tool_call> and wait for its result. \
When the task is done, or needs no tool, answer in plain words."""
GRANITE_MARKER = "<|tool_call|>"
# These follow the user's words, where a small model follows them. Granite's template has no such line of its own
# when the request has a system message.
TRAINED_INSTRUCTIONS = {
    "hermes": "To change a file or run a command, reply only with a <tool_call>, and wait for its result.",
    "granite": f"To change a file or run a command, respond only with {GRANITE_MARKER} and a JSON list of calls.",
}
EXAMPLES = [
    ("What is in notes.md?", Call("", "read", {"path": "notes.md"}), "1\tCall Ada.", "It says to call Ada."),
    ("Run make test", Call("", "bash", {"command": "make test"}), "ok\n[exit code 0]", "The tests pass."),
    (
        "In app.cfg, replace red with blue.",
        Call("", "edit", {"path": "app.cfg", "old_string": "red", "new_string": "blue"}),
        "Edited app.cfg.",
        "Done.",
    ),
    (
        "Create the file todo.txt with the text: buy milk",
        Call("", "write", {"path": "todo.txt", "content": "buy milk\n"}),
        "Created todo.txt (1 line).",
        "Done.",
    ),
]
NEEDS_NO_TOOL = (UserMessage("What is the largest planet?"), Reply("The largest planet is Jupiter."))
_ANSWER = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
_ANSWER_START = re.compile(r'\s*\{\s*"answer"\s*:\s*"')
# Whole characters and escapes. Half of a surrogate pair waits for its other half.
_STRING_PART = re.compile(r'(?:[^"\\]|\\[^u]|\\u[dD][89abAB]\w\w\\u\w{4}|\\u(?![dD][89abAB])[0-9a-fA-F]{4})*+')


def text_request(native: Request, constrained: bool, examples_as_turns: bool = False) -> Request:
    """The same request, with no tools and no tool messages in it.

    With `examples_as_turns`, the examples are turns of the conversation. A tiny model follows nothing else,
    but a larger one might take them for things that happened.
    """
    constrained = constrained and bool(native.tools)
    messages = tuple(_messages(native.messages, constrained))
    if not native.tools:
        return replace(native, messages=messages)
    # The prompt is the same whether or not a call may be made, so that the server's cache serves both.
    signatures = "\n".join(["# Tools", *map(_signature, native.tools)])
    parts = [native.system, signatures, CONSTRAINED if constrained else FREE]
    examples = tuple(_messages(_examples(native.tools), constrained))
    if examples_as_turns:
        messages = tuple(map(_request_last, messages))
        # A tiny model copies the last example: this one lets it answer a question, but makes it answer orders too.
        if messages and messages[0].text.rstrip().endswith("?"):
            examples += tuple(_messages(NEEDS_NO_TOOL, constrained))
        messages = examples + messages
    elif examples:
        turns = (f"{'You' if isinstance(turn, Reply) else 'User'}: {turn.text}" for turn in examples)
        parts.append("\n".join(["# Examples, which are no part of this conversation", *turns]))
    system = "\n\n".join(filter(None, parts))
    schema = _schema(native.tools if native.may_call else ()) if constrained else None
    return replace(native, system=system, tools=(), messages=messages, schema=native.schema or schema)


def trained_request(native: Request, style: str) -> Request:
    """For a chat template that lists tools but leaves calls out of the history. Past calls become reply text."""
    messages = [_with_calls_as_text(message, style) for message in native.messages]
    if native.tools and messages and isinstance(first := messages[0], UserMessage):
        messages[0] = replace(first, text=f"{first.text}\n\n{TRAINED_INSTRUCTIONS[style]}")
    return replace(native, messages=tuple(messages))


def _with_calls_as_text(message: Message, style: str) -> Message:
    if not (isinstance(message, Reply) and message.calls):
        return message
    calls = list(map(_call_json, message.calls))
    if style == "granite":
        markup = f"{GRANITE_MARKER}[{', '.join(calls)}]"
    else:
        markup = "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in calls)
    return replace(message, text=f"{message.text}\n{markup}".lstrip(), calls=())


def decode(reply: Reply) -> Reply:
    """A reply that was held to the schema. Any other is left as it is, for repair."""
    try:
        value = json.loads(reply.text, strict=False)
    except (ValueError, RecursionError):
        value = None
    match value:
        case {"tool": str(name), "arguments": dict(arguments)}:
            return replace(reply, text="", calls=(Call("", name, arguments),))
    if _ANSWER_START.match(reply.text):
        return replace(reply, text=AnswerStream().feed(reply.text))
    if reply.stop == "length" and (named := re.match(r'\s*\{\s*"tool"\s*:\s*"([\w-]+)"', reply.text)):
        return replace(reply, text="", calls=(Call("", named[1], cut=True),))
    return reply


class AnswerStream:
    """The words inside {"answer": "..."}, as they arrive."""

    def __init__(self) -> None:
        self._pending = ""
        self._words: list[str] | None = None
        self._is_no_answer = False

    def words(self) -> str:
        return "".join(self._words or ())

    def feed(self, text: str) -> str:
        if self._is_no_answer:
            return ""
        self._pending += text
        if self._words is None:
            if not (start := _ANSWER_START.match(self._pending)):
                self._is_no_answer = len(self._pending) > 200
                return ""
            self._words, self._pending = [], self._pending[start.end() :]
        part = found[0] if (found := _STRING_PART.match(self._pending)) else ""
        self._pending = self._pending[len(part) :]
        try:
            self._words.append(json.loads(f'"{part}"', strict=False))
        except ValueError:
            self._words.append(part)
        return self._words[-1]


def _examples(tools: Sequence[ToolSpec]) -> list[Message]:
    turns: list[Message] = []
    for task, call, result, answer in EXAMPLES:
        if any(tool.name == call.name for tool in tools):
            turns += [UserMessage(task), Reply(calls=(call,)), Result("", call.name, result), Reply(answer)]
    return turns


def _request_last(message: Message) -> Message:
    """A tiny model answers the last thing that it read, so the user's words go after pith's notes."""
    if not (isinstance(message, UserMessage) and message.by_user):
        return message
    words, *notes = message.text.split(f"\n\n[{PITH_LABEL}]\n")
    return replace(message, text="\n\n".join([*notes, words]))


def _signature(tool: ToolSpec) -> str:
    properties, required = tool.parameters.get("properties") or {}, tool.parameters.get("required") or ()
    listed, notes = [], []
    for key, schema in properties.items():
        schema = schema if isinstance(schema, dict) else {}
        kind = schema.get("type")
        plain = kind in ("string", "integer", "number", "boolean") and "enum" not in schema
        shape = kind if plain else json.dumps({k: v for k, v in schema.items() if k != "description"})
        name = key if key in required else f"{key}?"
        listed.append(name if shape == "string" else f"{name}: {shape}")
        if about := schema.get("description"):
            notes.append(f" {key}: {about.rstrip('.')}.")
    definitions = f" $defs: {json.dumps(found)}" if (found := tool.parameters.get("$defs")) else ""
    return f"- {tool.name}({', '.join(listed)}): {tool.description}{''.join(notes)}{definitions}"


def _schema(tools: Sequence[ToolSpec]) -> Json:
    choices: list[Json] = []
    for tool in tools:
        properties = {"tool": {"const": tool.name}, "arguments": _for_a_grammar(tool.parameters)}
        choices.append({"type": "object", "properties": properties, "required": ["tool", "arguments"]})
    closed = [choice | {"additionalProperties": False} for choice in (*choices, _ANSWER)]
    return {"anyOf": closed} if tools else closed[0]


def _for_a_grammar(schema: Any) -> Json:
    """Only what every server's grammar compiler takes. The call is validated in full later."""
    if not isinstance(schema, dict):
        return {}
    kept = {key: schema[key] for key in ("type", "enum", "required") if key in schema}
    if "items" in schema:
        kept["items"] = _for_a_grammar(schema["items"])
    if properties := schema.get("properties"):
        kept["properties"] = {key: _for_a_grammar(inner) for key, inner in properties.items()}
        kept["additionalProperties"] = False
    return kept or {"type": ["object", "array", "string", "number", "boolean"]}


def _messages(messages: Sequence[Message], constrained: bool) -> Iterator[Message]:
    for message in messages:
        if isinstance(message, Result):
            yield UserMessage(f"[result of {message.name}]\n{message.text}", message.images, by_user=False)
        elif isinstance(message, Reply) and message.calls:
            calls = [_call(call, constrained) for call in message.calls]
            yield replace(message, text="\n".join([message.text, *calls]).strip(), calls=())
        elif isinstance(message, Reply) and constrained:
            yield replace(message, text=_compact({"answer": message.text}))
        else:
            yield message


def _call(call: Call, constrained: bool) -> str:
    if constrained:  # not "name", which a weak model fills with a file's
        return _compact({"tool": call.name, "arguments": call.arguments})
    return f"<tool_call>{_call_json(call)}</tool_call>"


def _call_json(call: Call) -> str:
    return json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False)


def _compact(value: Json) -> str:
    """Fewer tokens, and no space before a quote, which some tokenizers split in a way that derails a grammar."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
