"""A plug-in that keeps CHANGELOG.md up to date: a tool, a hook and a command.

Copy it to ~/.config/pith/plugins/, or to a trusted project's .pith/plugins/.
"""

import time

import pith

FILE = "CHANGELOG.md"


def setup(agent: pith.CodingAgent) -> None:
    changelog = agent.workspace.resolve(FILE)
    reminded = False

    # Since the tool declares what it writes, approval, plan mode and undo all cover it.
    @agent.tool(effects=lambda line: pith.Effects(writes=(changelog,)), listed=True)
    def log_change(line: str) -> str:
        """Add one line to the changelog.

        Args:
            line: what changed, as a user would see it
        """
        with changelog.open("a") as file:
            file.write(f"- {time.strftime('%Y-%m-%d')}: {line}\n")
        return "Logged."

    @agent.on("turn_start")
    def begin(task: pith.UserMessage) -> None:
        nonlocal reminded
        reminded = False

    @agent.on("before_stop")
    def remind(outcome: pith.Outcome) -> str | None:
        nonlocal reminded
        if agent.parent or reminded or not outcome.changed or FILE in outcome.changed:
            return None
        reminded = True
        return "You changed files. Call log_change, and then give your answer again."

    @agent.command("/changelog")
    def show(words: str) -> str:
        """Show the newest lines of the changelog."""
        return "\n".join(changelog.read_text().splitlines()[-10:]) if changelog.exists() else "Nothing is logged yet."
