"""The branches of a session, for /tree."""

from __future__ import annotations

from typing import NamedTuple

from pith.agent.coding_agent import CodingAgent, CommandError
from pith.core.journal import Journal
from pith.core.messages import UserMessage
from pith.host.words import count, one_line
from pith.ui.answers import Pick
from pith.ui.mentions import without_attachments


class Branch(NamedTuple):
    tip: int  # its newest record
    tasks: tuple[int, ...]  # the records of the user's messages on it


def branches(journal: Journal) -> list[Branch]:
    """In the order in which they were begun. Of two tips after the same messages, the newer stands for both."""
    tasks: dict[int, tuple[int, ...]] = {0: ()}
    for record in journal.records.values():
        tasks[record.id] = tasks[record.parent] + (record.id,) * (record.kind == "user")
    parents = {record.parent for record in journal.records.values()}
    tips = {tasks[at]: at for at in journal.records if at not in parents}
    return [Branch(tips[line], line) for line in sorted(tips) if line or tips[line] == journal.head]


async def choose(agent: CodingAgent, wanted: str) -> int | None:
    """The tip of the branch that the user wants, or None for the present one."""
    found = branches(agent.journal)
    if len(found) == 1:
        raise CommandError("This session has one branch. /rewind goes back to an earlier turn, and starts another.")
    labels = [_label(agent.journal, number, branch) for number, branch in enumerate(found, 1)]
    if wanted:
        if not wanted.isdecimal() or not 1 <= int(wanted) <= len(found):
            raise CommandError(f"Give a branch's number, from 1 to {len(found)}, or /tree alone to see them.")
        chosen = found[int(wanted) - 1]
    else:
        answer = await agent.ask(Pick("Which branch?", tuple(labels)))
        if not answer or answer.option not in labels:
            raise CommandError("No branch was chosen.")
        chosen = found[labels.index(answer.option)]
    return None if chosen.tip == agent.journal.head else chosen.tip


def _label(journal: Journal, number: int, branch: Branch) -> str:
    last = journal.records[branch.tasks[-1]].read(UserMessage).text if branch.tasks else "(the start)"
    here = " (here)" * (branch.tip == journal.head)
    return f"branch {number}{here}, {count(len(branch.tasks), 'turn')}: {one_line(without_attachments(last), 70)}"
