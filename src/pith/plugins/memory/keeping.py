"""Which notebook is an agent's, and how a note gets into it."""

from __future__ import annotations

from pith import CodingAgent, Refusal
from pith.events import Notice
from pith.host.git import repository
from pith.plugins.memory import merging
from pith.plugins.memory.notebook import MEMORY, PENDING, Notebook, NotebookError, entries

LONGEST_NOTE = 1000


def notebook_of(agent: CodingAgent) -> Notebook:
    workspace = agent.top.workspace
    return Notebook(workspace.folders.of_project("memory", repository.main_checkout(workspace.origin)))


async def keep(agent: CodingAgent, text: str) -> str:
    """The one way into the pending notes: past the filter, and past the before_memory hooks."""
    if not 0 < len(text.strip()) <= LONGEST_NOTE:
        raise NotebookError(f"A note is one fact, of 1 to {LONGEST_NOTE} characters.")
    judge: CodingAgent | None = agent
    while judge:  # a sub-agent has no more rights than its parent
        verdict = await judge.hooks.gate("before_memory", agent.filter(text.strip()))
        if isinstance(verdict, Refusal):
            raise NotebookError(verdict.reason)
        text, judge = agent.filter(verdict), judge.parent
    if not text.strip():
        raise NotebookError("A hook left nothing of the note.")
    if not notebook_of(agent).add(text):
        return "That is in the memory already."
    agent.emit(Notice("memory", f"Remembered: {text}"))
    return "Saved for later sessions."


async def keep_quietly(agent: CodingAgent, text: str) -> None:
    """For a note that nobody asked for, and whose failure must not end the turn."""
    try:
        notebook = notebook_of(agent)
        known = entries(notebook.read(PENDING)) + entries(notebook.read(MEMORY))
        if all(merging.not_in([text], note) for note in known):  # each summary words the same fact anew
            await keep(agent, text)
    except NotebookError as error:
        agent.emit(Notice("memory", f"A note was not saved. {error}", "warning"))
