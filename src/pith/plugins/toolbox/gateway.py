"""Chooses which tools the prompt lists. `more` names the others, describes one, or runs it."""

from __future__ import annotations

import json
from collections import Counter
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec.structs import replace

from pith import Call, CodingAgent, Plugin, Request, ToolError, ToolSpec
from pith.host import tokens

NAME = "more"
MOST_NAMED = 24
MCP = "mcp__"
MOST_MCP_TOKENS = 10_000
LONGEST_MCP_ROLL = 300  # characters


class LateTools:
    """A plug-in whose tools may arrive after the start says so here, so that `more` is listed."""

    expected = False


PLUGIN = Plugin(
    "gateway",
    "The `more` tool, through which tools that the prompt does not list are reached.",
    stage="final",
    after=["toolset"],
)


def setup(agent: CodingAgent) -> None:
    def extras() -> list[str]:
        return [name for name, tool in agent.tools.items() if tool.listed is False and name != NAME]

    @agent.tool(name=NAME, read_only=True, listed=True)
    async def more(tool: str = "", arguments: dict[str, Any] | None = None) -> str:
        if found := agent.tools.get(tool):
            schema = json.dumps(found.spec.parameters, ensure_ascii=False)
            return f'{found.spec.description}\nTo run it: more(tool="{tool}", arguments={{...}}), with:\n{schema}'
        if not (names := [name for name in extras() if tool.rstrip("*") in name]):
            raise ToolError(f"There is no tool {tool!r}. The extra tools are: {_roll(extras()) or 'none'}.")
        return "\n".join(f"{name}: {agent.tools[name].spec.description.split('. ')[0][:120]}" for name in names)

    @agent.on("session_start")
    def choose() -> None:
        prefix = agent.context.prefix
        wanted = [spec.name for spec in prefix.tools] if prefix else agent.settings.listed_tools
        too_dear = set() if prefix else _past_the_budget(agent, wanted)
        for name, tool in agent.tools.items():
            if prefix or tool.listed is None:
                agent.tools[name] = replace(tool, listed=_is_wanted(name, wanted) and name not in too_dear)
        if not prefix:
            gateway = agent.tools.pop(NAME)
            roll = _roll(extras()) or "none yet"
            about = f"Extra tools: {roll}. Give only a tool to learn its use; add arguments to run it."
            needed = bool(extras()) or agent.top.state(LateTools).expected
            agent.tools[NAME] = replace(gateway, spec=replace(gateway.spec, description=about), listed=needed)
            agent.record("gateway.named", list(agent.tools))
        named.update(*agent.records("gateway.named", list[str]))

    named: set[str] = set()

    @agent.on("before_compact")
    def remind() -> str | None:
        """Compaction drops the notes that told of late tools."""
        late = [name for batch in agent.records("gateway.named", list[str])[1:] for name in batch]
        present = [name for name in late if name in agent.tools]
        return f"Further tools, through `more`: {_roll(present)}." if present else None

    @agent.on("before_request")
    def announce(request: Request) -> None:
        """The tool list is fixed, so the model hears of a late tool in a note."""
        if late := [name for name in agent.tools if name not in named]:
            for name in late:
                agent.tools[name] = replace(agent.tools[name], listed=False)
            named.update(late)
            agent.record("gateway.named", late)
            if any(spec.name == NAME for spec in request.tools):
                agent.note(f"New tools, through `more`: {_roll(late)}.")
            else:
                agent.note(f"New tools: {_roll(late)}. Call more(tool) to learn one's use, then call it by its name.")

    @agent.on("unwrap_call")
    def unwrap(call: Call) -> Call | None:
        """From here on, every guard sees the real call."""
        name, arguments = call.arguments.get("tool"), call.arguments.get("arguments")
        if call.name != NAME or name == NAME or not isinstance(name, str) or name not in agent.tools:
            return None
        if arguments is None and (
            beside := {k: v for k, v in call.arguments.items() if k not in ("tool", "arguments")}
        ):
            arguments = beside
        if isinstance(arguments, str):
            try:
                arguments = json.loads(arguments)
            except ValueError:
                return replace(call, name=name, arguments={}, unparsed=arguments)
        asks_how = arguments == {} and agent.tools[name].spec.parameters.get("required")
        return replace(call, name=name, arguments=arguments) if isinstance(arguments, dict) and not asks_how else None


def _is_wanted(name: str, wanted: list[str] | None) -> bool:
    return wanted is None or any(fnmatchcase(name, pattern) for pattern in wanted)


def _past_the_budget(agent: CodingAgent, wanted: list[str] | None) -> set[str]:
    """MCP tools are listed a whole server at a time, the cheapest first, while they fit."""
    families: dict[str, list[ToolSpec]] = {}
    for name, tool in agent.tools.items():
        if name.startswith(MCP) and _is_wanted(name, wanted):
            families.setdefault(_family(name), []).append(tool.spec)
    sizes = {family: tokens.of_text(msgspec.json.encode(specs).decode()) for family, specs in families.items()}
    room = min(agent.model.info.window // 20, MOST_MCP_TOKENS)
    left_out: set[str] = set()
    for family in sorted(families, key=sizes.__getitem__):
        room -= sizes[family]
        if room < 0:
            left_out.update(spec.name for spec in families[family])
    return left_out


def _family(name: str) -> str:
    """`mcp__server`, for a tool of that server."""
    return "__".join(name.split("__")[:2]) if name.count("__") > 1 else ""


def _roll(names: list[str]) -> str:
    """Names. A large family is folded into `mcp__server__* (40)`, and many families into `mcp__* (100)`."""
    plain = [name for name in names if not name.startswith(MCP)]
    served = [name for name in names if name.startswith(MCP)]
    sizes = Counter(map(_family, served))
    folded = [f"{_family(name)}__* ({sizes[_family(name)]})" if sizes[_family(name)] > 3 else name for name in served]
    folded = list(dict.fromkeys(folded))
    if len(", ".join(folded)) > LONGEST_MCP_ROLL:
        folded = [f"{MCP}* ({len(served)})"]
    return ", ".join(plain[:MOST_NAMED] + folded) + (" and others" if len(plain) > MOST_NAMED else "")
