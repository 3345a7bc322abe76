"""`pith redo`: bring back what `pith undo` took."""

from __future__ import annotations

from pith.ui.cli.undo import move


def main(arguments: list[str]) -> int:
    return move("redo", "Bring back the changes that were undone last.", arguments)
