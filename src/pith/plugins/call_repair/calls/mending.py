"""Mends one call: its JSON, its names and its types. What has no single reading is left to be refused."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pith import Call, Json
from pith.plugins.call_repair.calls import dialects, names
from pith.plugins.call_repair.calls.loose_json import Cut, Reader, Unreadable, whole

Schemas = Mapping[str, Json]  # each tool's parameters, by its name

_EDITORS = {"strreplaceeditor", "strreplacebasededittool", "texteditor", "fileeditor"}
_NO_NAMES = {"", "tool", "toolcall", "tooluse", "function", "functioncall", "multitooluseparallel"}
_EDITOR_COMMANDS = {"view": "read", "create": "write", "str_replace": "edit"}
# Remarks that other agents ask for. They change nothing, unlike an unknown key such as `append`.
_REMARKS = {"description", "explanation", "reason", "reasoning", "justification", "thought", "instruction"}
_REMARKS |= {"instructions", "purpose", "summary", "comment", "securityrisk", "requiresapproval", "taskprogress"}
_REMARKS |= {"safetoautorun", "yieldtimems", "maxoutputtokens"}
# Options of other agents' tools, at the value that ours have anyway.
_AS_USUAL = {"encoding": "utf-8", "mode": "w", "overwrite": True, "append": False, "create_dirs": True}
_AS_USUAL |= {"expected_replacements": 1, "shell": "bash", "restart": False, "is_input": False}
_PACKAGING = re.compile(rf"(?:\s|\\n|[,;]|```\w*|{dialects.OPENER}|{dialects.CLOSER}|\[ARGS\]|<\|\w+\|>)*+")
_SURPLUS = re.compile(r"(?:\s*+[}\]])*+(?:\"\s*+\}?\s*+\Z)?")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SHELL_SYNTAX = re.compile(r"\d?[<>|&;]+\d?|.*[*?$~].*")


def parameters_of(name: str, schemas: Schemas) -> list[str]:
    """In order. Empty only for what is no tool."""
    if tool := names.tool(name, schemas):
        return list(schemas[tool].get("properties") or [""])
    return ["command"] if names.fold(name) in _EDITORS else []


def mend(call: Call, schemas: Schemas) -> list[Call]:
    """One call, or several if it held several. The first keeps its id."""
    parts = [call] if call.cut else _unpacked(call, schemas)
    mended = [done for part in parts for done in _fitted(part, schemas)]
    return [replace(part, id="" if number else call.id) for number, part in enumerate(mended)]


def _unpacked(call: Call, schemas: Schemas) -> list[Call]:
    """A server may put the whole call in its name or in its arguments. It did see the call end."""
    markup = ""
    if call.name not in schemas and not call.arguments and call.unparsed is None:
        markup = call.name
    elif call.unparsed and call.unparsed.lstrip().startswith(("<parameter", "<arg_key")):
        markup = names.bare(call.name) + call.unparsed
    elif call.name not in schemas and names.fold(call.name) in _NO_NAMES:
        markup = call.unparsed or json.dumps(call.arguments)
    if markup:
        text = f"<tool_call>{markup.removesuffix('</tool_call>')}</tool_call>"
        run = dialects.read_run(text, 0, lambda name: parameters_of(name, schemas))
        if run.end == len(text) and run.calls and all(part.arguments for part in run.calls):
            return run.calls
    return [call] if call.unparsed is None else _parsed(call, call.unparsed, schemas)


def _parsed(call: Call, text: str, schemas: Schemas) -> list[Call]:
    reader = Reader(text)
    values: list[Any] = []
    try:
        while reader.match(_PACKAGING) and reader.at < len(text):
            value = reader.value()
            if isinstance(value, str) and value.lstrip().startswith("{"):  # encoded twice
                value = whole(value)
            values += value if isinstance(value, list) else [value]
            reader.match(_SURPLUS)
    except Cut:
        return [replace(call, cut=True)] if text.lstrip().startswith(("{", "[", '"')) else [call]
    except Unreadable:
        return [call]
    required = schemas.get(names.tool(call.name, schemas) or "", {}).get("required", ())
    if len(values) == len(required) == 1 and isinstance(values[0], str):
        values = [{required[0]: values[0]}]
    if not all(isinstance(value, dict | None) for value in values):
        return [call]
    distinct: dict[str, Json] = {json.dumps(value, sort_keys=True): value for value in values if value}
    return [Call(call.id, call.name, value) for value in distinct.values()] or [Call(call.id, call.name)]


def _fitted(call: Call, schemas: Schemas) -> list[Call]:
    name, arguments = names.tool(call.name, schemas), dict(call.arguments)
    if not name and names.fold(call.name) in _EDITORS:
        if name := names.tool(_EDITOR_COMMANDS.get(str(arguments.get("command")), ""), schemas):
            del arguments["command"]
    if not name:  # providers reject a history with an odd name in it
        return [replace(call, name=re.sub(r"[^A-Za-z0-9_-]", "_", names.bare(call.name))[:64] or "unknown")]
    if call.cut or call.unparsed is not None:
        return [replace(call, name=name)]
    properties = schemas[name].get("properties") or {}
    if not properties or schemas[name].get("additionalProperties"):
        return [replace(call, name=name)]
    arguments = _unwrapped(arguments, name, schemas)
    edits = _typed(arguments.get("edits"), {"type": "array"}) if name == "edit" else None
    parts = [arguments]
    if edits and isinstance(edits, list) and all(isinstance(edit, dict) for edit in edits):
        del arguments["edits"]
        parts = [arguments | edit for edit in edits]
    return [Call(call.id, name, _arguments(name, part, properties)) for part in parts]


def _unwrapped(arguments: Json, name: str, schemas: Schemas) -> Json:
    """Arguments that came inside one more object, as in {"name": "read", "arguments": {...}}."""
    if arguments.keys() & schemas[name]["properties"].keys():
        return arguments
    rest = {key: value for key, value in arguments.items() if key != "name" or names.tool(str(value), schemas) != name}
    if len(rest) == 1:
        [(key, inner)] = rest.items()
        if key in (*dialects.ARGUMENT_KEYS, "properties", "kwargs", name):
            inner = _typed(inner, {"type": "object"})
            return inner if isinstance(inner, dict) else arguments
    return arguments


def _arguments(tool: str, given: Json, properties: Json) -> Json:
    found: Json = {}
    for key, value in given.items():
        meant = names.argument(key, properties)
        if meant != key and any(other.get(meant) not in (None, value) for other in (given, found)):
            meant = key  # two names for one thing, and they disagree
        if meant in properties:
            value = _without_markup(value, meant in ("path", "command"))
            value = _argv(value) if (tool, meant) == ("bash", "command") else value
            typed = _typed(value, properties[meant])
            if typed is not None or found.get(meant) is None:
                found[meant] = typed
        elif tool == "more" or (names.fold(key) not in _REMARKS and value is not None):  # `more` passes keys on
            found[key] = value
    if tool in ("read", "write", "edit", "glob", "grep") and isinstance(path := found.get("path"), str):
        found["path"] = path.strip() if "\n" in path or path.startswith(" ") else path
    _translate(tool, found)
    return found


def _translate(tool: str, found: Json) -> None:
    """Arguments of other agents' tools that ours express in another way."""

    def take(keys: str, kind: str, shape: type | tuple[type, ...]) -> Any:
        for key in list(found):
            if key in keys.split() and isinstance(value := _typed(found[key], {"type": kind}), shape):
                del found[key]
                return value
        return None

    if tool == "bash" and isinstance(found.get("command"), str):
        if spelt := re.fullmatch(r"(\d{1,9}) ?(ms|s|secs?|seconds?|m|mins?|minutes?)", str(found.get("timeout"))):
            found["timeout"] = int(spelt[1]) * (0.001 if spelt[2] == "ms" else 60 if spelt[2][0] == "m" else 1)
        if milliseconds := take("timeout_ms timeoutMs", "number", (int, float)):
            found.setdefault("timeout", milliseconds / 1000)
        if (folder := take("cwd workdir working_directory working_dir directory", "string", str)) not in (
            None,
            "",
            ".",
        ):
            found["command"] = f"(cd {shlex.quote(folder)} || exit\n{found['command']}\n)"
    elif tool == "read":
        last = take("end_line line_end endLine to_line", "integer", int)
        if (span := take("view_range", "array", list)) and len(span) == 2:
            found["offset"], last = span
        if isinstance(last, int) and isinstance(first := found.get("offset") or 1, int) and last >= first:
            found["limit"] = last - first + 1
    elif tool == "write":
        if isinstance(found.get("content"), dict) and str(found.get("path")).endswith(".json"):
            found["content"] = json.dumps(found["content"], indent=2, ensure_ascii=False) + "\n"
        take("line_count", "integer", int)
    if tool in ("read", "write", "edit", "bash"):
        for key, usual in _AS_USUAL.items():
            if str(found.get(key)).lower() == str(usual).lower():
                del found[key]


def _without_markup(value: Any, holds_no_tags: bool) -> Any:
    """What a server's own parser left on a value."""
    if not isinstance(value, str):
        return value
    if (quoted := re.fullmatch(r'<\|"\|>(.*)<\|"\|>', value, re.DOTALL)) and '<|"|>' not in quoted[1]:
        return quoted[1]
    return re.sub(r"\n?</(?:arg_value|parameter)>\Z", "", value) if holds_no_tags and "<<" not in value else value


def _argv(value: Any) -> Any:
    """A command given as a list of words."""
    words = _typed(value, {"type": "array"}) if isinstance(value, str) and value.startswith('["') else value
    if not isinstance(words, list) or not words or not all(isinstance(word, str) for word in words):
        return value
    if len(words) == 1:
        return words[0]
    if len(words) == 3 and re.fullmatch(r"(\S*/)?(ba|z)?sh", words[0]) and re.fullmatch(r"-l?cl?", words[1]):
        return words[2]
    # A list of commands, or words that were meant for a shell to read, could be taken in two ways.
    unsure = " " in words[0] or any(_SHELL_SYNTAX.fullmatch(word) for word in words if " " not in word)
    return value if unsure else shlex.join(words)


def _typed(value: Any, schema: Any) -> Any:
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "string":
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
            return value[0]
        return str(value) if type(value) is int else value  # not a float: 1.10 has already become 1.1
    if kind not in ("integer", "number", "boolean", "array", "object"):
        return value
    if isinstance(value, str):
        word = value.strip().lower()
        if word in ("", "null", "none"):
            return None
        if kind == "boolean":
            return _BOOLEANS.get(word, value)
        with suppress(Unreadable):
            read = whole(value)
            if type(read) in {"array": (list,), "object": (dict,)}.get(kind, (int, float)):
                value = read
    if kind == "boolean" and type(value) is int and value in (0, 1):
        return bool(value)
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if kind == "array" and isinstance(value, list):
        return [_typed(item, schema.get("items")) for item in value]
    return value
