import shlex

from msgspec.structs import replace

from pith import Call, CodingAgent, Plugin, Result, Section
from pith.events import Notice
from pith.host import checks
from pith.host.files.patterns import glob_matcher
from pith.plugins.edit_checks.change_tracker import ChangeTracker

SECONDS = 60
NOT_RUNNABLE = (126, 127)


class LintSettings(Section):
    lint: str | dict[str, str] | None = None
    """A linter to run on each changed file, such as `ruff check {file}`; or a table of them, by glob."""


PLUGIN = Plugin(
    "lint",
    "Runs the `lint` command on each changed file.",
    stage="assist",
    after=["syntax_check"],
    settings=LintSettings,
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    if not (setting := agent.settings_of(LintSettings).lint):
        return
    linters = {"*": setting} if isinstance(setting, str) else dict(setting)
    tracker = ChangeTracker(agent)

    @agent.on("after_tool")
    async def lint(result: Result, call: Call) -> Result:
        root = agent.workspace.root
        names = [agent.workspace.relative(path) for path, _, _ in tracker.changed_by(call) if path.is_relative_to(root)]
        commands = {
            # With ./ in front, a file's name cannot pass for an option.
            linter.replace("{file}", shlex.quote(f"./{name}" if name.startswith("-") else name)): pattern
            for pattern, linter in linters.items()
            for name in filter(glob_matcher(pattern), names)
        }
        for command, pattern in commands.items():
            checked = await checks.run(agent.workspace, agent.filter, command, SECONDS)
            if checked.code is None or checked.code in NOT_RUNNABLE:  # the model cannot fix this
                linters.pop(pattern, None)
                text = f"Cannot lint with `{command}`: {checked.headline}. It is left out from now on."
                agent.emit(Notice("lint", text, "warning"))
            elif checked.code:
                agent.emit(Notice("lint", f"`{command}` found problems."))
                output = checks.failure_excerpt(checked.output, min(2000, agent.output_limit // 2))
                result = replace(result, text=f"{result.text}\n\nThe linter, `{command}`, reports:\n{output}")
        return result
