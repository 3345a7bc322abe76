"""A session's state, and the verbs that hooks and tools act on it with."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from msgspec import Struct

from pith.core.context import Context
from pith.core.events import Answer, Event, Question, State, Status
from pith.core.filter import Filter
from pith.core.hooks import Hook, Hooks, Order, Seam
from pith.core.journal import Journal, Record
from pith.core.messages import Image, Usage, UserMessage
from pith.core.tools import Effects, Tool, describe

T = TypeVar("T")
F = TypeVar("F", bound=Hook)


class Turn(Struct):
    """The state of one task."""

    status: Status | Literal["running"] = "running"
    reason: str = ""
    final: bool = False  # no hook may send the model back to work
    denied: bool = False  # a call was not approved
    answer: str = ""
    steps: int = 0
    usage: Usage = Usage(cost=0.0)
    changed: set[str] = set()

    @property
    def running(self) -> bool:
        return self.status == "running"


class Session:
    def __init__(self, journal: Journal | None = None) -> None:
        self.journal = journal or Journal()
        self.context = Context(self.journal.branch())
        self.tools: dict[str, Tool] = {}
        self.hooks = Hooks(self.emit)
        self.filter = Filter()
        self.listeners: list[Callable[[Event], None]] = []
        self.answerer: Callable[[Question], Any] | None = None  # gives an Answer; may be async
        self.notes: list[UserMessage] = []
        self.turn = Turn()
        self.owner = ""  # the plug-in that is being set up, which owns what is added meanwhile
        self._asking = asyncio.Lock()

    def on(self, seam: Seam, *, order: Order = "normal") -> Callable[[F], F]:
        """Decorator: add a hook."""

        def add(hook: F) -> F:
            self.hooks.add(seam, hook, self.owner, order)
            return hook

        return add

    def tool(
        self,
        function: Hook | None = None,
        *,
        name: str | None = None,
        read_only: bool = False,
        effects: Callable[..., Effects] | None = None,
        preview: Callable[..., str] | None = None,
        listed: bool | None = None,
    ) -> Callable[[F], F]:
        """Decorator: offer a typed, documented function to the model."""

        def add(run: Any) -> Any:
            spec, validate = describe(run, name or run.__name__)
            declared = effects or (lambda **_: Effects(read_only=read_only))
            self.add_tool(Tool(spec, run, declared, validate, preview, listed, self.owner))
            return run

        return add(function) if function else add

    def add_tool(self, tool: Tool) -> None:
        self.tools[tool.spec.name] = tool

    async def ask(self, question: Question) -> Answer | None:
        """Put a question to the user. None means that nobody is there."""
        if not self.answerer:
            return None
        async with self._asking:
            answer = self.answerer(self.filter(question))
            return answer if isinstance(answer, Answer | None) else await answer

    def emit(self, event: Event) -> None:
        event = self.filter(event)
        for listener in self.listeners:
            listener(event)

    def note(self, text: str, *, by_user: bool = False, images: tuple[Image, ...] = ()) -> None:
        """Queue words for the model's next step. The user's own also keep the turn going."""
        self.notes.append(UserMessage(text, images, by_user))

    def record(self, kind: str, data: Any, *, sync: bool = False) -> Record:
        """Write to the journal. A plug-in's kinds begin with its name and a dot."""
        record = self.journal.append(kind, self.filter(data), sync=sync)
        self.context.apply(record)
        return record

    def records(self, kind: str, shape: type[T]) -> list[T]:
        """Read back this branch's records of one kind, oldest first."""
        return [record.read(shape) for record in self.journal.branch() if record.kind == kind]

    def branch(self, record_id: int) -> None:
        """Go on from an earlier record. What came after it stays in the journal."""
        if record_id not in self.journal.records:
            raise ValueError(f"Session {self.journal.id} has no record {record_id}.")
        self.journal.append("branch", {"left": self.journal.head}, parent=record_id, sync=True)
        self.context = Context(self.journal.branch())
        self.hooks.notify("branch")
        self.emit(State("branch", record_id))

    def stop(self, status: Status, reason: str, *, final: bool = True) -> None:
        """End the turn. Unless `final`, a before_stop hook may still send the model back to work."""
        if not self.turn.final:
            self.turn.status = "running" if status == "done" and not final else status
            self.turn.reason, self.turn.final = reason, final
