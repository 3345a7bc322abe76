from contextlib import aclosing
from dataclasses import dataclass

from pith import CodingAgent, Model, ModelError, Outcome, Plugin, Reply, Request, Stream, Usage
from pith.events import Notice, Restarted
from pith.host.words import one_line
from pith.models.errors import UnparsedCall

PLUGIN = Plugin(
    "unparsed_calls",
    "Tells the model when the server could not parse its tool call.",
    stage="model",
    after=["fallback"],
)
MOST_IN_A_ROW = 3


@dataclass
class _Mistakes:
    in_a_row: int = 0
    feedback: str | None = None  # on the newest reply


def setup(agent: CodingAgent) -> None:
    mistakes = _Mistakes()
    agent.wrap_model(lambda model: CatchingModel(model, mistakes))

    @agent.on("before_stop", order="first")
    def send_back(outcome: Outcome) -> str | None:
        feedback, mistakes.feedback = mistakes.feedback, None
        return feedback


class CatchingModel:
    """Turns the server's error into an empty reply, so that the feedback enters the history like any other."""

    def __init__(self, inner: Model, mistakes: _Mistakes) -> None:
        self.inner, self.info, self._mistakes = inner, inner.info, mistakes

    def stream(self, request: Request) -> Stream:
        return self._catching(request) if request.tools and request.may_call else self.inner.stream(request)

    async def _catching(self, request: Request) -> Stream:
        mistakes, began = self._mistakes, False
        earlier, mistakes.in_a_row, mistakes.feedback = mistakes.in_a_row, 0, None
        try:
            async with aclosing(self.inner.stream(request)) as items:
                async for item in items:
                    began |= not isinstance(item, Notice)
                    yield item
        except UnparsedCall as error:
            if earlier == MOST_IN_A_ROW:
                advice = "Reword the task, or choose another model."
                raise ModelError(f"{error} That happened {earlier + 1} times in a row. {advice}") from None
            written = f" It began: {one_line(error.written, 300)}" if error.written else ""
            mistakes.in_a_row = earlier + 1
            mistakes.feedback = (
                f"Your tool call could not be parsed, so nothing was run. The server said: {error.detail}.{written}\n"
                "Make the call again, to a listed tool and with valid arguments. If it was long, send less at a time."
            )
            if began:
                yield Restarted()
            yield Notice("repair", "The server could not parse the model's tool call, and the model was told.")
            yield Reply(usage=Usage(cost=0.0), model=self.info.name)
