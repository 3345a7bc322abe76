import re

from msgspec.structs import replace

from pith import Call, CodingAgent, Json, Plugin, Reply
from pith.events import Notice

_CLEAN = re.compile(r'(?!\s|\["|<).*[^>\n]', re.DOTALL)

PLUGIN = Plugin(
    "arguments",
    "Fixes damaged JSON, other agents' names and wrong types in a call.",
    stage="model",
    after=["repair"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    @agent.on("after_reply")
    def fix_calls(reply: Reply) -> Reply:
        calls: list[Call] = []
        for call in reply.calls:
            calls += (fixed := _fix(agent, call))
            if fixed != [call] and not fixed[0].cut and fixed[0].name in agent.tools:
                agent.emit(Notice("arguments", f"Fixed a call to {fixed[0].name}."))
        return replace(reply, calls=tuple(calls))

    @agent.on("rewrite_call")
    def fix_unwrapped_call(call: Call) -> Call | None:
        if (tool := agent.tools.get(call.name)) and tool.listed is False:
            fixed = _fix(agent, call)
            return fixed[0] if len(fixed) == 1 else None
        return None


def schemas(agent: CodingAgent) -> dict[str, Json]:
    return {name: tool.spec.parameters for name, tool in agent.tools.items()}


def _fix(agent: CodingAgent, call: Call) -> list[Call]:
    if call.unparsed is None and (tool := agent.tools.get(call.name)) and _is_plain(call, tool.spec.parameters):
        return [call]
    from pith.plugins.call_repair.normalize import normalize  # its patterns take a while to compile

    return normalize(call, schemas(agent))


def _is_plain(call: Call, schema: Json) -> bool:
    """The usual case: known keys, each with a value of the right kind."""
    kinds = {str: ("string",), bool: ("boolean",), int: ("integer", "number"), float: ("number",)}
    properties = schema.get("properties") or {}
    for key, value in call.arguments.items():
        wanted = properties.get(key)
        if not isinstance(wanted, dict) or wanted.get("type") not in kinds.get(type(value), ()):
            return False
        if key in ("path", "command") and not _CLEAN.fullmatch(str(value)):
            return False
    return True
