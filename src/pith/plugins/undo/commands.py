"""/undo, /redo, /rewind and /diff, and telling the model when they have changed its files."""

import asyncio
import stat

from pith import CodingAgent, CommandError, Question, Record
from pith.events import State
from pith.host import changes, git
from pith.host.changes import FileDiff
from pith.host.files import lines, text
from pith.host.words import some
from pith.plugins.undo import checkpoints
from pith.plugins.undo.checkpoints import Change, CheckpointError, Checkpoints, history, planning, report, restoring
from pith.plugins.undo.checkpoints.snapshots import LARGEST_FILE
from pith.plugins.undo.checkpoints.turnlog import Direction, Restore, TurnLog

TOLD_RECORD = "undo.told"  # for each turn, how many of its restores the model knows of
SCOPES = ("both", "files", "conversation")
KEEP, OVERWRITE, CANCEL = "keep these as they are", "overwrite them too", "cancel"


def notify_model(agent: CodingAgent) -> None:
    """At a turn's start and not in the commands, since `pith undo` may have run in another terminal."""
    told = {turn: count for record in agent.records(TOLD_RECORD, dict[str, int]) for turn, count in record.items()}
    logs = history.undone_turns(checkpoints.of(agent.workspace), history.of_session(agent))
    unreported = [log for log in logs if len(log.restores) > told.get(log.id, 0)]
    for log in sorted(unreported, key=lambda log: log.restores[-1].time):
        agent.note(_note(agent, log, log.restores[told.get(log.id, 0) :]))
    if unreported:
        agent.record(TOLD_RECORD, {log.id: len(log.restores) for log in unreported})


async def run(agent: CodingAgent, name: str, words: list[str]) -> str:
    store = checkpoints.of(agent.workspace)
    if name == "diff":
        return await _show_changes(agent, store, words)
    if agent.busy:
        raise CommandError("A turn is running. Interrupt it, or wait for its end.")
    try:
        if name == "rewind":
            return await _rewind(agent, store, words)
        return await _undo_or_redo(agent, store, "undo" if name == "undo" else "redo", words)
    except CheckpointError as error:
        raise CommandError(str(error)) from None


async def _undo_or_redo(agent: CodingAgent, store: Checkpoints, direction: Direction, words: list[str]) -> str:
    options = {word.removeprefix("--") for word in words}
    force, commits = "force" in options, "commits" in options and direction == "undo"
    if len(options) != force + commits:
        usage = f"Use /{direction}, or /{direction} force to also overwrite files that changed since."
        raise CommandError(f"{usage} /undo commits also takes back the turn's commits.")
    own = history.of_session(agent)
    logs = await asyncio.to_thread(lambda: list(history.turns(store, own or None)))
    if not (log := history.next_for(logs, direction, force, commits)):
        return f"There is nothing to {direction}."
    if not own:
        question = f"This session has changed nothing. {direction.title()} a turn of session {log.session}?"
        answer = await agent.ask(Question(question, ("yes", "no"), log.task))
        if agent.can_ask and not (answer and answer.option == "yes"):
            return "Nothing was changed."
    if not (done := await _confirm_and_apply(agent, store, log, direction, force, commits)):
        return "Nothing was changed."
    if not own:
        agent.note(_note(agent, log, [done]))
    return report.with_next_steps(log, done, logs, f"/{direction}", "")


async def _confirm_and_apply(
    agent: CodingAgent, store: Checkpoints, log: TurnLog, direction: Direction, force: bool, commits: bool
) -> Restore | None:
    """None if the user cancels."""
    conflicts: dict[str, str] = {}
    if not force and agent.can_ask:
        plan = planning.plan_undo if direction == "undo" else planning.plan_redo
        conflicts = planning.conflicts((await asyncio.to_thread(plan, store, log)).left)
    if conflicts:
        detail = "\n".join(report.capped([f"{path} ({why})" for path, why in conflicts.items()], indent=""))
        text = "These files hold changes that are not pith's."
        if planning.ONLY_COPY in conflicts.values():
            text = "Undo cannot restore everything, and these files may hold what is missing."
        answer = await agent.ask(Question(text, (KEEP, OVERWRITE, CANCEL), detail))
        if not answer or answer.option not in (KEEP, OVERWRITE):
            return None
        force = answer.option == OVERWRITE
    ask = direction == "undo" and not commits and agent.can_ask
    if ask and (resets := await asyncio.to_thread(restoring.own_commits, store, log)):
        detail = "\n".join(reset.describe() for reset in resets)
        text = "This turn made commits that are not pushed. Take them back too?"
        answer = await agent.ask(Question(text, ("yes", "no", CANCEL), detail))
        if not answer or answer.option not in ("yes", "no"):
            return None
        commits = answer.option == "yes"
    done = await asyncio.to_thread(restoring.apply, store, log, direction, force, commits, conflicts)
    if direction == "undo":
        agent.emit(State("undone", log.id))
    return done


async def _rewind(agent: CodingAgent, store: Checkpoints, words: list[str]) -> str:
    starts = [record for record in agent.journal.branch() if record.kind == "user"]
    if not starts:
        return "There is no turn to go back to."
    number, scope = await _choose(agent, starts, words)
    if not number or not scope:
        return "Nothing was changed."
    start, own = starts[number - 1], history.of_session(agent)
    later = [turn for turn, record in own.items() if record > start.id]
    logs = await asyncio.to_thread(lambda: list(history.turns(store, later)))
    rows: list[str] = []
    for log in logs:
        if scope != "conversation" and not log.undone:
            if not (done := await _confirm_and_apply(agent, store, log, "undo", False, False)):
                return "\n".join([*rows, "Stopped here. The conversation is as it was."])
            rows.append(report.describe(log, done))
    if scope == "files":
        return "\n".join(rows) or "No file has changed since then."
    agent.branch(start.parent)
    agent.record(TOLD_RECORD, {log.id: len(log.restores) for log in logs})
    kept = {net.change.path for log in logs if not log.undone for net in log.changed() if not net.change.of_folder}
    kept.update(path for log in logs if log.undone for path in log.restores[-1].left)
    if kept:
        agent.note(f"The user rewound the conversation. These files keep later changes: {_names(agent, kept)}.")
    return "\n".join([*rows, f"The conversation is back before turn {number}: {history.title(start)}"])


async def _choose(agent: CodingAgent, starts: list[Record], words: list[str]) -> tuple[int, str]:
    """The turn's number and what to take back. Either is empty if the user would rather not."""
    menu = tuple(f"turn {number}: {history.title(start)}" for number, start in enumerate(starts, 1))
    usage = "\n".join(["Use /rewind NUMBER [both|files|conversation], to go back to before that turn.", *menu])
    numbers = {str(number): number for number in range(1, len(starts) + 1)}
    number = next((numbers[word] for word in words if word in numbers), 0)
    scope = next((word for word in words if word in SCOPES), "")
    if len(words) != bool(number) + bool(scope) or not (number or agent.can_ask):
        raise CommandError(usage)
    if number:
        return number, scope or "both"
    answer = await agent.ask(Question("Go back to before which turn?", menu[::-1]))
    if not answer or answer.option not in menu:
        return 0, ""
    number = menu.index(answer.option) + 1
    if not scope and (answer := await agent.ask(Question("Take back the files, the conversation, or both?", SCOPES))):
        scope = answer.option
    return number, scope


def _note(agent: CodingAgent, log: TurnLog, restores: list[Restore]) -> str:
    left = set(restores[-1].left)
    paths = {change.path for restore in restores for change in restore.changes if not change.of_folder} - left
    paths.update(path for restore in restores for rename in restore.renames for path in rename)
    state = "undid the file changes of" if log.undone else "undid and then redid the file changes of"
    words = f'The user {state} the turn "{log.task}".'
    if paths:
        words += f" Now as {'before' if log.undone else 'after'} that turn: {_names(agent, paths)}."
    if left:
        words += f" Left as they were: {_names(agent, left)}."
    if restored := [what for restore in restores for what in restore.git.restored]:
        words += f" Restored in git: {'; '.join(restored)}."
    if restores[-1].git.stays:
        words += " The turn's other changes to git stay."
    return f"{words} Read a file again before you rely on it."


def _names(agent: CodingAgent, paths: set[str]) -> str:
    shown = [path for path in sorted(paths) if not agent.workspace.hidden(agent.workspace.root / path)]
    return ", ".join(report.capped(shown, 15, "")) or "hidden files"


async def _show_changes(agent: CodingAgent, store: Checkpoints, words: list[str]) -> str:
    """The summary comes last, where a long diff leaves it on the screen."""
    root, what = agent.workspace.root, [word for word in words if word != "--stat"]
    if len(what) > 1 or any(word.startswith("-") for word in what):
        raise CommandError("Use /diff, /diff tree for all that is uncommitted, or /diff BASE. --stat only sums up.")
    if what:
        base = None if what == ["tree"] else what[0]
        try:
            title, files, built = await asyncio.to_thread(changes.read, root, base, agent.filter, lambda _: False)
        except git.GitError as error:
            raise CommandError(str(error)) from None
        if not (files or built):
            return f"Nothing differs from where this branch left {base}." if base else "Nothing is uncommitted."
    elif changed := history.session_changes(store, agent):
        with store.using():
            title, files, built = "this session's changes", [_diff(agent, store, change) for change in changed], []
    else:
        return "This session has changed no files." + (" /diff tree shows all uncommitted." if git.top(root) else "")
    diffs = [] if "--stat" in words else [file.diff for file in files if file.diff]
    left_out = f"\nLeft out, as built: {some(built, 8)}" if built else ""
    return "\n\n".join([*diffs, changes.summary(title, files)]) + left_out


def _diff(agent: CodingAgent, store: Checkpoints, change: Change) -> FileDiff:
    path = change.path
    if not change.covered:
        return FileDiff(path, remark="changed, but too large to have been saved")
    contents = store.read(change.old), store.read(change.new)
    if max(map(len, contents)) > LARGEST_FILE:
        return FileDiff(path, remark="changed, but too large to show")
    action = "created" if change.old is None else "removed" if change.new is None else "changed"
    if change.old and change.new and contents[0] == contents[1]:
        return FileDiff(path, remark=f"mode {stat.filemode(change.old.mode)} became {stat.filemode(change.new.mode)}")
    try:
        # Filtered whole, before a hunk's edge can cut a secret in two.
        old, new = (agent.filter(text.decode(content).content) for content in contents)
    except text.NotText:
        return FileDiff(path, remark=f"binary file {action}")
    if not (diff := lines.diff(old, new, path)):
        return FileDiff(path, remark=f"{action}; no line differs")
    return FileDiff(path, diff, "" if action == "changed" else action)
