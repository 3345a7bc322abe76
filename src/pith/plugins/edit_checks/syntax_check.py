"""After each change, tells the model of the syntax errors that it introduced. Older ones are left alone."""

from msgspec.structs import replace

from pith import Call, CodingAgent, Plugin, Result
from pith.events import Notice
from pith.plugins.edit_checks.change_tracker import ChangeTracker

PLUGIN = Plugin(
    "syntax_check",
    "Tells the model of syntax errors that its change introduced.",
    stage="assist",
    after=["overwrite_guard"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    tracker = ChangeTracker(agent)

    @agent.on("after_tool")
    def check(result: Result, call: Call) -> Result:
        for path, old, new in tracker.changed_by(call):
            from pith.host.code import syntax  # its patterns take a while to compile

            # A command may also have moved a link there, so what it changed is never quoted.
            if found := syntax.new_errors(path, old, new, quote="command" not in call.arguments):
                name = agent.workspace.relative(path)
                agent.emit(Notice("syntax_check", f"The change left a syntax error in {name}."))
                report = "\n".join([f"The change was made, but left a syntax error in {name}. Fix it next.", *found])
                result = replace(result, text=f"{result.text}\n\n{report}")
        return result
