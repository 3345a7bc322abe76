"""Refuses a write that drops most of a sizeable file. Small models send only the part that they changed."""

from pith import Action, CodingAgent, Plugin, Refusal
from pith.events import Notice
from pith.plugins.edit_checks import overwrites

SIZEABLE = 25  # lines of code
LEAST_KEPT = 0.5

PLUGIN = Plugin(
    "shrink_guard",
    "Refuses a `write` that drops most of a file.",
    stage="assist",
    after=["elision_guard"],
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    @agent.on("before_tool")
    def guard(action: Action) -> Refusal | None:
        if not (old := overwrites.old_text(action)):
            return None
        from pith.host.code.elisions import code_lines  # its patterns take a while to compile

        path, new = action.effects.writes[0], action.call.arguments["content"]
        before, after = code_lines(old, path), code_lines(new, path)
        if len(before) < SIZEABLE or len("".join(after)) >= LEAST_KEPT * len("".join(before)):
            return None
        advice, name = overwrites.edit_instead(action, old, [new]), action.call.arguments["path"]
        agent.emit(Notice("shrink_guard", f"Refused a write that would drop most of {name}."))
        return Refusal(
            f"Not written: write replaces the whole file, so {name} would go from {len(old.splitlines())} lines to "
            f"{len(new.splitlines())}. If the rest really must go, delete the file first. Otherwise: {advice}"
        )
