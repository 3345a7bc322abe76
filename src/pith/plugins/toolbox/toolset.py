from fnmatch import fnmatchcase

from msgspec.structs import replace

from pith import Action, CodingAgent, Plugin, Refusal, Tool
from pith.events import Notice

PLUGIN = Plugin("toolset", "Limits the model to the tools that `tools` names.", stage="final", enforces=["tools"])


def setup(agent: CodingAgent) -> None:
    if not (limits := _limits(agent)):
        return

    def permitted(tool: Tool) -> bool:
        named = all(any(fnmatchcase(tool.spec.name, pattern) for pattern in patterns) for patterns in limits)
        return named or tool.owner in ("", "gateway")  # `more` only leads to the others

    for pattern in () if agent.parent else limits[0]:
        # An MCP server's tools may not be known yet.
        if not (pattern.startswith("mcp") or any(fnmatchcase(name, pattern) for name in agent.tools)):
            text = f"`tools` names {pattern!r}, which is not here. The tools are: {', '.join(sorted(agent.tools))}."
            agent.emit(Notice("toolset", text, "warning"))

    @agent.on("before_request")
    def prune(*_: object) -> None:
        for name in [name for name, tool in agent.tools.items() if not permitted(tool)]:
            del agent.tools[name]

    prune()

    @agent.on("session_start")
    def list_permitted_tools() -> None:
        prune()
        for name, tool in agent.tools.items():
            if tool.listed is None and tool.owner != "mcp":  # the gateway lists those within a budget
                agent.tools[name] = replace(tool, listed=True)

    @agent.on("before_tool")
    def refuse_late_tool(action: Action) -> Refusal | None:
        if permitted(action.tool):
            return None
        prune()
        return Refusal(f"Not run: {action.call.name} is not among your tools, which are: {', '.join(agent.tools)}.")


def _limits(agent: CodingAgent) -> list[list[str]]:
    """A sub-agent is bound by its own list, and by that of each agent above it."""
    own = [] if agent.settings.tools is None else [agent.settings.tools]
    return own + (_limits(agent.parent) if agent.parent else [])
