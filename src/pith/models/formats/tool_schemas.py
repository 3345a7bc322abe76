"""Tools in a form that strict providers take, and their calls back under the real parameter names. No I/O."""

import json
import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from pith.core.messages import Json, Reply
from pith.core.model import ToolSpec

_PLAIN_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "$ref", "not", "enum", "const")
DEEPEST = 8  # ends a schema that refers to itself


def plain(tool: ToolSpec) -> tuple[ToolSpec, dict[str, str]]:
    """The tool with one object for a schema, and plain parameter names. Also the new names, by the real ones."""
    schema, description = tool.parameters, tool.description
    if schema.keys() & _NOT_AT_THE_TOP:
        rules = {key: value for key, value in schema.items() if key in _NOT_AT_THE_TOP}
        description += f"\nThe arguments must also match: {_compact(rules)}"
        properties, required = _merged(schema, schema, DEEPEST)
        schema = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
        schema |= {"type": "object", "properties": properties, "required": required}
    names: dict[str, str] = {}
    properties = _of_type(schema.get("properties"), dict)
    for real in properties:
        if not _PLAIN_NAME.fullmatch(real):
            name = stem = re.sub(r"[^a-zA-Z0-9_.-]+", "_", real).strip("_")[:60] or "argument"
            taken = {*properties, *names.values()}
            for number in range(2, len(taken) + 2):
                name = f"{stem}_{number}" if name in taken else name
            names[real] = name
    if names:
        schema = schema | {"properties": {names.get(key, key): value for key, value in properties.items()}}
        schema["required"] = [names.get(str(key), key) for key in _of_type(schema.get("required"), list)]
        description += "\nParameter names: " + ", ".join(f"{name} stands for {real}" for real, name in names.items())
    return ToolSpec(tool.name, description, schema), names


def in_words(tool: ToolSpec) -> ToolSpec:
    """The tool with its schema in its description, where no server checks it."""
    description = f"{tool.description}\nIts arguments, as JSON Schema: {_compact(tool.parameters)}"
    return ToolSpec(tool.name, description, {"type": "object", "properties": {}, "additionalProperties": True})


def renamed(reply: Reply, names: Mapping[str, Mapping[str, str]]) -> Reply:
    """The reply with other names for its calls' arguments. `names` has a table for each tool."""
    calls = []
    for call in reply.calls:
        table = names.get(call.name, {})
        calls.append(replace(call, arguments={table.get(key, key): value for key, value in call.arguments.items()}))
    return replace(reply, calls=tuple(calls))


def _merged(schema: Any, root: Json, depth: int) -> tuple[Json, list[str]]:
    """The properties of all of a schema's branches, and those that are required whichever branch is taken."""
    if not isinstance(schema, dict) or not depth:
        return {}, []
    properties, required = dict(_of_type(schema.get("properties"), dict)), _of_type(schema.get("required"), list)
    for keyword in ("$ref", "allOf", "anyOf", "oneOf"):
        parts = [_target(schema.get("$ref"), root)] if keyword == "$ref" else _of_type(schema.get(keyword), list)
        branches = [_merged(part, root, depth - 1) for part in parts]
        either = keyword in ("anyOf", "oneOf")
        for found, needed in branches:
            for key, value in found.items():
                if properties.setdefault(key, value) != value:
                    properties[key] = {"anyOf" if either else "allOf": [properties[key], value]}
            required = required + [key for key in needed if not either or all(key in b[1] for b in branches)]
    return properties, list(dict.fromkeys(map(str, required)))


def _target(reference: object, root: Json) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    found: Any = root
    for key in reference.split("/")[1:]:
        found = _of_type(found, dict).get(key)
    return found


def _of_type(value: Any, kind: type) -> Any:
    """A tool's schema comes from anywhere, and may be malformed."""
    return value if isinstance(value, kind) else kind()


def _compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
