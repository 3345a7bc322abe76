import re

from pith import Action, CodingAgent, Plugin, Refusal
from pith.events import Notice
from pith.plugins.edit_checks import overwrites

PLUGIN = Plugin(
    "elision_guard",
    'Refuses a change that replaces code with a comment such as "rest unchanged".',
    stage="assist",
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    @agent.on("before_tool")
    def guard(action: Action) -> Refusal | None:
        arguments, is_edit = action.call.arguments, action.call.name == "edit"
        old = str(arguments.get("old_string", "")) if is_edit else overwrites.old_text(action)
        new = str(arguments.get("new_string" if is_edit else "content", ""))
        if not (old and action.effects.writes):
            return None
        from pith.host.code.elisions import elisions  # its patterns take a while to compile

        if not (found := elisions(old, new, action.effects.writes[0])):
            return None
        advice = "Leave the lines that stay out of old_string, or write them out in new_string."
        if not is_edit:
            parts = re.split("|".join(rf"(?m:^{re.escape(line)}$)" for line in found), new)
            advice = overwrites.edit_instead(action, old, parts)
        agent.emit(Notice("elision_guard", f"Refused a change to {arguments['path']} that left code out."))
        return Refusal(f"Nothing was changed: the line `{found[0].strip()}` would replace real code. {advice}")
