"""Events in, rows out: final ones for the scrollback, and live ones that are redrawn above the prompt."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

from rich.text import Text

from pith import Call, Reply, Result, events
from pith.host.words import count
from pith.plugins.subagents.child import SubagentEvent
from pith.ui.lines import is_routine
from pith.ui.terminal import calls, diffs
from pith.ui.terminal.markdown import MarkdownStream
from pith.ui.terminal.rows import ACCENT, columns, literal, seconds, wrap

LINES_OF_ECHO = 12
NOTICES = {"info": ("· ", "dim"), "warning": ("! ", "yellow"), "error": ("✗ ", "red")}


class Transcript:
    def __init__(self, put: Callable[[list[Text]], None], width: Callable[[], int]) -> None:
        self._put, self._width = put, width
        self.last_reply = ""
        self.diff_shown = ""  # already in the scrollback, from the question about it
        self._running: dict[str, calls.RunningCall] = {}
        self._markdown: MarkdownStream | None = None
        self._streamed = False
        self._thought: list[str] = []
        self._thinking_since = 0.0
        self._folded: deque[Callable[[int], list[Text]]] = deque(maxlen=50)
        self._last_kind = "blank"

    @property
    def shows_activity(self) -> bool:
        return bool(self._running or self._thought)

    def handle(self, event: events.Event) -> None:
        match event:
            case events.ReasoningDelta(text):
                self._thinking_since = self._thinking_since if self._thought else time.monotonic()
                self._thought.append(text)
            case events.TextDelta(text) if text:
                self._end_thought()
                self._markdown, self._streamed = self._markdown or MarkdownStream(), True
                self.add("prose", self._markdown.feed(text, self._width()))
            case events.Restarted():
                if self._end_reply():
                    self.notice("The reply above was cut off, and starts again.")
            case events.Replied(reply):
                self._replied(reply)
            case events.CallStarted(call):
                self._running[call.id] = calls.RunningCall(call)
            case events.CallOutput(call_id, text) if call_id in self._running:
                self._running[call_id].add_output(text)
            case SubagentEvent() if event.call_id in self._running:
                self._running[event.call_id].add_inner(event.name, event.event)
            case events.CallFinished(call, result):
                self._finished(call, result)
            case events.Notice(_, text, level) if not is_routine(event):
                self._end_thought()
                self.notice(text, level)
            case events.TurnEnded(outcome):
                self._end_reply()
                self._running.clear()
                if outcome.status not in ("done", "refused"):
                    self.notice(outcome.reason, "error" if outcome.status == "error" else "warning")

    def live(self, width: int) -> list[Text]:
        kind, rows = "prose", self._markdown.preview(width) if self._markdown else []
        if self._thought:
            timer = seconds(time.monotonic() - self._thinking_since)
            words = literal(" ".join("".join(self._thought[-400:])[-4 * width :].split()), "dim italic")
            head = Text.assemble((calls.spinner(), ACCENT), (f" thinking · {timer}", "dim"))
            kind, rows = "step", [*rows, head, *wrap(words, width, calls.BAR, calls.BAR)[-2:]]
        elif self._running:
            kind, rows = "step", [row for running in self._running.values() for row in running.draw(width)]
        return [Text(), *rows] if rows and self._last_kind not in (kind, "blank") else rows

    def add(self, kind: str, rows: list[Text]) -> None:
        """A blank row separates things of different kinds, and never two of them."""
        for row in rows:
            blank = not row.plain.strip()
            if blank and kind == "prose" and self._last_kind != "prose":
                continue
            self._put([row] if self._last_kind in (kind, "blank") else [Text(), row])
            self._last_kind = kind

    def gap(self) -> None:
        if self._last_kind != "blank":
            self._put([Text()])
            self._last_kind = "blank"

    def notice(self, text: str, level: str = "info") -> None:
        mark, style = NOTICES[level]
        self.add("step", wrap(literal(text.strip(), style), self._width(), Text(mark, style)))

    def echo(self, text: str) -> None:
        lines = text.split("\n")
        if len(lines) > LINES_OF_ECHO:
            lines[LINES_OF_ECHO - 1 :] = [f"… {count(len(lines) - LINES_OF_ECHO + 1, 'more line')}"]
        self.gap()
        self.add("user", wrap(literal("\n".join(lines), "bold"), self._width(), Text("› ", f"bold {ACCENT}")))

    def say(self, text: str) -> None:
        width = self._width()
        lines = text.rstrip().split("\n")
        rows = diffs.draw(text, width) if diffs.is_diff(text) else [r for line in lines for r in columns(line, width)]
        self.add("answer", rows)

    def expand(self) -> bool:
        """Print a running command's output so far, or else the newest output that has not been shown whole."""
        if commands := [running for running in self._running.values() if running.is_command]:
            rows = [row for running in commands for row in running.new_output(self._width())]
        else:
            rows = self._folded.pop()(self._width()) if self._folded else []
        if rows:
            self.gap()
            self.add("expanded", rows)
        return bool(rows)

    def _replied(self, reply: Reply) -> None:
        if not self._streamed:  # a wrapper may hold the text back until it has seen it all
            self.handle(events.TextDelta(reply.text))
        self._end_reply()
        self.last_reply = reply.text
        if reply.stop == "length":
            self.notice("The reply was cut off at the output limit.", "warning")

    def _finished(self, call: Call, result: Result) -> None:
        running, shown = self._running.pop(call.id, None), self.diff_shown.strip() == result.diff.strip()
        self.diff_shown = ""
        self.add("step", calls.finished(call, result, running, self._width(), shown))
        self._folded.append(partial(calls.expanded, call, result))

    def _end_thought(self) -> None:
        text, self._thought = "".join(self._thought).strip(), []
        if text:
            self.notice(f"thought for {seconds(max(time.monotonic() - self._thinking_since, 0.1))} (Ctrl-O)")
            self._folded.append(lambda width: wrap(literal(text, "dim italic"), width))

    def _end_reply(self) -> bool:
        """Says whether any text had been shown."""
        if self._markdown:
            self.add("prose", self._markdown.finish(self._width()))
        self._end_thought()
        streamed, self._markdown, self._streamed = self._streamed, None, False
        return streamed
