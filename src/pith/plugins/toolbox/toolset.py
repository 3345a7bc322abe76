"""The `tools` setting: the model has the tools that it names, and those that the program itself adds."""

from __future__ import annotations

from fnmatch import fnmatchcase

from msgspec.structs import replace

from pith import Action, CodingAgent, Plugin, Refusal, Tool
from pith.events import Notice

PLUGIN = Plugin("toolset", "Limits the model to the tools that `tools` names.", stage="final", enforces=["tools"])


def setup(agent: CodingAgent) -> None:
    limits = _limits(agent)
    if not limits:
        return
    assembled = set(agent.tools)

    def permitted(tool: Tool) -> bool:
        name = tool.spec.name
        if name == "more":  # it only leads to the others
            return True
        if name not in assembled and not getattr(tool.run, "__module__", "").startswith("pith."):
            return True
        return all(any(fnmatchcase(name, pattern) for pattern in patterns) for patterns in limits)

    def prune(*_: object) -> None:
        for name in [name for name, tool in agent.tools.items() if not permitted(tool)]:
            del agent.tools[name]

    for pattern in agent.settings.tools or ():
        if not (agent.parent or pattern.startswith("mcp") or any(fnmatchcase(name, pattern) for name in assembled)):
            text = f"`tools` names {pattern!r}, which is not here. The tools are: {', '.join(sorted(assembled))}."
            agent.emit(Notice("toolset", text, "warning"))
    prune()
    agent.on("before_request")(prune)

    @agent.on("session_start")
    def list_the_chosen() -> None:
        prune()
        for name, tool in agent.tools.items():
            if tool.listed is None and not name.startswith("mcp__"):
                agent.tools[name] = replace(tool, listed=True)

    @agent.on("before_tool")
    def refuse_a_latecomer(action: Action) -> Refusal | None:
        if permitted(action.tool):
            return None
        prune()
        return Refusal(f"Not run: {action.call.name} is not among your tools, which are: {', '.join(agent.tools)}.")


def _limits(agent: CodingAgent | None) -> list[list[str]]:
    """A sub-agent is bound by its own list, and by that of each agent above it."""
    if agent is None:
        return []
    own = [] if agent.settings.tools is None else [agent.settings.tools]
    return own + _limits(agent.parent)
