"""Has the model write one suspect line again, from the lines before it. Shown the wrong line, it would copy it."""

import re
import time
from collections.abc import AsyncGenerator, Mapping

from pith import UserMessage
from pith.host.code import comments
from pith.plugins.guided import prompts
from pith.plugins.guided.asking import Asker
from pith.plugins.guided.places import Place
from pith.plugins.guided.small_edits import Edit
from pith.plugins.verify.project import Project

SECONDS = 25  # for one pass
# The start of a line, which holds the model to the same statement
_START = re.compile(
    r"\s*(?:(?:\} )?(?:else if|elif|if|while|return|yield|for \w+ in)\b|[^=(]+ =(?= )|[^=(]+(?= \S=)|\S\w*)"
)


class LineRewrites:
    """Every request extends the same prompt, so a server that keeps it reads only a line or two each time."""

    def __init__(
        self, asker: Asker, project: Project, place: Place, task: str, failure: str, suspicion: Mapping[int, float]
    ) -> None:
        self._asker, self._project, self._place = asker, project, place
        self._prompt = UserMessage(prompts.to_write_again(project, place, task, failure))
        self._rows = prompts.bare_lines(place, project.shown(place.file))
        # Not the function's head, nor a line such as `else:` or `}`
        lines = [at for at, row in self._rows.items() if at > place.first and len(re.findall(r"\w+", row)) > 1]
        ran = [at for at in lines if suspicion.get(at)] or lines
        self._lines = sorted(ran, key=lambda at: -round(suspicion.get(at, 0), 1))
        self._asked = 0
        self._seen = set(self._rows.items())

    def __bool__(self) -> bool:
        return bool(self._lines) and self._asker.can_continue

    async def next_pass(self) -> AsyncGenerator[Edit, None]:
        """Goes on where the last pass ended, and takes each line once at most."""
        place, deadline = self._place, time.monotonic() + SECONDS
        for _ in self._lines:
            if time.monotonic() > deadline or not self:
                return
            rounds, position = divmod(self._asked, len(self._lines))
            line, self._asked = self._lines[position], self._asked + 1
            old = self._rows[line]
            start = next(_START.finditer(old))[0]
            before = [row for at, row in self._rows.items() if at < line]
            opening = prompts.opened(place, [*before, start])
            new = start + await self._asker.finish_line([self._prompt], 0.9 if rounds else 0.1, opening)
            new = comments.stripped(place.file, [new])[0]
            rows = self._project.text(place.file).split("\n")
            if (line, new) not in self._seen and new != start and rows[line - 1].startswith(old):  # not a masked one
                self._seen.add((line, new))
                rows[line - 1] = new + rows[line - 1][len(old) :]
                yield Edit(place, line, "\n".join(rows))
