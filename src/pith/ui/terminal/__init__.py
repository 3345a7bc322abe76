"""The interactive interface. It draws inline, so scrollback, selection and search stay the terminal's own.

`transcript` turns events into rows, `screen` puts rows and the prompt on the terminal, and `interface` joins them.
"""

import argparse
import asyncio
import os
import sys

from prompt_toolkit.application import Application
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.output import ColorDepth

from pith.ui.terminal import keys, layout
from pith.ui.terminal.interface import Interface
from pith.ui.terminal.screen import PasteParser

FRAME_SECONDS = 0.025


def main(flags: argparse.Namespace) -> int:
    ui = Interface(flags, keys.HELP)
    view, keyboard = layout.View(ui), Vt100Input(sys.stdin)
    keyboard.vt100_parser = PasteParser(keyboard.vt100_parser.feed_key_callback)
    ui.app = Application(
        view.layout,
        layout.STYLE,
        key_bindings=keys.bindings(ui),
        color_depth=ColorDepth.MONOCHROME if os.environ.get("NO_COLOR") else ColorDepth.ANSI_COLORS_ONLY,
        erase_when_done=True,
        min_redraw_interval=FRAME_SECONDS,
        terminal_size_polling_interval=None,
        input=keyboard,
        output=ui.screen,
    )
    ui.app.ttimeoutlen = 0.02  # how long an Esc waits for the rest of an arrow key's bytes
    ui.app.key_processor.after_key_press += lambda _: ui.dialog.key_pressed() if ui.dialog else None
    ui.app.key_processor.before_key_press += lambda _: setattr(ui.status, "hint", "")
    ui.screen.attach(ui.app, view.prepare)
    return asyncio.run(ui.run())
