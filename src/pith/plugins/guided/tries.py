"""The tries at one place: what each one asks, so that they differ and yet share the server's cached prompt."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Sequence
from functools import cache
from itertools import cycle

from pith import Message, Reply, UserMessage
from pith.host import tokens
from pith.host.code import comments
from pith.plugins.guided import candidates, places, prompts, splice
from pith.plugins.guided.asking import Asker
from pith.plugins.guided.candidates import Discarded, Repeated
from pith.plugins.guided.line_rewrites import LineRewrites
from pith.plugins.guided.places import Place
from pith.plugins.guided.prompts import Style
from pith.plugins.guided.reader import Reader
from pith.plugins.guided.small_edits import Edit

FIRST_TEMPERATURE, LATER_TEMPERATURE = 0.1, 0.8
NEW_CODE, CORRECTION = 1500, 300  # tokens that a reply may take beyond the code that it was shown
STYLES: tuple[Style, ...] = ("plain", "afresh", "explained", "plain", "afresh")
LINE_PASSES = (1, 4)  # the tries that rewrite single lines instead
MOST_EXAMPLES = 2


class Tries:
    """Each try starts from the first prompt, since a small model copies its own wrong code when shown it.

    The exception is a simple mistake, such as a syntax error or a new crash, which it can put right when told.
    """

    def __init__(
        self,
        asker: Asker,
        reader: Reader,
        place: Place,
        task: str,
        failure: str,
        lines: Callable[[], LineRewrites] | None = None,
        *,
        fixing: bool = True,
        related: Sequence[str] = (),
        unwritten: bool = False,
    ) -> None:
        project = reader.project
        self._asker, self._project, self.place, self._failure = asker, project, place, failure
        self._reader, self._related = reader, related  # other files to show
        self._lines = cache(lines) if lines else None  # made once the file may be shown
        self._hint = prompts.suspect_loop(project, place, failure)
        source, short = project.text(place.file), places.is_short(project, place.file)
        self._target = splice.Target(place, source, short, fixing, task, project.mask, unwritten)
        # With no test to judge it, code that is written afresh would only lose the cases that the old code handles.
        can_restart = bool(failure) and prompts.can_be_written_afresh(project, place)
        self._styles = cycle(style for style in STYLES if fixing and (style != "afresh" or can_restart))
        self._last: list[Message] = []  # the last request, and its reply
        self.is_unwritten = unwritten
        self._correction = ""
        self._examples: list[str] = []  # assertions that candidates failed, beyond the one in the prompt
        self._seen: set[str] = set()
        self._repeats = False
        self.count = 0

    def failed(self, failure: str, assertion: str, error: str) -> None:
        """Takes note of how the last candidate did. `error` is the kind of exception that it raised, if any."""
        if error not in self._failure or not self._failure:
            self._correction = f"That does not work. {failure}"
        elif assertion and assertion not in self._failure and assertion not in self._examples:
            self._examples = [*self._examples, assertion][:MOST_EXAMPLES]

    def has_errors(self, text: str, errors: str, *, may_return: bool) -> None:
        """Takes note of what a language server found in the last candidate."""
        self._correction = f"That has errors:\n{errors}"
        if may_return:
            self._seen.discard(comments.meaning(self.place.file, text))

    def line_pass(self) -> AsyncGenerator[Edit, None] | None:
        """The next try, if it is one of single lines."""
        if self.count not in LINE_PASSES or not self._lines or not self._lines():
            return None
        self.count += 1
        return self._lines().next_pass()

    async def next(self) -> str:
        """The file's new text. Raises Discarded."""
        target = self._target
        messages, style = self._messages(await self._reader.references(self.place, self._related))
        opening = "" if style == "explained" else prompts.opening(self._project, target)
        temperature = LATER_TEMPERATURE if self.count else FIRST_TEMPERATURE
        self.count += 1
        reply = await self._asker.ask(
            messages, temperature, self._room(), lambda code: bool(splice.replace_definitions(target, code)), opening
        )
        self._last, self._correction, self._repeats = [*messages, Reply(reply)], "", False
        try:
            text = candidates.from_reply(target, reply, "\n".join([self._failure, *self._examples]))
            if (meaning := comments.meaning(self.place.file, text)) in self._seen:
                raise Repeated("That was tried before.")
        except Discarded as fault:
            self._repeats = isinstance(fault, Repeated)
            self._correction = "" if self._repeats and self._target.repairing else str(fault)
            raise
        self._seen.add(meaning)
        return text

    def _messages(self, references: str) -> tuple[list[Message], Style]:
        project, place, target = self._project, self.place, self._target
        if self._correction and len(self._last) == 2:
            return [
                *self._last,
                UserMessage(f"{self._correction}\n\n{prompts.request(project, target, 'plain')}"),
            ], "plain"
        style: Style = next(self._styles, STYLES[0])
        while (
            style == "plain" and self._repeats and self._target.repairing
        ):  # asked the same way, it would repeat again
            style = next(self._styles)
        code = prompts.code(project, place, repairing=target.repairing, without_body=style == "afresh")
        # After the code, where a model that reads from left to right takes most notice of it
        failure = (self._failure + self._hint, prompts.examples(self._examples))
        parts = (target.task, references, code, *failure, prompts.request(project, target, style))
        return [UserMessage("\n\n".join(filter(None, parts)))], style

    def _room(self) -> int:
        place, target = self.place, self._target
        own = self._project.rows(place.file)[place.first - 1 : place.last]
        is_written = target.repairing and len(own) - len(comments.docstring(own)) > 2
        shown = tokens.of_text(target.source if target.shown_whole else "\n".join(own))
        return shown * 3 // 2 + (CORRECTION if is_written else NEW_CODE)
