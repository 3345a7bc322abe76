"""The interactive interface. It draws inline, so scrollback, selection and search stay the terminal's own.

`transcript` turns events into rows, `screen` puts rows and the prompt on the terminal, and `app` joins them to keys.
"""

from __future__ import annotations

import argparse
import os
import sys
from importlib import import_module


def main(flags: argparse.Namespace) -> int:
    return int(import_module("pith.ui.terminal.app" if can_draw() else "pith.ui.interactive.plain").main(flags))


def can_draw() -> bool:
    attached = sys.stdin.isatty() and sys.stdout.isatty()
    capable = os.environ.get("TERM", "dumb").lower() not in ("", "dumb", "unknown")
    return attached and capable and sys.stdout.encoding.lower().replace("-", "") == "utf8"
