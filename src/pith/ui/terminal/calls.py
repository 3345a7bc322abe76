"""A call on the screen: one line with a timer and an outcome, and under it a little of what it gave."""

import time
from collections import deque

from rich.text import Text

from pith import Call, Result, events
from pith.host.control_codes import plain
from pith.host.words import count, one_line, subject
from pith.ui.interactive import user_command
from pith.ui.lines import progress
from pith.ui.terminal import diffs
from pith.ui.terminal.rows import ACCENT, chop, crop, literal, seconds, wrap

LIVE_LINES = 5
MOST_UNSEEN = 200_000  # characters of a running command's output that are kept for Ctrl-O
LINES_AFTER_SUCCESS, LINES_AFTER_FAILURE, LINES_OF_USER_COMMAND = 3, 6, 200
ROWS_OF_DIFF = 30
BAR, WRAPPED = Text("  │ ", "dim"), Text("  ↪ ", "dim")
MARKS = {"ok": ("✓", "green"), "error": ("✗", "red"), "refused": ("✗", "yellow"), "denied": ("✗", "yellow")}
OUTCOMES = {
    "error": "failed",
    "refused": "refused",
    "denied": "not allowed",
    "skipped": "not run",
    "unknown": "cut short",
}


def spinner() -> str:
    return "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(time.monotonic() * 10) % 10]


class RunningCall:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.began = time.monotonic()
        self.inner_calls = 0  # of a sub-agent
        self.is_command = "command" in call.arguments  # or a sub-agent that has run one
        self._output = ""
        self._unseen = ""
        self._inner: deque[str] = deque(maxlen=LIVE_LINES)

    def add_output(self, text: str) -> None:
        self._output = (self._output + text)[-8000:]
        self._unseen = (self._unseen + text)[-MOST_UNSEEN:]
        self.is_command = True

    def new_output(self, width: int) -> list[Text]:
        """What it has printed since this was last asked. Nothing, if that is nothing."""
        text, self._unseen = self._unseen, ""
        if not (shown := plain(text).strip("\n")):
            return []
        cut = [Text("… earlier output is left out", "dim")] if len(text) == MOST_UNSEEN else []
        head = chop(f"{self.call.name} {one_line(subject(self.call), 2000)} (running)", "bold", width)
        return [*head, *cut, *map(literal, shown.split("\n"))]

    def add_inner(self, name: str, event: events.Event) -> None:
        if isinstance(event, events.CallStarted):
            self.inner_calls += 1
        elif isinstance(event, events.CallOutput):
            self.add_output(event.text)
        if line := progress(event):
            self._inner.append(f"{name}: {one_line(line.removeprefix('> ').removeprefix('pith: '), 200)}")

    def draw(self, width: int) -> list[Text]:
        timer = Text(seconds(time.monotonic() - self.began), "dim")
        return [title(Text(spinner(), ACCENT), self.call, [timer], width), *self.last_lines(width)]

    def last_lines(self, width: int) -> list[Text]:
        lines = self._inner or plain(self._output).rstrip().split("\n")[-LIVE_LINES:]
        return _excerpt(list(lines), width) if any(lines) else []


def title(mark: Text, call: Call, facts: list[Text], width: int) -> Text:
    """The subject gives way, so that the facts always fit."""
    after = Text.assemble(*(Text.assemble((" · ", "dim"), fact) for fact in facts if fact))
    name = literal(one_line(call.name, 60), "bold")
    head = Text.assemble(mark, " ", name, " ", literal(one_line(subject(call), 400)))
    head.rstrip()
    return Text.assemble(crop(head, max(width - after.cell_len, 12)), after)


def finished(call: Call, result: Result, running: RunningCall | None, width: int, diff_shown: bool) -> list[Text]:
    lines = result.text.strip("\n").split("\n")
    fact = Text(OUTCOMES.get(result.status, ""), "dim")
    under: list[Text] = []
    if result.diff:
        fact = diffs.line_counts(result.diff)
        under = [] if diff_shown else diffs.draw(result.diff, width, names=False, most=ROWS_OF_DIFF)
        if len(under) > ROWS_OF_DIFF:
            under[ROWS_OF_DIFF:] = [Text("  … Ctrl-O shows the rest", "dim")]
    elif running and "command" in call.arguments:
        fact, under = _command(call, result, running, fact, width)
    elif result.status in ("error", "refused", "denied") or "question" in call.arguments:
        under = wrap(literal(one_line(lines[0], 3 * width), "dim"), width, BAR, BAR)
    elif result.status == "ok" and running and running.inner_calls:
        fact = Text(count(running.inner_calls, "call"), "dim")
    elif result.status == "ok" and not subject(call):
        fact = literal(one_line(lines[0], width // 2), "dim")
    elif result.status == "ok" and len(lines) > 1:
        fact = Text(count(len(lines), "line"), "dim")
    span = time.monotonic() - running.began if running else 0
    timer = Text(seconds(span) if span >= 0.05 else "", "dim")
    return [title(Text(*MARKS.get(result.status, ("■", "yellow"))), call, [fact, timer], width), *under]


def expanded(call: Call, result: Result, width: int) -> list[Text]:
    rows = chop(f"{call.name} {one_line(subject(call), 2000)}", "bold", width)
    if result.diff:
        return rows + diffs.draw(result.diff, width, names=False)
    return rows + [literal(line) for line in result.text.split("\n")]


def _command(call: Call, result: Result, running: RunningCall, fact: Text, width: int) -> tuple[Text, list[Text]]:
    """How it ended goes in the title, and what follows the output is meant for the model."""
    details, lines = result.details, result.text.strip("\n").split("\n")
    if job := details.get("job"):
        return Text(f"now job {job} (/jobs)", ACCENT), running.last_lines(width)
    if result.status == "unknown":
        return fact, running.last_lines(width)
    if "exit_code" in details:
        code = details["exit_code"]
        fact = Text("timed out" if code is None else f"exit code {code}" if code else "", "red")
    if (end := details.get("output_chars")) is not None:
        lines = result.text[:end].strip("\n").split("\n") if end else []
    if call.name == user_command.NAME:
        most = LINES_OF_USER_COMMAND
        shown = [row for line in lines[-most:] for row in chop(line, "", width, BAR, WRAPPED)]
    else:
        most = LINES_AFTER_SUCCESS if result.status == "ok" else LINES_AFTER_FAILURE
        lines = [line for line in lines if line.strip()]
        shown = _excerpt(lines[-most:], width)
    if len(lines) > most:
        shown[:0] = _excerpt([f"… {count(len(lines) - most, 'earlier line')} (Ctrl-O)"], width)
    return fact, shown


def _excerpt(lines: list[str], width: int) -> list[Text]:
    return [crop(Text.assemble(BAR, literal(line[: 4 * width], "dim")), width) for line in lines]
