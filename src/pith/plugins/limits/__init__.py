from pith import CodingAgent, Plugin, Reply, Request
from pith.events import Notice

PLUGIN = Plugin(
    "limits",
    "Stops a turn at `max_steps`, and warns of an answer that was cut short.",
    stage="start",
    enforces=["max_steps"],
)


def setup(agent: CodingAgent) -> None:
    @agent.on("before_request")
    def count_steps(request: Request) -> None:
        if (limit := agent.settings.max_steps) and agent.turn.steps >= limit:
            reason = f"Stopped at the limit of {limit} steps. Resume with --continue, or raise --max-steps."
            agent.stop("stopped", reason)

    @agent.on("after_reply")
    def warn_if_truncated(reply: Reply) -> None:
        if reply.stop == "refusal" and not reply.text.strip():
            agent.stop("error", "The provider refused to answer. Reword the request, or /rewind past it.")
        elif reply.stop in ("length", "refusal") and not reply.calls:
            why = "its token limit" if reply.stop == "length" else "the provider's content filter"
            agent.emit(Notice("limits", f"The reply was cut short by {why}.", "warning"))
