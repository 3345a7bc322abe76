"""Draws the progress of a download or a conversion on stderr."""

import shutil
import sys

from pith.core.events import Event, State
from pith.ui.lines import visible

WIDTH = 20
SMALLEST_SHOWN = 1_000_000


class Bar:
    """A listener. On a terminal it redraws one line; elsewhere it prints one for each tenth."""

    def __init__(self) -> None:
        self._shown: tuple[str, int] | None = None

    def __call__(self, event: Event) -> None:
        if not (isinstance(event, State) and event.key == "download"):
            return
        name, done, total = visible(event.value["name"]), event.value["done"], event.value["total"]
        if max(done, total) < SMALLEST_SHOWN:
            return
        share = min(1, done / total) if total else 0
        amount = f"{share:4.0%} of {total / 1e6:,.0f} MB" if total else f"{done / 1e6:,.0f} MB"
        if sys.stderr.isatty():
            line = f"[{'#' * int(share * WIDTH):<{WIDTH}}] {amount}  {name}"[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line}\x1b[K", end="\n" if done == total else "", file=sys.stderr, flush=True)
        elif (tenth := (name, int(share * 10))) != self._shown:
            self._shown = tenth
            print(f"pith: {name}: {amount.strip()}", file=sys.stderr, flush=True)
