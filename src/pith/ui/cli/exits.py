"""Exit codes, and the one line that says why."""

from __future__ import annotations

import sys

from pith.core.journal import JournalError
from pith.core.model import ModelError
from pith.host.settings import SettingsError
from pith.ui.lines import visible

CODES = {"done": 0, "error": 1, "stopped": 3, "refused": 4, "interrupted": 130}
USAGE = 2


def explain(error: Exception) -> int:
    """Print an error that the user can mend. Any other is our bug, and keeps its traceback."""
    if not isinstance(error, SettingsError | ModelError | JournalError | OSError):
        raise error
    print(f"pith: {visible(str(error))}", file=sys.stderr)
    return USAGE if isinstance(error, SettingsError) else CODES["error"]
