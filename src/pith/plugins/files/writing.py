"""What `write` and `edit` do. A change is planned first, so that it can be shown before it is made."""

from pathlib import Path
from typing import NamedTuple

from pith import CodingAgent, Output, ToolError
from pith.host.files import atomic, lines, text
from pith.host.files.notebook import Notebook, is_json
from pith.host.words import count
from pith.plugins.files import edit_feedback, matching, notebooks, reading, repeats, tokens
from pith.plugins.files.reading import ReadHistory


class PlannedWrite(NamedTuple):
    path: Path
    data: bytes
    diff: str
    report: str
    known: bool  # will the model know all that the file then holds?
    edit: repeats.PastEdit | None = None


def plan_write(agent: CodingAgent, path: Path, content: str) -> PlannedWrite:
    name, size = agent.workspace.relative(path), count(len(lines.split(content)), "line")
    if path.is_dir():
        raise ToolError(f"{name} is a folder. Give the path of a file.")
    before = reading.read_bytes(agent.workspace, path) if path.exists() else b""
    old = reading.decode(agent, path, before)
    if before and not agent.state(ReadHistory).knows_all(path, before):
        raise ToolError(f"Not written: {_why_unseen(agent, path, name, before)}")
    if notebooks.applies(agent, path):
        data = notebooks.written(name, old, content)
        # Cells do not show all that new JSON can change.
        old, new = (
            text.decode(one) if is_json(content) else reading.decode(agent, path, one) for one in (before, data)
        )
        content = new.content
    else:
        if "\r" in old.content:
            whole = lines.Change(0, len(lines.to_lf(old.content)), content.replace("\r\n", "\n"))
            content = lines.apply(old.content, [whole])
        content = content.removeprefix("\ufeff") if old.mark else content
        data = _encode(old, content, name)
    report = f"{'Replaced' if path.exists() else 'Created'} {name} ({size})."
    return PlannedWrite(path, data, lines.diff(old.content, content, name), report, True)


def plan_edit(agent: CodingAgent, path: Path, old: str, new: str, replace_all: bool) -> PlannedWrite:
    name = agent.workspace.relative(path)
    if not old:
        raise ToolError("old_string is empty. To add text, quote a line beside its place; for a new file, use write.")
    data = reading.read_bytes(agent.workspace, path)
    before = reading.decode(agent, path, data)
    if before.mark:
        old, new = old.removeprefix("\ufeff") or old, new.removeprefix("\ufeff")
    known = agent.state(ReadHistory).knows_all(path, data)
    strict = tokens.spaces_matter(path, before.content)
    try:
        found = matching.find(before.content, old, new, replace_all, strict_spacing=strict)
        edit, repeated = repeats.check(agent, path, before.content, old, new, found)
    except matching.EditError as error:
        reason, shown = f"Nothing was changed: {str(error).format(name=name)}", agent.filter(before.content)
        if not known and (whole := reading.whole_if_short(agent, shown)):
            agent.state(ReadHistory).add(path, data, len(lines.split(shown)))
            raise ToolError(f"{reason} You had not seen this file. Copy old_string from it:\n{whole}") from None
        raise ToolError(reason + edit_feedback.advice(error, shown, agent.filter(old), new)) from None
    content = lines.apply(before.content, found.changes)
    if content == before.content:
        raise ToolError(f"Nothing was changed: new_string is what {name} already has there.")
    if notebooks.applies(agent, path):
        data, content, remark = notebooks.edited(agent, name, before, content)
    else:
        data, remark = _encode(before, content, name), ""
    shown = agent.filter(content)
    whole = "" if known else reading.whole_if_short(agent, shown)
    report = edit_feedback.summary(name, before.content, old, found, replace_all=replace_all, repeated=repeated)
    report += f" It now reads:\n{whole or edit_feedback.around(shown, before.content, found.changes[0])}{remark}"
    diff = lines.diff(before.content, content, name)
    return PlannedWrite(path, data, diff, report, known or bool(whole), edit)


def save(agent: CodingAgent, plan: PlannedWrite) -> Output:
    name = agent.workspace.relative(plan.path)
    try:
        atomic.write(plan.path, plan.data)
    except (NotADirectoryError, FileExistsError):
        raise ToolError(f"Cannot write {name}: a part of its path is a file. Nothing was changed.") from None
    except OSError as error:
        raise ToolError(f"Cannot write {name}: {error.strerror}. Nothing was changed.") from None
    agent.turn.changed.add(name)
    if plan.known:
        agent.state(ReadHistory).add(plan.path, plan.data)
    if plan.edit:
        agent.record(repeats.RECORD, plan.edit)
    return Output(plan.report, diff=plan.diff)


def _why_unseen(agent: CodingAgent, path: Path, name: str, data: bytes) -> str:
    history = agent.state(ReadHistory)
    if history.current(path, data):
        return f"you have seen only part of {name}. Use edit, or read all of it first."
    if path not in history.last:
        return f"{name} exists, and you have not read it. Read it, then edit or write."
    copy = history.copies.get(history.last[path].digest)
    then, now = (reading.decode(agent, path, one).content for one in (data if copy is None else copy, data))
    changes = lines.diff(then, now, name)
    return f"{name} has changed since you read it. Read it again, and keep those changes in yours.\n{changes}".strip()


def _encode(original: text.Text | Notebook, content: str, name: str) -> bytes:
    try:
        return original.encode(content)
    except UnicodeEncodeError as error:
        character = ascii(content[error.start])
        raise ToolError(
            f"Nothing was changed: {name} is in {original.encoding}, which has no {character}. Write it another way."
        ) from None
