"""A journal as a trajectory in Harbor's format, ATIF."""

from __future__ import annotations

from pathlib import Path

from pith import __version__
from pith.agent import sessions
from pith.core.context import Prefix
from pith.core.messages import Json, Reply, Result, Usage, UserMessage


def trajectory(journal: Path) -> Json:
    """All that happened, in order, abandoned attempts included."""
    steps: list[Json] = []
    step_of_call: dict[str, Json] = {}
    total = Usage(cost=0.0)
    for record in sessions.read(journal).records.values():
        match record.kind:
            case "prefix":
                steps.append({"source": "system", "message": record.read(Prefix).system})
            case "user" | "note":
                message = record.read(UserMessage)
                steps.append({"source": "user" if message.by_user else "system", "message": message.text})
            case "reply":
                steps.append(_agent_step(reply := record.read(Reply)))
                step_of_call |= {call.id: steps[-1] for call in reply.calls}
                total += reply.usage
            case "finished" if (result := record.read(Result)).call_id in step_of_call:
                observation = step_of_call[result.call_id].setdefault("observation", {"results": []})
                observation["results"].append({"source_call_id": result.call_id, "content": result.text})
            case "spent":
                total += record.read(Usage)
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": journal.stem,
        "agent": {"name": "pith", "version": __version__},
        "steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)],
        "final_metrics": {f"total_{key}": value for key, value in _metrics(total).items()}
        | {"total_steps": len(steps)},
    }


def _agent_step(reply: Reply) -> Json:
    calls = [{"tool_call_id": c.id, "function_name": c.name, "arguments": c.arguments} for c in reply.calls]
    optional = {"model_name": reply.model, "reasoning_content": reply.reasoning, "tool_calls": calls}
    step = {"source": "agent", "message": reply.text, "metrics": _metrics(reply.usage)}
    return step | {key: value for key, value in optional.items() if value}


def _metrics(usage: Usage) -> Json:
    counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output, "cached_tokens": usage.cached}
    return counts | ({} if usage.cost is None else {"cost_usd": usage.cost})
