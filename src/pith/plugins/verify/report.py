"""Says what a turn changed and checked, so that a small model's "fixed" never stands for what nobody saw."""

from msgspec.structs import replace

from pith import CodingAgent, Outcome, Plugin
from pith.events import Notice
from pith.host.model_sizes import is_known_small
from pith.plugins.verify import summary
from pith.plugins.verify.observed import Observed

PLUGIN = Plugin(
    "report", "Reports what a turn changed and which tests were run.", stage="assist", after=["quality"], tags=["fit"]
)


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    seen = agent.state(Observed, lambda: Observed(agent))
    agent.listen(seen.listen)
    agent.on("turn_start")(seen.begin_turn)
    agent.on("checkpoint")(seen.before_a_call)
    agent.on("after_tool")(seen.after_a_call)

    def applies() -> bool:
        return is_known_small(agent.model.info) and agent.settings.mode != "plan" and not seen.reported

    @agent.on("before_stop")
    async def judge(outcome: Outcome) -> None:
        if outcome.status == "done" and applies() and not agent.turn.denied:
            from pith.plugins.verify.verdict import why_not_done

            if reason := await why_not_done(seen, outcome):
                agent.stop("stopped", reason, final=False)

    @agent.on("turn_end")
    def report(outcome: Outcome) -> Outcome | None:
        if not applies() or not (outcome.changed or seen.last or outcome.status == "stopped"):
            return None
        unchecked = "Not checked: no tests ran afterwards." if outcome.changed else ""
        checked = seen.last.describe() if seen.last else unchecked
        text = " ".join(filter(None, (summary.changes(outcome.changed), checked, seen.remark)))
        agent.emit(Notice("report", text))
        if outcome.status == "done" or not outcome.answer:
            return None
        from pith.plugins.verify.intent import may_claim_success

        words = "" if may_claim_success(outcome.answer) else f"\n\nThe model said:\n{outcome.answer}"
        return replace(outcome, answer=text + words)
