from contextlib import suppress

from pith import Action, CodingAgent, Plugin, Refusal, Section, ToolError
from pith.events import Notice
from pith.plugins.edit_checks import overwrites


class OverwriteSettings(Section):
    strict_write: bool = False
    """Refuse every `write` to a file that has content, so that such files change only by `edit`."""


PLUGIN = Plugin(
    "overwrite_guard",
    "With `strict_write`, refuses a `write` to a file that has content.",
    stage="assist",
    after=["shrink_guard"],
    settings=OverwriteSettings,
    enforces=["strict_write"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    @agent.on("before_tool")
    def guard(action: Action) -> Refusal | None:
        if not agent.settings_of(OverwriteSettings).strict_write or action.call.name != "write":
            return None
        if not any(path.is_file() and path.stat().st_size for path in action.effects.writes):
            return None
        name, advice = action.call.arguments["path"], "Read it, then use edit for each part that changes."
        with suppress(ToolError):
            advice = overwrites.edit_instead(action, overwrites.old_text(action), [action.call.arguments["content"]])
        agent.emit(Notice("overwrite_guard", f"Refused to overwrite {name}, as strict_write is set."))
        return Refusal(f"Not written: {name} exists, and here write only creates new files. {advice}")
