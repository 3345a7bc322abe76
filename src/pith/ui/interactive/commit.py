"""/commit: commit this session's changes, or the files that the user chooses, with a drafted message."""

import asyncio
import re
import shlex
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pith import CodingAgent, CommandError, Question, UserMessage
from pith.host import git
from pith.host.git import built
from pith.host.words import count, some, split_arguments
from pith.ui.interactive.user_command import run_user_command

TASK = """\
Write a git commit message for the changes below: an imperative subject of at most 60 characters and, only if it \
helps, a blank line and a few lines on why. Call no tool. Answer with the message alone.

Recent subjects, for their style:
{subjects}

Changes:
{changes}"""
QUESTION = "Commit these files as they are now? git runs as if you had typed it, hooks included."
CHOOSE = "choose the files"
WHICH = "Which files to add or drop? Give numbers or patterns, such as 1 3-5 *.md, or 0 for none."


class Entry(NamedTuple):
    """A file, or a folder of built files, that can be committed."""

    files: dict[str, str]  # by path from the repository's top, git's two letters for its state
    why_left_out: str


async def commit(agent: CodingAgent, given: str) -> str:
    if not (top := git.top(agent.workspace.root)):
        raise CommandError("This folder is not in a git repository. To make one: !git init")
    if not (entries := await asyncio.to_thread(_uncommitted, agent, top)):
        raise CommandError("There are no changes to commit.")
    chosen = {name for name, entry in entries.items() if not entry.why_left_out}
    message, choosing = given, not chosen
    while True:
        if choosing:
            before, chosen = chosen, await _choose(agent, entries, chosen)
            message = message if chosen == before else given
        if not (files := {path: state for name in sorted(chosen) for path, state in entries[name].files.items()}):
            return "Nothing was committed."
        message = message or await _draft(agent, top, files)
        answer = await agent.ask(Question(QUESTION, ("yes", "no", CHOOSE), f"{message}\n\n{_listing(entries, chosen)}"))
        choosing = bool(answer and answer.option == CHOOSE)
        if not answer or not (answer.text or choosing):
            break
        if answer.text:
            message = given = answer.text  # other words are another message, to be confirmed in turn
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


def _uncommitted(agent: CodingAgent, top: Path) -> dict[str, Entry]:
    """The session's own changes first. Ignored and hidden files are not among them."""
    from pith.plugins.undo.checkpoints import history

    workspace = agent.workspace
    ours = {workspace.root / name for name in history.changed_files(agent)}
    rows = git.text(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")
    states = {row[3:]: row[:2] for row in rows if row and not workspace.hidden(top / row[3:])}
    groups = built.among(top, (path for path, state in states.items() if state == "??"))
    entries: dict[str, Entry] = {}
    for path, state in states.items():
        why = "built" if path in groups else "" if top / path in ours else "not changed by this session"
        entries.setdefault(groups.get(path, path), Entry({}, why)).files[path] = state
    return dict(sorted(entries.items(), key=lambda item: (bool(item[1].why_left_out), item[0])))


def _label(name: str, entry: Entry) -> str:
    state = next(iter(entry.files.values())).strip()[0].replace("?", "A")
    return f"{state} {name}" + ("" if name in entry.files else f" ({count(len(entry.files), 'file')})")


def _listing(entries: dict[str, Entry], chosen: set[str]) -> str:
    left_out = defaultdict(list)
    for name in sorted(entries.keys() - chosen):
        left_out[entries[name].why_left_out or "your choice"].append(name)
    rows = [_label(name, entry) for name, entry in entries.items() if name in chosen]
    return "\n".join([*rows, *(f"Left out ({why}): {some(names, 8)}" for why, names in left_out.items())])


async def _choose(agent: CodingAgent, entries: dict[str, Entry], chosen: set[str]) -> set[str]:
    """Each file that the user names goes in if it was out, and out if it was in."""
    rows = [
        f"{number:>2} [{'x' if name in chosen else ' '}] {_label(name, entry)}"
        + (f" · {entry.why_left_out}" if entry.why_left_out else "")
        for number, (name, entry) in enumerate(entries.items(), 1)
    ]
    problem = ""
    while (answer := await agent.ask(Question(problem + WHICH, (), "\n".join(rows)))) and answer.text not in ("", "0"):
        named = {word: _named(list(entries), word) for word in split_arguments(answer.text)}
        if all(named.values()):
            return chosen ^ {name for names in named.values() for name in names}
        problem = f"Nothing matches {next(word for word in named if not named[word])}. "
    return chosen


def _named(names: list[str], word: str) -> list[str]:
    if numbers := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?,?", word):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        return names[first - 1 : last] if 1 <= first <= last <= len(names) else []
    folder = f"{word.rstrip('/')}/"
    return [name for name in names if name == word or name.startswith(folder) or fnmatchcase(name, word)]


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
