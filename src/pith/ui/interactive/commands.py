"""The slash commands that belong to the interactive front ends. Features register the rest."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pith.agent import sessions
from pith.agent.coding_agent import CodingAgent, CommandError
from pith.core.events import Question
from pith.core.journal import JournalError
from pith.host.files import atomic
from pith.ui import story
from pith.ui.answers import Pick
from pith.ui.cli.sessions import describe
from pith.ui.interactive import tree

if TYPE_CHECKING:
    from pith.ui.interactive.conversation import Conversation


def register(conversation: Conversation, agent: CodingAgent) -> None:
    @agent.command("/help")
    def list_commands(_: str) -> str:
        """List the commands and keys."""
        width = min(max(map(len, agent.commands)), 16)
        rows = [f"{name:<{width}}  {command.help}" for name, command in sorted(agent.commands.items())]
        return "\n".join([*rows, "", conversation.front.keys])

    @agent.command("/quit")
    def leave(_: str) -> None:
        """Leave, as Ctrl-D does."""
        conversation.over = True

    @agent.command("/new")
    async def begin_again(_: str) -> str:
        """Start a new session."""
        await conversation.switch(None)
        return "This is a new session. /resume goes back to an earlier one."

    @agent.command("/resume")
    async def resume(wanted: str) -> None:
        """Go on with another session: /resume [ID]"""
        path = await _other_session(agent, wanted)
        try:
            with sessions.held(path):  # before this one is closed for it
                pass
        except JournalError as error:
            raise CommandError(str(error)) from None
        await conversation.switch(path.stem)

    @agent.command("/fork")
    async def fork(_: str) -> str:
        """Go on in a copy of this session."""
        _need_a_past(agent, "fork")
        await conversation.switch(sessions.copy(_journal_path(agent)).stem)
        return f"This is a copy. The original stays as it was: /resume {agent.journal.id}"

    @agent.command("/tree")
    async def move(wanted: str) -> str:
        """Move to another branch of this session: /tree [N]"""
        _need_a_past(agent, "branch")
        if (tip := await tree.choose(agent, wanted)) is None:
            return "You are on that branch already."
        agent.branch(tip)
        conversation.recap()
        return "Moved to this branch. Your files are as they were."

    # People often have commands of their own by these two names.
    if "/export" not in agent.commands:
        agent.command("/export", "Write this session as Markdown: /export [FILE]")(lambda name: _export(agent, name))
    if "/commit" not in agent.commands:

        @agent.command("/commit")
        async def commit(message: str) -> str | None:
            """Commit this session's changes: /commit [MESSAGE]"""
            from pith.ui.interactive.commit import commit

            return await commit(agent, message)


async def _other_session(agent: CodingAgent, wanted: str) -> Path:
    own = _journal_path(agent)
    if not (paths := [path for path in sessions.within(own.parent) if path != own]):
        raise CommandError("There is no other session in this folder.")
    if wanted:
        try:
            return sessions.choose(paths, wanted)
        except JournalError as error:
            raise CommandError("You are in that session." if wanted in own.stem else str(error)) from None
    listed = {agent.filter(describe(sessions.summary(path), short=True)): path for path in paths}
    answer = await agent.ask(Pick("Which session?", tuple(listed)))
    if not answer or answer.option not in listed:
        raise CommandError("No session was chosen.")
    return listed[answer.option]


async def _export(agent: CodingAgent, name: str) -> str:
    _need_a_past(agent, "export")
    path = agent.workspace.resolve(name.strip("\"'") or ".")
    if path.is_dir():
        path /= f"pith-{agent.journal.id}.md"
    shown = agent.workspace.show(path)
    if path.exists():
        answer = await agent.ask(Question(f"{shown} exists. Replace it?", ("no", "yes")))
        if not answer or answer.option != "yes":
            return "Nothing was written."
    atomic.write(path, story.as_markdown(agent.journal.id, agent.journal.branch()).encode())
    return f"Wrote {shown}."


def _need_a_past(agent: CodingAgent, verb: str) -> None:
    if not any(record.kind == "user" for record in agent.journal.records.values()):
        raise CommandError(f"There is nothing to {verb} yet.")


def _journal_path(agent: CodingAgent) -> Path:
    assert agent.journal.path, "an interactive session is always on disk"
    return agent.journal.path
