"""The seams. A hook is a function, plain or async, and returning None always means "go on"."""

import inspect
from bisect import insort
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from pith.core.events import Notice
from pith.core.journal import JournalError
from pith.core.messages import Json, Value
from pith.core.model import ModelError
from pith.core.tools import ToolError

T = TypeVar("T")
Hook = Callable[..., Any]
Order = Literal["first", "normal", "last"]
Seam = Literal[
    "session_start",  # ()
    "turn_start",  # (UserMessage) -> UserMessage | Refusal
    "before_request",  # (Request) -> Request
    "after_reply",  # (Reply) -> Reply
    "unwrap_call",  # (Call) -> Call
    "rewrite_call",  # (Call) -> Call, not yet validated
    "before_tool",  # (Action) -> Allow | Call | Refusal
    "ask_consent",  # (Action) -> Refusal
    "checkpoint",  # (Action) -> Refusal
    "after_tool",  # (Result, Call) -> Result
    "truncate",  # (Result) -> Result
    "before_stop",  # (Outcome) -> str, which sends the model back to work
    "before_compact",  # () -> str, which must survive
    "before_memory",  # (str) -> str | Refusal
    "turn_end",  # (Outcome) -> Outcome
    "branch",  # (), after the session has moved to another record
    "session_end",  # ()
]
# A guard that crashes refuses, so that a bug cannot let a call through.
GUARDS: set[Seam] = {"before_tool", "ask_consent", "checkpoint", "before_memory"}


class Allow(Value):
    """Spares the user a question. Any refusal still wins."""


class Refusal(Value):
    reason: str  # for the model: what was wrong, and what to try next
    wants_consent: bool = False
    details: Json = {}  # become the result's


class Registered(NamedTuple):
    run: Hook
    owner: str  # the plug-in whose setup added it; empty for the program's own
    order: Order


class Hooks:
    def __init__(self, report: Callable[[Notice], None]) -> None:
        self.at: dict[Seam, list[Registered]] = {seam: [] for seam in get_args(Seam)}
        self._report = report

    def add(self, seam: Seam, hook: Hook, owner: str = "", order: Order = "normal") -> None:
        """Hooks of the same order run as they were added, which for plug-ins is the order that they declare."""
        if seam not in self.at:
            raise ValueError(f"There is no seam {seam!r}. The seams are: {', '.join(self.at)}.")
        if order not in get_args(Order):
            raise ValueError(f"A hook's order is first, normal or last, not {order!r}.")
        if seam == "branch" and inspect.iscoroutinefunction(hook):
            raise ValueError("A branch hook must be a plain function, since branch() does not wait.")
        insort(self.at[seam], Registered(hook, owner, order), key=lambda one: get_args(Order).index(one.order))

    def remove(self, owner: str) -> None:
        for seam, hooks in self.at.items():
            self.at[seam] = [hook for hook in hooks if hook.owner != owner]

    async def call(self, seam: Seam, hook: Registered, *values: Any) -> Any:
        try:
            answer = hook.run(*values)
            answer = await answer if inspect.isawaitable(answer) else answer
        except (JournalError, ModelError, ToolError):
            raise
        except Exception as error:
            return self._crashed(seam, hook, error)
        return self._verdict(seam, answer) if seam in GUARDS else answer

    def notify(self, seam: Seam) -> None:
        for hook in self.at[seam]:
            try:
                hook.run()
            except Exception as error:
                self._crashed(seam, hook, error)

    def _crashed(self, seam: Seam, hook: Registered, error: Exception) -> Refusal | None:
        name = f"{hook.run.__module__}.{getattr(hook.run, '__name__', 'hook')}"
        text = f"The {seam} hook {name} crashed: {type(error).__name__}: {error}"
        self._report(Notice("hooks", text, "error"))
        return Refusal(text) if seam in GUARDS else None

    def _verdict(self, seam: Seam, answer: object) -> object:
        """A guard that returns False or a reason plainly means to refuse. Only before_memory passes a string on."""
        if answer is False or (isinstance(answer, str) and answer and seam != "before_memory"):
            return Refusal(answer or f"Not run: a {seam} hook refused it.")
        if not isinstance(answer, Value | str | None):
            text = f"A {seam} hook returned {answer!r:.60}. Return None to go on, or a Refusal to refuse."
            self._report(Notice("hooks", text, "warning"))
        return answer

    async def collect(self, seam: Seam) -> list[Any]:
        answers = [await self.call(seam, hook) for hook in self.at[seam]]
        return [answer for answer in answers if answer]

    async def pipe(self, seam: Seam, value: T, *more: Any) -> T:
        """Pass a value through each hook, which may hand back another of its type."""
        for hook in self.at[seam]:
            if isinstance(answer := await self.call(seam, hook, value, *more), type(value)):
                value = answer
        return value

    async def gate(self, seam: Seam, value: T, *more: Any) -> T | Refusal:
        """Like `pipe`, but a hook may also refuse."""
        for hook in self.at[seam]:
            if isinstance(answer := await self.call(seam, hook, value, *more), Refusal):
                return answer
            if isinstance(answer, type(value)):
                value = answer
        return value
