"""/commit: draft a message for this session's changes, ask, and commit those files alone."""

import asyncio
import os
import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from pith import CodingAgent, CommandError, Question, UserMessage
from pith.host import git
from pith.host.words import count
from pith.ui.interactive.user_command import run_user_command

TASK = """\
Write a git commit message for the changes below: an imperative subject of at most 60 characters and, only if it \
helps, a blank line and a few lines on why. Call no tool. Answer with the message alone.

Recent subjects, for their style:
{subjects}

Changes:
{changes}"""
QUESTION = "Commit these files as they now stand? git runs as if you had typed it, hooks included."


async def commit(agent: CodingAgent, message: str) -> str:
    if not (top := git.top(agent.workspace.root)):
        raise CommandError("This folder is not in a git repository. To make one: !git init")
    if not (files := await asyncio.to_thread(_uncommitted, agent, top)):
        raise CommandError("This session has no changes that are not committed.")
    message = message or await _draft(agent, top, files)
    listing = "\n".join(f"{state.strip()[0].replace('?', 'A')} {name}" for name, state in files.items())
    while True:
        answer = await agent.ask(Question(QUESTION, ("yes", "no"), f"{message}\n\n{listing}"))
        if not answer or not answer.text:
            break
        message = answer.text  # other words are another message, to be confirmed in turn
    if not answer or answer.option != "yes":
        return "Nothing was committed."
    base = ["git", "-C", str(top), "--literal-pathspecs"]
    new = [name for name, state in files.items() if state == "??"]
    steps = [[*base, "add", "--intent-to-add", "--", *new]] if new else []
    steps.append([*base, "commit", "--only", "-m", message, "--", *files])
    result = await run_user_command(agent, " && ".join(map(shlex.join, steps)), shown_as="git commit")
    if result.status != "ok":
        raise CommandError("git did not commit. Fix what it reports, then /commit again.")
    return f"Committed {count(len(files), 'file')}."


def _uncommitted(agent: CodingAgent, top: Path) -> dict[str, str]:
    """By path from the repository's top, git's two letters for its state. Ignored files are not among them."""
    from pith.plugins.undo.checkpoints import history

    workspace = agent.workspace
    ours = {workspace.root / name for name in history.changed_files(agent)}
    entries = os.fsdecode(git.run(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"))
    states = {entry[3:]: entry[:2] for entry in entries.split("\0") if entry}
    return {name: state for name, state in states.items() if top / name in ours and not workspace.hidden(top / name)}


async def _draft(agent: CodingAgent, top: Path, files: dict[str, str]) -> str:
    """Asked at the end of the session's own prompt: the model knows why, and the server keeps its cache."""
    try:
        subjects = git.text(top, "log", "-5", "--format=%s")
        diff = git.text(top, "diff", "HEAD", "--", *(f":(literal){name}" for name in list(files)[:200]))
    except git.GitError:  # there is no commit yet
        subjects, diff = "(none)", ""
    changes = agent.filter("".join(f"new file: {name}\n" for name in files if files[name] == "??") + diff)
    task = UserMessage(TASK.format(subjects=subjects, changes=changes[: agent.output_limit // 4]), by_user=False)
    request = agent.settings.applied_to(agent.context.request())
    reply = await agent.consult(replace(request, messages=(*request.messages, task), may_call=False))
    if not (message := re.sub(r"(?m)^```.*\n?", "", reply.text).strip()):
        raise CommandError("The model gave no message. Write one yourself: /commit MESSAGE")
    return message
