"""`/review`. The work is in `reviewer`, which `pith review` uses too and which is imported on first use."""

from pith import CodingAgent, CommandError, Plugin
from pith.host import git

PLUGIN = Plugin(
    "review_command",
    "`/review` has a read-only sub-agent review a change.",
    stage="extensions",
    uses=["subagents"],
    after=["commands"],
)


def setup(agent: CodingAgent) -> None:
    @agent.command("/review", fallback=True)
    async def command(words: str) -> str:
        """Review the uncommitted change, or this branch against another: /review [BASE] [what to look at]"""
        from pith.host.changes import commit_named
        from pith.plugins.review.reviewer import review

        base, _, focus = words.partition(" ")
        if focus and not commit_named(agent.workspace.root, base):  # one word alone may be a mistyped branch
            base, focus = "", words
        try:
            done = await review(agent, base or None, focus.strip())
        except git.GitError as error:
            raise CommandError(str(error)) from None
        if done.findings:  # so that "fix the second" means something
            agent.note(f"The user ran /review. Act on it only if they ask.\n{done.as_text()}")
        if done.status != "done":
            raise CommandError(done.as_text())
        return done.as_text()
