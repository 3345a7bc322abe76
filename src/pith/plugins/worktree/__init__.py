import asyncio
import textwrap

from pith import CodingAgent, Outcome, Plugin, UserMessage
from pith.events import Notice
from pith.host import git, worktrees
from pith.host.worktrees import RECORD, WorktreeRecord, WorktreeWorkspace

PLUGIN = Plugin(
    "worktree",
    "With `worktree`, commits each turn's work on the branch `pith/NAME`.",
    stage="extensions",
    after=["subagents"],
)


def setup(agent: CodingAgent) -> None:
    if not isinstance(workspace := agent.workspace, WorktreeWorkspace):
        return
    tree, branch, task = workspace.tree, workspace.branch, ""
    agent.instructions.append(
        f"This folder is a git worktree. Stay on its branch, {branch}: pith commits your changes."
    )

    @agent.on("session_start")
    def announce() -> None:
        record = WorktreeRecord(workspace.name, str(workspace.root))
        if agent.records(RECORD, WorktreeRecord)[-1:] != [record]:
            agent.record(RECORD, record)
            if agent.context.prefix:
                agent.note(f"The workspace is now {workspace.root}, a git worktree on {branch}. Work only there.")
        text = f"Working in {workspace.root}, on the branch {branch}."
        if workspace.is_new and git.run(tree.checkout, "status", "--porcelain"):
            text += " Your uncommitted changes are not in it."
        agent.emit(Notice("worktree", text))

    @agent.on("turn_start")
    def remember_task(message: UserMessage) -> None:
        nonlocal task
        task = agent.filter(message.text)

    def commit(message: str) -> None:
        try:
            if made := worktrees.commit(tree, branch, message):
                agent.emit(Notice("worktree", f"Committed {made[:8]} on {branch}."))
        except git.GitError as error:
            agent.emit(Notice("worktree", f"Not committed: {error} The work is in {tree.path}.", "warning"))

    @agent.on("turn_end")
    def commit_the_turn(outcome: Outcome) -> None:
        if outcome.status != "interrupted":  # which should be quick; the next commit takes its changes
            commit(_message(task, outcome))

    @agent.on("session_end")
    async def clean_up() -> None:
        with workspace.lock:
            await asyncio.shield(workspace.shell.close())  # nothing may still be writing
            commit(f"Unfinished: {_subject(task, 60)}" if agent.turn.status == "interrupted" else "Further changes")
            try:
                removed = worktrees.remove_if_unchanged(tree, branch)
            except git.GitError:
                removed = False
        kept = f"The worktree is kept in {tree.path}. To take its work: git merge {branch}"
        agent.emit(Notice("worktree", "Nothing changed, so the worktree was removed." if removed else kept))


def _message(task: str, outcome: Outcome) -> str:
    if outcome.status == "done":
        return f"{_subject(task, 72)}\n\n{outcome.answer[:2000]}".strip()
    return f"Unfinished: {_subject(task, 60)}\n\n{outcome.reason}"


def _subject(task: str, width: int) -> str:
    line = task.strip().partition("\n")[0]
    return textwrap.shorten(line, width, placeholder="").strip() or line[:width] or "Changes by pith"
