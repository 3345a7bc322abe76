import json
from collections import Counter
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec.structs import replace

from pith import Call, CodingAgent, Plugin, Request, ToolError, ToolSpec
from pith.host import tokens

PLUGIN = Plugin(
    "gateway",
    "The `more` tool, through which tools that the prompt does not list are reached.",
    stage="final",
    after=["toolset"],
)
NAME = "more"
MAX_NAMED = 24
MCP = "mcp__"
MAX_MCP_TOKENS = 10_000
MAX_MCP_NAME_LIST = 300  # characters


class LateTools:
    """A plug-in whose tools may arrive after the start says so here, so that `more` is listed."""

    expected = False


def setup(agent: CodingAgent) -> None:
    named: set[str] = set()  # the tools that the model has been told of

    def unlisted() -> list[str]:
        return [name for name, tool in agent.tools.items() if tool.listed is False and name != NAME]

    @agent.tool(name=NAME, read_only=True, listed=True)
    async def more(tool: str = "", arguments: dict[str, Any] | None = None) -> str:
        if found := agent.tools.get(tool):
            schema = json.dumps(found.spec.parameters, ensure_ascii=False)
            return f'{found.spec.description}\nTo run it: more(tool="{tool}", arguments={{...}}), with:\n{schema}'
        if not (names := [name for name in unlisted() if tool.rstrip("*") in name]):
            raise ToolError(f"There is no tool {tool!r}. The extra tools are: {_name_list(unlisted()) or 'none'}.")
        return "\n".join(f"{name}: {agent.tools[name].spec.description.split('. ')[0][:120]}" for name in names)

    @agent.on("session_start")
    def choose() -> None:
        prefix = agent.context.prefix
        wanted = {spec.name for spec in prefix.tools} if prefix else _tools_to_list(agent)
        for name, tool in agent.tools.items():
            if prefix or tool.listed is None:
                agent.tools[name] = replace(tool, listed=name in wanted)
        if not prefix:
            gateway = agent.tools.pop(NAME)
            names = _name_list(unlisted()) or "none yet"
            about = f"Extra tools: {names}. Give only a tool to learn its use; add arguments to run it."
            needed = bool(unlisted()) or agent.top.state(LateTools).expected
            agent.tools[NAME] = replace(gateway, spec=replace(gateway.spec, description=about), listed=needed)
            agent.record("gateway.named", list(agent.tools))
        named.update(*agent.records("gateway.named", list[str]))

    @agent.on("before_compact")
    def remind() -> str | None:
        """Compaction drops the notes that announced late tools."""
        late = [name for batch in agent.records("gateway.named", list[str])[1:] for name in batch]
        present = [name for name in late if name in agent.tools]
        return f"Further tools, through `more`: {_name_list(present)}." if present else None

    @agent.on("before_request")
    def announce(request: Request) -> None:
        """The tool list is fixed, so the model hears of a late tool in a note."""
        if late := [name for name in agent.tools if name not in named]:
            for name in late:
                agent.tools[name] = replace(agent.tools[name], listed=False)
            named.update(late)
            agent.record("gateway.named", late)
            names = _name_list(late)
            if any(spec.name == NAME for spec in request.tools):
                agent.note(f"New tools, through `more`: {names}.")
            else:
                agent.note(f"New tools: {names}. Call more(tool) to learn one's use, then call it by its name.")

    @agent.on("unwrap_call")
    def unwrap(call: Call) -> Call | None:
        """From here on, every guard sees the real call."""
        name, arguments = call.arguments.get("tool"), call.arguments.get("arguments")
        if call.name != NAME or name == NAME or not isinstance(name, str) or name not in agent.tools:
            return None
        if arguments is None:  # small models put them beside `tool`
            arguments = {k: v for k, v in call.arguments.items() if k not in ("tool", "arguments")} or None
        if isinstance(arguments, str):
            try:
                arguments = json.loads(arguments)
            except ValueError:
                return replace(call, name=name, arguments={}, unparsed=arguments)
        asks_how = arguments == {} and agent.tools[name].spec.parameters.get("required")
        return replace(call, name=name, arguments=arguments) if isinstance(arguments, dict) and not asks_how else None


def _tools_to_list(agent: CodingAgent) -> set[str]:
    """Those in `listed_tools`. MCP tools go in a whole server at a time, the cheapest first, while they fit."""
    patterns = ["*"] if agent.settings.listed_tools is None else agent.settings.listed_tools
    wanted = {name for name in agent.tools if any(fnmatchcase(name, pattern) for pattern in patterns)}
    servers: dict[str, list[ToolSpec]] = {}
    for name, tool in agent.tools.items():
        if tool.owner == "mcp" and name in wanted:
            servers.setdefault(_server_prefix(name), []).append(tool.spec)
    sizes = {server: tokens.of_text(msgspec.json.encode(specs).decode()) for server, specs in servers.items()}
    room = min(agent.model.info.window // 20, MAX_MCP_TOKENS)
    for server in sorted(servers, key=sizes.__getitem__):
        room -= sizes[server]
        if room < 0:
            wanted -= {spec.name for spec in servers[server]}
    return wanted


def _server_prefix(name: str) -> str:
    """`mcp__server`, for a tool of that server."""
    return "__".join(name.split("__")[:2]) if name.count("__") > 1 else ""


def _name_list(names: list[str]) -> str:
    """Names. A large server is folded into `mcp__server__* (40)`, and many servers into `mcp__* (100)`."""
    plain = [name for name in names if not name.startswith(MCP)]
    served = {name: _server_prefix(name) for name in names if name.startswith(MCP)}
    sizes = Counter(served.values())
    folded = list(dict.fromkeys(f"{key}__* ({sizes[key]})" if sizes[key] > 3 else name for name, key in served.items()))
    if len(", ".join(folded)) > MAX_MCP_NAME_LIST:
        folded = [f"{MCP}* ({len(served)})"]
    return ", ".join(plain[:MAX_NAMED] + folded) + (" and others" if len(plain) > MAX_NAMED else "")
