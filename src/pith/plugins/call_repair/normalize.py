"""Fixes one call's JSON, names and types. Anything ambiguous is left as it is, to be refused."""

import json
import re
import shlex
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pith import Call, Json
from pith.plugins.call_repair import aliases, dialects
from pith.plugins.call_repair.aliases import Schemas, parameters_of
from pith.plugins.call_repair.loose_json import ParseError, Reader, Truncated, parse

_NO_NAMES = {"", "tool", "toolcall", "tooluse", "function", "functioncall", "multitooluseparallel"}
_EDITOR_COMMANDS = {"view": "read", "create": "write", "str_replace": "edit"}
# Remarks that other agents ask for. They change nothing, unlike an unknown key such as `append`.
_REMARKS = {"description", "explanation", "reason", "reasoning", "justification", "thought", "instruction"}
_REMARKS |= {"instructions", "purpose", "summary", "comment", "securityrisk", "requiresapproval", "taskprogress"}
_REMARKS |= {"safetoautorun", "yieldtimems", "maxoutputtokens"}
# Options of other agents' tools, at the value that ours have anyway.
_FOREIGN_DEFAULTS = {"encoding": "utf-8", "mode": "w", "overwrite": True, "append": False, "create_dirs": True}
_FOREIGN_DEFAULTS |= {"expected_replacements": 1, "shell": "bash", "restart": False, "is_input": False}
_SURROUNDING_MARKUP = re.compile(rf"(?:\s|\\n|[,;]|```\w*|{dialects.OPENER}|{dialects.CLOSER}|\[ARGS\]|<\|\w+\|>)*+")
_EXTRA_BRACKETS = re.compile(r"(?:\s*+[}\]])*+(?:\"\s*+\}?\s*+\Z)?")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SHELL_SYNTAX = re.compile(r"\d?[<>|&;]+\d?|.*[*?$~].*")


def normalize(call: Call, schemas: Schemas) -> list[Call]:
    """One call, or several if it held several. The first keeps its id."""
    parts = [call] if call.cut else _unpacked(call, schemas)
    fixed = [done for part in parts for done in _match_schema(part, schemas)]
    return [replace(part, id="" if number else call.id) for number, part in enumerate(fixed)]


def _unpacked(call: Call, schemas: Schemas) -> list[Call]:
    """A server may put the whole call in its name or in its arguments. It did see the call end."""
    markup = ""
    if call.name not in schemas and not call.arguments and call.unparsed is None:
        markup = call.name
    elif call.unparsed and call.unparsed.lstrip().startswith(("<parameter", "<arg_key")):
        markup = aliases.bare(call.name) + call.unparsed
    elif call.name not in schemas and aliases.fold(call.name) in _NO_NAMES:
        markup = call.unparsed or json.dumps(call.arguments)
    if markup:
        text = f"<tool_call>{markup.removesuffix('</tool_call>')}</tool_call>"
        run = dialects.RunReader(text, 0, lambda name: parameters_of(name, schemas)).read()
        if run.end == len(text) and run.calls and all(part.arguments for part in run.calls):
            return run.calls
    return [call] if call.unparsed is None else _parsed(call, call.unparsed, schemas)


def _parsed(call: Call, text: str, schemas: Schemas) -> list[Call]:
    reader = Reader(text)
    values: list[Any] = []
    try:
        while reader.match(_SURROUNDING_MARKUP) and reader.at < len(text):
            value = reader.value()
            if isinstance(value, str) and value.lstrip().startswith("{"):  # encoded twice
                value = parse(value)
            values += value if isinstance(value, list) else [value]
            reader.match(_EXTRA_BRACKETS)
    except Truncated:
        return [replace(call, cut=True)] if text.lstrip().startswith(("{", "[", '"')) else [call]
    except ParseError:
        return [call]
    required = schemas.get(aliases.tool(call.name, schemas) or "", {}).get("required", ())
    if len(values) == len(required) == 1 and isinstance(values[0], str):
        values = [{required[0]: values[0]}]
    if not all(isinstance(value, dict | None) for value in values):
        return [call]
    distinct: dict[str, Json] = {json.dumps(value, sort_keys=True): value for value in values if value}
    return [Call(call.id, call.name, value) for value in distinct.values()] or [Call(call.id, call.name)]


def _match_schema(call: Call, schemas: Schemas) -> list[Call]:
    name, arguments = aliases.tool(call.name, schemas), dict(call.arguments)
    if not name and aliases.fold(call.name) in aliases.EDITORS:
        if name := aliases.tool(_EDITOR_COMMANDS.get(str(arguments.get("command")), ""), schemas):
            del arguments["command"]
    if not name:  # providers reject a history with an odd name in it
        return [replace(call, name=re.sub(r"[^A-Za-z0-9_-]", "_", aliases.bare(call.name))[:64] or "unknown")]
    properties = schemas[name].get("properties") or {}
    if call.cut or call.unparsed is not None or not properties or schemas[name].get("additionalProperties"):
        return [replace(call, name=name)]
    arguments = _unwrapped(arguments, name, schemas)
    edits = _coerce(arguments.get("edits"), {"type": "array"}) if name == "edit" else None
    parts = [arguments]
    if edits and isinstance(edits, list) and all(isinstance(edit, dict) for edit in edits):
        del arguments["edits"]
        parts = [arguments | edit for edit in edits]
    return [Call(call.id, name, _arguments(name, part, properties)) for part in parts]


def _unwrapped(arguments: Json, name: str, schemas: Schemas) -> Json:
    """Arguments that came inside one more object, as in {"name": "read", "arguments": {...}}."""
    if arguments.keys() & schemas[name]["properties"].keys():
        return arguments
    rest = {
        key: value for key, value in arguments.items() if key != "name" or aliases.tool(str(value), schemas) != name
    }
    if len(rest) == 1:
        [(key, inner)] = rest.items()
        if key in (*dialects.ARGUMENT_KEYS, "properties", "kwargs", name):
            inner = _coerce(inner, {"type": "object"})
            return inner if isinstance(inner, dict) else arguments
    return arguments


def _arguments(tool: str, given: Json, properties: Json) -> Json:
    found: Json = {}
    for key, value in given.items():
        meant = aliases.argument(key, properties)
        if meant != key and any(other.get(meant) not in (None, value) for other in (given, found)):
            meant = key  # two names for one thing, and they disagree
        if meant in properties:
            value = _without_markup(value, meant in ("path", "command"))
            value = _argv(value) if (tool, meant) == ("bash", "command") else value
            typed = _coerce(value, properties[meant])
            if typed is not None or found.get(meant) is None:
                found[meant] = typed
        elif tool == "more" or (aliases.fold(key) not in _REMARKS and value is not None):  # `more` passes keys on
            found[key] = value
    if tool in ("read", "write", "edit", "glob", "grep") and isinstance(path := found.get("path"), str):
        found["path"] = path.strip() if "\n" in path or path.startswith(" ") else path
    _translate(tool, found)
    return found


def _translate(tool: str, found: Json) -> None:
    """Arguments of other agents' tools that ours express in another way."""

    def take(keys: str, kind: str, shape: type | tuple[type, ...]) -> Any:
        for key in list(found):
            if key in keys.split() and isinstance(value := _coerce(found[key], {"type": kind}), shape):
                del found[key]
                return value
        return None

    if tool == "bash" and isinstance(found.get("command"), str):
        if with_unit := re.fullmatch(r"(\d{1,9}) ?(ms|s|secs?|seconds?|m|mins?|minutes?)", str(found.get("timeout"))):
            found["timeout"] = int(with_unit[1]) * (
                0.001 if with_unit[2] == "ms" else 60 if with_unit[2][0] == "m" else 1
            )
        if milliseconds := take("timeout_ms timeoutMs", "number", (int, float)):
            found.setdefault("timeout", milliseconds / 1000)
        folder = take("cwd workdir working_directory working_dir directory", "string", str)
        if folder and folder != ".":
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
        for key, usual in _FOREIGN_DEFAULTS.items():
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
    words = _coerce(value, {"type": "array"}) if isinstance(value, str) and value.startswith('["') else value
    if not isinstance(words, list) or not words or not all(isinstance(word, str) for word in words):
        return value
    if len(words) == 1:
        return words[0]
    if len(words) == 3 and re.fullmatch(r"(\S*/)?(ba|z)?sh", words[0]) and re.fullmatch(r"-l?cl?", words[1]):
        return words[2]
    # A list of commands, or words that were meant for a shell to read, could be taken in two ways.
    ambiguous = " " in words[0] or any(_SHELL_SYNTAX.fullmatch(word) for word in words if " " not in word)
    return value if ambiguous else shlex.join(words)


def _coerce(value: Any, schema: Any) -> Any:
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
        with suppress(ParseError):
            read = parse(value)
            if type(read) in {"array": (list,), "object": (dict,)}.get(kind, (int, float)):
                value = read
    if kind == "boolean" and type(value) is int and value in (0, 1):
        return bool(value)
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if kind == "array" and isinstance(value, list):
        return [_coerce(item, schema.get("items")) for item in value]
    return value
