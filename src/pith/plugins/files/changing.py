"""What `write` and `edit` do. A change is planned first, so that it can be shown before it is made."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from pith import CodingAgent, Output, ToolError
from pith.host.files import atomic, lines, text
from pith.host.words import count
from pith.plugins.files import edit_feedback, matching, reading, repeats, spacing
from pith.plugins.files.reading import load
from pith.plugins.files.seen import Seen


class Plan(NamedTuple):
    path: Path
    data: bytes
    diff: str
    report: str
    known: bool  # will the model know all that the file then holds?
    edit: repeats.PastEdit | None = None


def plan_write(agent: CodingAgent, seen: Seen, path: Path, content: str) -> Plan:
    name, size = agent.workspace.relative(path), count(len(lines.split(content)), "line")
    if path.is_dir():
        raise ToolError(f"{name} is a folder. Give the path of a file.")
    if not path.exists():
        data = _encode(text.Text(""), content, name)
        return Plan(path, data, lines.diff("", content, name), f"Created {name} ({size}).", True)
    data, old = load(agent.workspace, path)
    if data:
        _require_seen(agent, seen, path, data, old)
    if "\r" in old.content:
        whole = lines.Change(0, len(lines.to_lf(old.content)), content.replace("\r\n", "\n"))
        content = lines.apply(old.content, [whole])
    content = content.removeprefix("\ufeff") if old.mark else content
    diff = lines.diff(old.content, content, name)
    return Plan(path, _encode(old, content, name), diff, f"Replaced {name} ({size}).", True)


def plan_edit(agent: CodingAgent, seen: Seen, path: Path, old: str, new: str, replace_all: bool) -> Plan:
    name = agent.workspace.relative(path)
    if not old:
        raise ToolError("old_string is empty. To add text, quote a line beside its place; for a new file, use write.")
    data, before = load(agent.workspace, path)
    if before.mark:
        old, new = old.removeprefix("\ufeff") or old, new.removeprefix("\ufeff")
    sight = seen.current(path, data)
    known = bool(sight and sight.whole)
    strict = spacing.spaces_matter(path, before.content)
    try:
        found = matching.find(before.content, old, new, replace_all, strict_spacing=strict)
        edit, repeated = repeats.check(agent, path, before.content, old, new, found)
    except (matching.NoMatch, matching.Ambiguous, repeats.AlreadyMade) as error:
        shown = agent.filter(before.content)
        if not known and (whole := reading.whole_if_short(agent, shown)):
            seen.saw(path, data, len(lines.split(shown)), whole=True)
            raise ToolError(edit_feedback.refusal_with_file(error, name, whole)) from None
        raise ToolError(edit_feedback.refusal(error, name, shown, agent.filter(old), new)) from None
    content = lines.apply(before.content, found.changes)
    if content == before.content:
        raise ToolError(f"Nothing was changed: new_string is what {name} already has there.")
    shown = agent.filter(content)
    whole = None if known else reading.whole_if_short(agent, shown)
    report = edit_feedback.summary(name, before.content, old, found, replace_all=replace_all, repeated=repeated)
    report += f" It now reads:\n{whole or edit_feedback.around(shown, before.content, found.changes[0])}"
    diff = lines.diff(before.content, content, name)
    return Plan(path, _encode(before, content, name), diff, report, known or bool(whole), edit)


def carry_out(agent: CodingAgent, seen: Seen, plan: Plan) -> Output:
    try:
        atomic.write(plan.path, plan.data)
    except OSError as error:
        name = agent.workspace.relative(plan.path)
        why = (
            "a part of its path is a file"
            if isinstance(error, NotADirectoryError | FileExistsError)
            else error.strerror
        )
        raise ToolError(f"Cannot write {name}: {why}. Nothing was changed.") from None
    agent.turn.changed.add(agent.workspace.relative(plan.path))
    if plan.known:
        seen.saw(plan.path, plan.data, 0, whole=True)
    if plan.edit:
        agent.record(repeats.RECORD, plan.edit)
    return Output(plan.report, diff=plan.diff)


def _require_seen(agent: CodingAgent, seen: Seen, path: Path, data: bytes, now: text.Text) -> None:
    name = agent.workspace.relative(path)
    if sight := seen.current(path, data):
        if not sight.whole:
            raise ToolError(f"Not written: you have seen only part of {name}. Use edit, or read all of it first.")
    elif not seen.last(path):
        raise ToolError(f"Not written: {name} exists, and you have not read it. Read it, then edit or write.")
    else:
        copy = seen.copy(path)
        changes = "" if copy is None else lines.diff(text.decode(copy).content, now.content, name)
        advice = "Read it again, and keep those changes in yours."
        raise ToolError(f"Not written: {name} has changed since you read it. {advice}\n{changes}".strip())


def _encode(original: text.Text, content: str, name: str) -> bytes:
    try:
        return original.encode(content)
    except UnicodeEncodeError as error:
        character = ascii(content[error.start])
        raise ToolError(
            f"Nothing was changed: {name} is in {original.encoding}, which has no {character}. Write it another way."
        ) from None
