"""The keys. Those for editing a line, and Ctrl-R, are prompt_toolkit's own."""

from prompt_toolkit.application import get_app
from prompt_toolkit.filters import Condition, has_completions, has_focus, is_searching
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from pith import Answer, CommandError
from pith.plugins.shell.jobs import Jobs
from pith.ui.interactive.conversation import Line
from pith.ui.terminal import pictures
from pith.ui.terminal.interface import Interface

HELP = """\
Enter         Send; while pith works, steer it at its next step
Alt-Enter     New line; so does \\ and then Enter
Esc           Interrupt
Ctrl-C        Clear the draft, or else interrupt
Ctrl-D        Exit
Shift-Tab     Next mode
Ctrl-O        Show the running command's output, or else the last one whole; again, the one before
Ctrl-B        Send the running command to the background (in tmux, press it twice)
Up, Ctrl-R    Go back through what you typed, or search it
Ctrl-G        Write the message in $EDITOR
Ctrl-V        Paste a picture; or drag its file here
@path         Attach a file or a picture
!command      Run a shell command yourself"""
SHIFT_ENTER = ("\x1b[13;2u", "\x1b[27;2;13~")  # from the terminals that can tell it from Enter


def bindings(ui: Interface) -> KeyBindings:
    for sequence in SHIFT_ENTER:
        ANSI_SEQUENCES[sequence] = Keys.ControlM
    keys = KeyBindings()
    _anywhere(keys, ui)
    _in_the_draft(keys, ui)
    _in_a_question(keys, ui)
    return keys


def _anywhere(keys: KeyBindings, ui: Interface) -> None:
    # Alt-x arrives as Esc and x in one read. An Esc with nothing behind it need not wait to find out.
    alone = Condition(lambda: not get_app().key_processor.input_queue)

    @keys.add("escape", filter=~is_searching, eager=alone)
    def escape(event: KeyPressEvent) -> None:
        if len(event.key_processor.key_buffer) > 1:
            return
        if event.current_buffer.complete_state:
            event.current_buffer.cancel_completion()
        else:
            ui.interrupt()

    @keys.add("c-c", filter=~is_searching)
    @keys.add("<sigint>")
    def clear_or_interrupt(event: KeyPressEvent) -> None:
        if not event.current_buffer.text:
            ui.status.hint = "" if ui.tasks.busy else "Ctrl-D exits."
            ui.interrupt()
        elif event.current_buffer is ui.draft.buffer:
            ui.draft.take()  # Up brings it back
        else:
            event.current_buffer.reset()

    @keys.add("c-d", filter=~is_searching & Condition(lambda: not get_app().current_buffer.text))
    def leave(_: KeyPressEvent) -> None:
        ui.leave()

    @keys.add(Keys.BracketedPaste)
    def paste(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text(ui.draft.fold(event.data))

    @keys.add("s-tab", filter=~has_completions)
    def next_mode(_: KeyPressEvent) -> None:
        ui.tasks.in_background(ui.next_mode())

    @keys.add("c-o")
    def expand(_: KeyPressEvent) -> None:
        if not ui.transcript.expand():
            ui.status.hint = "There is no more output to show."

    @keys.add("c-l")
    def clear_screen(_: KeyPressEvent) -> None:
        ui.clear()

    @keys.add("c-b", filter=Condition(lambda: ui.can_send_to_background))
    def send_to_background(_: KeyPressEvent) -> None:
        ui.conversation.agent.state(Jobs).send_to_background()

    @keys.add("c-z")
    def suspend(event: KeyPressEvent) -> None:
        event.app.suspend_to_background()


def _in_the_draft(keys: KeyBindings, ui: Interface) -> None:
    draft, buffer = ui.draft, ui.draft.buffer
    here = has_focus(buffer)

    @keys.add("enter", filter=here)
    def send(event: KeyPressEvent) -> None:
        chosen = buffer.complete_state and buffer.complete_state.current_completion
        if event.data in SHIFT_ENTER:
            buffer.insert_text("\n")
        elif buffer.document.char_before_cursor == "\\" and buffer.cursor_position:
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif chosen and chosen.text.startswith("@"):
            buffer.insert_text("" if chosen.text.endswith("/") else " ")
            buffer.complete_state = None
        elif buffer.text.strip():
            ui.tasks.submit(draft.take())

    @keys.add("escape", "enter", filter=here)
    def new_line(_: KeyPressEvent) -> None:
        buffer.insert_text("\n")

    @keys.add("tab", filter=here)
    def complete(_: KeyPressEvent) -> None:
        if not (state := buffer.complete_state):
            buffer.start_completion(select_first=True)
        elif len(state.completions) == 1:
            buffer.apply_completion(only := state.completions[0])
            buffer.insert_text("" if only.text.endswith("/") else " ")
        else:
            buffer.complete_next()

    @keys.add("up", filter=here & Condition(lambda: bool(ui.tasks.queued) and not buffer.text))
    def edit_what_is_queued(_: KeyPressEvent) -> None:
        ui.tasks.take_back()

    @keys.add("backspace", filter=here & Condition(lambda: buffer.document.text_before_cursor.endswith("]")))
    def backspace(_: KeyPressEvent) -> None:
        draft.backspace()

    @keys.add(Keys.BracketedPaste, filter=here)
    def paste(event: KeyPressEvent) -> None:
        draft.paste(event.data)

    @keys.add("c-v", filter=here)
    async def paste_picture(_: KeyPressEvent) -> None:
        try:
            draft.add_picture(await pictures.from_clipboard(ui.conversation.agent.workspace.folders.spill))
        except CommandError as error:
            ui.status.hint = str(error)

    @keys.add("c-g", filter=here)
    @keys.add("c-x", "c-e", filter=here)
    def edit_outside(_: KeyPressEvent) -> None:
        draft.edit_outside()


def _in_a_question(keys: KeyBindings, ui: Interface) -> None:
    here = has_focus(ui.reply)

    @keys.add("enter", filter=here)
    def accept(_: KeyPressEvent) -> None:
        line = Line(words := ui.reply.text.strip(), words)
        if ui.tasks.runs_at_once(line):  # such as /mode, which is no reason for a no
            ui.reply.reset()
            ui.tasks.submit(line)
        elif ui.dialog:
            ui.reply.text = ui.draft.unfold(ui.reply.text)
            ui.dialog.accept()

    def answer_by_number(event: KeyPressEvent) -> None:
        more_follows = bool(event.key_processor.input_queue)
        if ui.dialog and not more_follows and (option := ui.dialog.numbered(event.data)):
            ui.dialog.resolve(Answer(option))
        else:
            ui.reply.insert_text(event.data)

    for digit in "123456789":
        keys.add(digit, filter=here)(answer_by_number)

    @keys.add("up", filter=here)
    @keys.add("c-p", filter=here)
    @keys.add("down", filter=here)
    @keys.add("c-n", filter=here)
    @keys.add("tab", filter=here)
    def move(event: KeyPressEvent) -> None:
        if ui.dialog:
            ui.dialog.move(-1 if event.key_sequence[0].key in (Keys.Up, Keys.ControlP) else 1)
