"""What is kept on show: the status line, and the to-do list."""

import time
from contextlib import suppress
from typing import Any

import msgspec
from rich.text import Text

from pith import events
from pith.host.words import count, one_line
from pith.ui.terminal.rows import ACCENT, crop, literal

MODES = {"ask": "dim", "edits": "green", "auto": "yellow", "plan": ACCENT, "yes": "bold red"}
TODO = {"completed": ("✓", "dim"), "in_progress": ("▸", "bold"), "pending": ("○", "")}
TODO_ROWS = 6
SHAPES: dict[str, Any] = {
    "todo": list[dict[str, str]],
    "context": dict[str, int],
    "cost": dict[str, float | None],
    "jobs": int,
    "prompt_progress": dict[str, int],
}


class Status:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.hint = ""  # stands in for the line until the next key
        self._speed = 0.0
        self._first_token: float | None = None

    def handle(self, event: events.Event) -> None:
        match event:
            case events.State(key, value):
                with suppress(msgspec.ValidationError):  # a plug-in's odd value must not break every frame
                    self.values[key] = msgspec.convert(value, SHAPES.get(key, Any) | None)
            case events.TextDelta() | events.ReasoningDelta():
                self._first_token = self._first_token or time.monotonic()
                self.values.pop("prompt_progress", None)
            case events.Replied() | events.StepStarted() | events.Restarted() | events.TurnEnded():
                span = time.monotonic() - self._first_token if self._first_token else 0
                if isinstance(event, events.Replied) and span > 0.1 and event.reply.usage.output > 1:
                    self._speed = (event.reply.usage.output - 1) / span
                self._first_token = None
                self.values.pop("prompt_progress", None)

    def line(self, width: int, directory: str = "") -> Text:
        """In a narrow window, the parts that matter least give way."""
        if self.hint:
            return crop(Text(f"  {self.hint}", "dim"), width)
        parts = {name: part for name, part in self._parts(width, directory).items() if part}
        for spare in ("speed", "cost", "model", "sandbox", "context", ""):
            line = Text.assemble("  ", Text.assemble((" · ", "dim")).join(parts.values()))
            if line.cell_len < width:
                break
            parts.pop(spare, None)
        return crop(line, width)

    def todo(self, width: int) -> list[Text]:
        """Nothing once all is done. Of a long list, the part around the present item."""
        items = self.values.get("todo") or []
        if not (unfinished := [at for at, item in enumerate(items) if item.get("status") != "completed"]):
            return []
        first = max(0, min(unfinished[0] - 1, len(items) - TODO_ROWS))
        rows = [Text(f"  To do · {len(items) - len(unfinished)} of {len(items)} done", "dim")]
        for item in items[first : first + TODO_ROWS]:
            mark, style = TODO.get(item.get("status", ""), TODO["pending"])
            rows.append(crop(literal(f"  {mark} {one_line(item.get('text', ''), width)}", style), width))
        return rows

    def _parts(self, width: int, directory: str) -> dict[str, Text | None]:
        get = self.values.get
        model, mode, sandbox = (str(get(key) or "") for key in ("model", "mode", "sandbox"))
        dollars = (get("cost") or {}).get("session")
        return {
            "model": crop(literal(model.rpartition("/")[2], "dim"), max(width // 3, 12)),
            "mode": literal(f"{mode} mode" if mode else "", MODES.get(mode, "dim")),
            "jobs": Text(count(jobs, "job"), ACCENT) if (jobs := get("jobs")) else None,
            "directory": _directory(directory, max(width // 3, 12)),
            "sandbox": Text("no sandbox", "yellow") if sandbox == "none" else literal(sandbox, "dim"),
            "context": _context(get("context")),
            "cost": Text(f"${dollars:.{2 if dollars >= 0.1 else 4}f}", "dim") if dollars else None,
            "speed": Text(f"{self._speed:.{0 if self._speed >= 10 else 1}f} tok/s", "dim") if self._speed else None,
            "progress": _progress(get("prompt_progress")),
        }


def _directory(directory: str, room: int) -> Text | None:
    """Of a long path, the end says most."""
    shown = directory if len(directory) <= room else f"…{directory[1 - room :]}"
    return literal(f"in {one_line(shown, room)}/", "yellow") if directory else None


def _context(context: dict[str, int] | None) -> Text | None:
    if not context or not (window := context.get("window")):
        return None
    share = context.get("used", 0) / window
    thousands = window // 1024 if window % 1024 == 0 and window % 1000 else round(window / 1000)
    return Text(f"{share:.0%} of {thousands}k", "yellow" if share > 0.8 else "dim")


def _progress(progress: dict[str, int] | None) -> Text | None:
    if not progress or not 0 <= progress.get("processed", -1) < progress.get("total", 0):
        return None
    return Text(f"reading prompt {progress['processed'] / progress['total']:.0%}", ACCENT)
