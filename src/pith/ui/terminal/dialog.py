"""A question on the screen. It takes no key until the user has had time to see it."""

import asyncio
from collections.abc import Callable

from prompt_toolkit.buffer import Buffer
from rich.text import Text

from pith import Answer, Question
from pith.host.words import path_from_root
from pith.ui import questions
from pith.ui.terminal import calls, diffs
from pith.ui.terminal.rows import ACCENT, chop, crop, literal, wrap

# Seconds without a key before a question listens. Someone in mid-sentence may not be looking at the screen.
QUIET_WHEN_IDLE, QUIET_WHEN_TYPING = 0.25, 1.0
OPTIONS_SHOWN = 8


class Dialog:
    def __init__(
        self, question: Question, reply: Buffer, typing: Callable[[], bool], ready: Callable[[], None]
    ) -> None:
        self.question = question
        self.answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self.listening = False
        self.detail_printed = False  # in the scrollback, rather than with the options
        self.compact_menu = False  # the options are in the scrollback too, and get one row each here
        self.searchable = not question.call and (
            isinstance(question, questions.Pick) or len(question.options) > OPTIONS_SHOWN
        )
        self._reply, self._typing, self._ready = reply, typing, ready
        self._marked: int | None = 0
        self._timer: asyncio.TimerHandle | None = None
        self._detail: tuple[int, list[Text]] = (0, [])

    def drawn(self) -> None:
        if not self._timer:
            self._wait_for_quiet()

    def key_pressed(self) -> None:
        """Until it listens, keys go on into the draft, and each starts the wait again."""
        if self._timer and not self.listening:
            self._wait_for_quiet()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def move(self, step: int) -> None:
        if not self.searchable:
            self._reply.reset()
        if options := self._options():
            self._marked = 0 if self._marked is None else (min(self._marked, len(options) - 1) + step) % len(options)

    def accept(self) -> None:
        words = self._reply.text.strip()
        if option := self._chosen():
            self.resolve(Answer(option))
        elif words:
            self.resolve(Answer(text=words))

    def numbered(self, key: str) -> str | None:
        """The option that this key picks at once. No letter does, since it may begin the user's own words."""
        ready = self.question.call and not self._reply.text and self._marked is not None
        return {str(at): option for at, option in enumerate(self.question.options, 1)}.get(key) if ready else None

    def resolve(self, answer: Answer | None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)

    def detail(self, width: int) -> list[Text]:
        """All of it: nothing that the user approves is cropped."""
        if self._detail[0] != width:
            text, call = self.question.detail.rstrip("\n"), self.question.call
            rows = [calls.title(Text("?", "bold yellow"), call, [], width)] if call else []
            if call and "command" in call.arguments:
                rows = [Text.assemble(("? ", "bold yellow"), literal(call.name, "bold"))]
            if diffs.is_diff(text) and not (call and "command" in call.arguments):
                rows += diffs.draw(text, width, names=not call or not _names_one_file(text, path_from_root(call)))
            elif text:
                rows += [row for line in text.split("\n") for row in chop(line, "", width, calls.BAR, calls.WRAPPED)]
            self._detail = width, rows
        return self._detail[1]

    def whole(self, width: int) -> list[Text]:
        """The question and its options, for the scrollback, when the window is too low for them."""
        rows = wrap(literal(self.question.text, "bold"), width)
        for number, option in enumerate(() if self.searchable else self.question.options, 1):
            rows += wrap(literal(option), width, f"  {number}. ")
        return rows

    def menu(self, width: int, most: int = OPTIONS_SHOWN) -> list[Text]:
        above = " (see above)" if self.detail_printed and self.question.call else ""
        rows = wrap(Text.assemble(literal(self.question.text, "bold"), (above, "dim")), width)
        rows = rows[-1:] if self.compact_menu else rows
        shown = max(1, min(most, OPTIONS_SHOWN)) if self.compact_menu else OPTIONS_SHOWN
        options, chosen = self._options(), self._chosen() if self.listening else None
        at = options.index(chosen) if chosen else 0
        first = max(0, min(at - shown // 2, len(options) - shown))
        for number, option in list(enumerate(options, 1))[first : first + shown]:
            style = f"bold {ACCENT}" if option == chosen else "" if self.listening else "dim"
            lead = Text(("❯ " if option == chosen else "  ") + ("" if self.searchable else f"{number}. "), style)
            label = literal(option.replace("\n", " "), style)
            one_row = self.searchable or self.compact_menu
            rows += [crop(Text.assemble(lead, label), width)] if one_row else wrap(label, width, lead)
        if len(options) > shown:
            rows.append(Text(f"  {at + 1} of {len(options)}", "dim"))
        return rows if options or not self.searchable else [*rows, Text("  Nothing matches.", "dim")]

    @property
    def placeholder(self) -> str:
        if self.searchable:
            return "Type to search"
        if self.question.call:
            return "Choose, or say what to do instead"
        return "Choose, or type your own answer" if self.question.options else "Your answer"

    def _options(self) -> list[str]:
        return questions.matching(self.question.options, self._reply.text if self.searchable else "")

    def _chosen(self) -> str | None:
        """What Enter would choose."""
        options = self._options()
        if self._reply.text.strip() and not self.searchable:
            return questions.named_option(self.question, self._reply.text)
        return options[min(self._marked, len(options) - 1)] if options and self._marked is not None else None

    def _wait_for_quiet(self) -> None:
        self.close()
        wait = QUIET_WHEN_TYPING if self._typing() else 0 if self.searchable else QUIET_WHEN_IDLE
        self._timer = asyncio.get_running_loop().call_later(wait, self._listen)

    def _listen(self) -> None:
        if self._typing():  # an Enter that was meant to send the draft must not mean yes
            self._marked = None
        self.listening = True
        self._ready()


def _names_one_file(diff: str, path: str) -> bool:
    """Whether the title has said it already. Through a link, the file that changes has another name."""
    return diff.startswith(f"--- {path}\n")
