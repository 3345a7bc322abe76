"""Mends damaged JSON, foreign names and wrong types in a reply's calls, before history keeps them."""

from __future__ import annotations

import re
from contextlib import aclosing

from msgspec.structs import replace

from pith import Call, CodingAgent, Json, Model, Plugin, Reply, Request, Stream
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
    agent.wrap_model(lambda model: Mending(model, agent))

    @agent.on("rewrite_call")
    def mend_what_the_gateway_unwrapped(call: Call) -> Call | None:
        if (tool := agent.tools.get(call.name)) and tool.listed is False:
            mended = _mend(agent, call)
            return mended[0] if len(mended) == 1 else None
        return None


def schemas(agent: CodingAgent) -> dict[str, Json]:
    return {name: tool.spec.parameters for name, tool in agent.tools.items()}


class Mending:
    def __init__(self, inner: Model, agent: CodingAgent) -> None:
        self.inner, self.info, self.agent = inner, inner.info, agent

    async def stream(self, request: Request) -> Stream:
        async with aclosing(self.inner.stream(request)) as items:
            async for item in items:
                if isinstance(item, Reply) and item.calls:
                    calls: list[Call] = []
                    for call in item.calls:
                        calls += (mended := _mend(self.agent, call))
                        if mended != [call] and not mended[0].cut and mended[0].name in self.agent.tools:
                            yield Notice("arguments", f"Mended a call to {mended[0].name}.")
                    item = replace(item, calls=tuple(calls))
                yield item


def _mend(agent: CodingAgent, call: Call) -> list[Call]:
    if call.unparsed is None and (tool := agent.tools.get(call.name)) and _is_plain(call, tool.spec.parameters):
        return [call]
    from pith.plugins.call_repair.calls.mending import mend  # its patterns take a while to compile

    return mend(call, schemas(agent))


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
