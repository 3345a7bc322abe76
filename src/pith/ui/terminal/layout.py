"""The part of the screen that is redrawn: live rows, then the prompt, then a menu or the status line."""

import time
from collections.abc import Callable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, has_completions, is_searching
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    VSplit,
    Window,
)
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, TabsProcessor
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar
from rich.cells import cell_len
from rich.text import Text

from pith.host.words import one_line
from pith.ui.terminal.calls import spinner
from pith.ui.terminal.interface import Interface
from pith.ui.terminal.rows import ACCENT, ansi, crop, literal, seconds

DRAFT_ROWS, MENU_ROWS, QUEUED_ROWS = 10, 8, 4
STYLE = Style.from_dict(
    {
        "mark": f"bold ansi{ACCENT}",
        "placeholder": "dim",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": f"bg:default ansi{ACCENT} bold noreverse",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": "bg:default fg:default",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:default",
        "search-toolbar": "nobold",
        "control-character": "fg:default reverse",
    }
)


class View:
    def __init__(self, ui: Interface) -> None:
        self._ui = ui
        self._live: list[Text] = []
        answering = Condition(lambda: bool(ui.dialog and ui.dialog.listening))
        search = SearchToolbar(backward_search_prompt="  search history: ", ignore_case=True)
        draft = self._editor(ui.draft.buffer, self._draft_placeholder, search)
        reply = self._editor(ui.reply, lambda: ui.dialog.placeholder if ui.dialog else "", None)
        footer = FormattedTextControl(lambda: ANSI(ansi(self._footer())))
        parts: list[AnyContainer] = [
            Window(FormattedTextControl(lambda: ANSI(ansi(self._live))), dont_extend_height=True),
            ConditionalContainer(draft, ~answering),
            ConditionalContainer(reply, answering),
            search,
            VSplit([Window(width=1, height=0), CompletionsMenu(max_height=MENU_ROWS)]),
            ConditionalContainer(Window(footer, dont_extend_height=True), ~has_completions & ~is_searching),
        ]
        self.layout = Layout(HSplit(parts, align=VerticalAlign.TOP), focused_element=draft)

    def prepare(self) -> list[int]:
        """Before each frame. Live rows must never scroll off the top, where they could not be erased."""
        ui, width = self._ui, self._ui.screen.width
        buffer = ui.reply if ui.dialog and ui.dialog.listening else ui.draft.buffer
        typed = min(sum(cell_len(line) // (width - 2) + 1 for line in buffer.document.lines), self._draft_rows())
        below = MENU_ROWS if buffer.complete_state else len(self._footer())
        room = max(ui.screen.get_size().rows - typed - below - 1, 1)
        self._live = (self._question(width, room) if ui.dialog else self._progress(width, room))[-room:]
        across = width - 1  # of the draft's text, in one row
        lines = [cell_len(line) for line in buffer.document.text_before_cursor.split("\n")[-typed:]]
        draft = [2 + min(size - at, across) for size in lines for at in range(0, size + 1, across)]
        return [row.cell_len for row in self._live] + draft[-typed:]

    def _question(self, width: int, room: int) -> list[Text]:
        dialog = self._ui.dialog
        assert dialog
        dialog.drawn()
        if not dialog.detail_printed and len(dialog.detail(width)) + len(dialog.menu(width)) + 3 > room:
            self._ui.print_detail(dialog)
        if not dialog.compact_menu and len(dialog.menu(width)) + 2 > room:
            self._ui.transcript.add("question", dialog.whole(width))
            dialog.compact_menu = True
        detail = [] if dialog.detail_printed or not dialog.detail(width) else [*dialog.detail(width), Text()]
        return [Text(), *detail, *dialog.menu(width, room - 4), Text()]

    def _progress(self, width: int, room: int) -> list[Text]:
        ui = self._ui
        rows, span = ui.transcript.live(width), time.monotonic() - ui.tasks.began
        if ui.tasks.busy and (ui.tasks.interrupted_at or (span > 0.15 and not ui.transcript.shows_activity)):
            doing = "stopping" if ui.tasks.interrupted_at else "working"
            rows += [Text(), Text.assemble((spinner(), ACCENT), (f" {doing} · {seconds(span)}", "dim"))]
        if ui.tasks.side_commands:
            rows += [Text(), Text("  waiting for the side answer", "dim")]
        if (todo := ui.status.todo(width)) and len(rows) + len(todo) + 2 <= room:
            rows += [Text(), *todo]
        if queued := ui.tasks.queued[-QUEUED_ROWS:]:
            labels = (Text.assemble(("  queued: ", ACCENT), literal(one_line(line.typed, width))) for line in queued)
            rows += [Text(), *(crop(label, width) for label in labels)]
        return [*rows, Text()]

    def _footer(self) -> list[Text]:
        dialog, width = self._ui.dialog, self._ui.screen.width
        status = self._ui.status.line(width, self._ui.conversation.agent.workspace.directory)
        if not dialog:
            return [status]
        keys = "↑↓ choose · Enter answers · Esc cancels" if dialog.question.options else "Enter answers · Esc cancels"
        if dialog.numbered("1"):
            keys = f"1-{len(dialog.question.options)} or Enter answers · ↑↓ choose · Esc cancels"
        waiting = "The question waits until you pause." if self._ui.draft.buffer.text else ""
        return [crop(Text(f"  {keys if dialog.listening else waiting}", "dim"), width), status]

    def _draft_placeholder(self) -> str:
        tasks = self._ui.tasks
        if self._ui.dialog or not tasks.busy or time.monotonic() - tasks.began < 0.15:
            return ""
        hint = "Up edits what is queued · Esc interrupts" if tasks.queued else "Type to steer · Esc interrupts"
        return f"{hint} · Ctrl-B sends it to the background" if self._ui.can_send_to_background else hint

    def _draft_rows(self) -> int:
        return max(1, min(DRAFT_ROWS, self._ui.screen.get_size().rows // 3))

    def _editor(self, buffer: Buffer, placeholder: Callable[[], str], search: SearchToolbar | None) -> Window:
        hint = AfterInput(placeholder, style="class:placeholder")
        empty = Condition(lambda: not buffer.text) & ~is_searching
        control = BufferControl(
            buffer,
            input_processors=[TabsProcessor(char1=" ", char2=" "), ConditionalProcessor(hint, empty)],
            search_buffer_control=search.control if search else None,
            preview_search=True,
        )
        return Window(
            control,
            height=lambda: Dimension(min=1, max=self._draft_rows()),
            wrap_lines=True,
            dont_extend_height=True,
            get_line_prefix=lambda line, wraps: [("class:mark", "  " if line or wraps else "› ")],
        )
