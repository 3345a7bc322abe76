"""The slash commands that belong to the interactive front ends. Features register the rest."""

import shlex
from functools import partial
from pathlib import Path
from typing import TypeVar

from pith import CodingAgent, CommandError, JournalError, Question, UserMessage
from pith.agent import sessions
from pith.core.journal import Journal
from pith.host.files import atomic
from pith.host.words import count, one_line
from pith.ui.cli.sessions import as_markdown, describe
from pith.ui.interactive.clipboard import copy
from pith.ui.interactive.commit import commit
from pith.ui.interactive.conversation import Conversation
from pith.ui.interactive.status import status
from pith.ui.mentions import without_attachments
from pith.ui.questions import Pick

T = TypeVar("T")


def add_commands(conversation: Conversation, agent: CodingAgent) -> None:
    @agent.command("/help")
    def list_commands(_: str) -> str:
        """List the commands and keys."""
        width = min(max(map(len, agent.commands)), 16)
        rows = [f"{name:<{width}}  {command.help}" for name, command in sorted(agent.commands.items())]
        return "\n".join([*rows, "", conversation.front.keys])

    @agent.command("/quit")
    def leave(_: str) -> None:
        """Exit, as Ctrl-D does."""
        conversation.finished = True

    @agent.command("/new")
    async def new_session(_: str) -> str:
        """Start a new session."""
        await conversation.switch(None)
        return "This is a new session. /resume goes back to an earlier one."

    @agent.command("/resume")
    async def resume(wanted: str) -> None:
        """Continue with another session: /resume [ID|NAME]"""
        path = await _other_session(agent, wanted)
        try:
            with sessions.held(path):  # before this one is closed for it
                pass
        except JournalError as error:
            raise CommandError(str(error)) from None
        await conversation.switch(path.stem)

    @agent.command("/fork")
    async def fork(_: str) -> str:
        """Continue in a copy of this session."""
        _require_a_turn(agent, "fork")
        await conversation.switch(sessions.copy(_journal_path(agent)).stem)
        return f"This is a copy. The original stays as it was: /resume {agent.journal.id}"

    @agent.command("/tree")
    async def move(wanted: str) -> str:
        """Move to another branch of this session: /tree [N]"""
        _require_a_turn(agent, "branch")
        if (tip := await _choose_branch(agent, wanted)) == agent.journal.head:
            return "You are on that branch already."
        agent.branch(tip)
        conversation.recap()
        return "Moved to this branch. Your files are as they were."

    # A user's Markdown command or skill of one of the names below wins, as it was added first.
    @agent.command("/clear", fallback=True)
    async def clear(_: str) -> str:
        """Clear the screen, and start a new session."""
        conversation.front.clear()
        return await new_session("")

    agent.command("/exit", "The same as /quit.", fallback=True)(leave)
    agent.command("/status", "Show the model, folders, mode, context and cost.", fallback=True)(partial(status, agent))
    agent.command("/copy", "Copy the last answer: /copy [code]", fallback=True)(partial(copy, conversation))
    agent.command("/rename", "Name this session: /rename NAME", fallback=True)(partial(_rename, agent))
    agent.command("/export", "Write this session as Markdown: /export [FILE]", fallback=True)(partial(_export, agent))
    agent.command("/commit", "Commit this session's changes: /commit [MESSAGE]", fallback=True)(partial(commit, agent))


async def _pick(agent: CodingAgent, noun: str, choices: dict[str, T]) -> T:
    answer = await agent.ask(Pick(f"Which {noun}?", tuple(choices)))
    if not answer or answer.option not in choices:
        raise CommandError(f"No {noun} was chosen.")
    return choices[answer.option]


async def _other_session(agent: CodingAgent, wanted: str) -> Path:
    own = _journal_path(agent)
    paths = [path for path in sessions.within(own.parent) if path != own]
    if not paths and wanted in ("", "latest"):
        raise CommandError("There is no other session in this folder.")
    if not wanted:
        labels = {agent.filter(describe(sessions.summary(path), short=True)): path for path in paths}
        return await _pick(agent, "session", labels)
    try:
        return sessions.find(agent.workspace.folders, agent.workspace.origin, wanted, but=own)
    except JournalError as error:
        is_own = wanted in own.stem or wanted == sessions.name_of(agent.journal)
        raise CommandError("You are in that session." if is_own else str(error)) from None


def _rename(agent: CodingAgent, text: str) -> str:
    try:
        sessions.rename(agent, text.strip("\"'"))
    except ValueError as error:
        raise CommandError(f"Type /rename NAME. {error}") from None
    return f"Named. To come back to it: pith --resume {shlex.quote(sessions.name_of(agent.journal))}"


def _branches(journal: Journal) -> dict[str, int]:
    """Each branch's label and newest record, oldest first. Of two with the same messages, the newer stands for both."""
    tasks: dict[int, tuple[int, ...]] = {0: ()}  # by record, the user's messages up to it
    for record in journal.records.values():
        tasks[record.id] = (*tasks[record.parent], record.id) if record.kind == "user" else tasks[record.parent]
    parents = {record.parent for record in journal.records.values()}
    tips = {tasks[at]: at for at in journal.records if at not in parents and (tasks[at] or at == journal.head)}
    branches = {}
    for number, (asked, tip) in enumerate(sorted(tips.items()), 1):
        last = without_attachments(journal.records[asked[-1]].read(UserMessage).text) if asked else "(the start)"
        here = " (here)" if tip == journal.head else ""
        branches[f"branch {number}{here}, {count(len(asked), 'turn')}: {one_line(last, 70)}"] = tip
    return branches


async def _choose_branch(agent: CodingAgent, wanted: str) -> int:
    if len(branches := _branches(agent.journal)) == 1:
        raise CommandError("This session has one branch. /rewind goes back to an earlier turn, and starts another.")
    if not wanted:
        return await _pick(agent, "branch", branches)
    if not wanted.isdecimal() or not 1 <= int(wanted) <= len(branches):
        raise CommandError(f"Give a branch's number, from 1 to {len(branches)}, or /tree alone to see them.")
    return list(branches.values())[int(wanted) - 1]


async def _export(agent: CodingAgent, name: str) -> str:
    _require_a_turn(agent, "export")
    path = agent.workspace.resolve(name.strip("\"'") or ".")
    if path.is_dir():
        path /= f"pith-{agent.journal.id}.md"
    shown = agent.workspace.show(path)
    if path.exists():
        answer = await agent.ask(Question(f"{shown} exists. Replace it?", ("no", "yes")))
        if not answer or answer.option != "yes":
            return "Nothing was written."
    atomic.write(path, as_markdown(agent.journal, agent.journal.id).encode())
    return f"Wrote {shown}."


def _require_a_turn(agent: CodingAgent, verb: str) -> None:
    if not any(record.kind == "user" for record in agent.journal.records.values()):
        raise CommandError(f"There is nothing to {verb} yet.")


def _journal_path(agent: CodingAgent) -> Path:
    assert agent.journal.path, "an interactive session is always on disk"
    return agent.journal.path
