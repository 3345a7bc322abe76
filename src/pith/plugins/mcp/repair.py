"""The SDK refuses a whole message for one flaw. These repair the flaws that real servers have."""

import json
from typing import Any

import mcp_types as types

from pith import Json

_parse = types.jsonrpc_message_adapter.validate_json


def accept_broken_text() -> None:
    """A server that cuts a string inside an emoji sends half a surrogate pair, which the SDK's parser refuses.

    Every transport parses with this one object, and none has a hook for it. Only what failed before is affected.
    """
    types.jsonrpc_message_adapter.validate_json = _parse_leniently  # type: ignore[method-assign, assignment]


def _parse_leniently(data: str | bytes, **options: Any) -> Any:
    try:
        return _parse(data, **options)
    except ValueError as error:
        try:
            value = json.loads(data if isinstance(data, str) else data.decode(errors="replace"))
            text = json.dumps(value, ensure_ascii=False)
        except (ValueError, RecursionError):
            raise error from None
        return _parse(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), **options)


async def tool_lists(message: Any, call_next: Any) -> Json:
    """Middleware that keeps of each tool only what pith uses, in a shape that the SDK takes."""
    result: Json = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    named = (tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str))
    return result | {"tools": [_tool(tool) for tool in named]}


def _tool(tool: Json) -> Json:
    schema = {key: value for key, value in _table(tool.get("inputSchema")).items() if key != "$schema"}
    schema["type"] = "object"
    schema["properties"] = {name: _table(value) for name, value in _table(schema.get("properties")).items()}
    if isinstance(required := schema.pop("required", None), list):
        schema["required"] = [name for name in required if isinstance(name, str)]
    description = str(tool.get("description") or tool.get("title") or "").strip()[:2000]
    return {"name": tool["name"], "description": description, "inputSchema": schema}


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}
