"""`pith redo`: bring back what `pith undo` took."""

from pith.ui.cli.undo import run


def main(arguments: list[str]) -> int:
    return run("redo", "Bring back the changes that were undone last.", arguments)
