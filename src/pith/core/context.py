"""What the model sees: a view of one branch of the journal, built the same way live and on resume."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pith.core.journal import Record
from pith.core.messages import Call, Message, Reply, Result, UserMessage, Value
from pith.core.model import Request, ToolSpec

PITH_LABEL, USER_LABEL = "note from pith", "message from the user"


class Prefix(Value):
    """Fixed when a session starts. A later one resets the server's cache, and says why."""

    system: str
    tools: tuple[ToolSpec, ...]
    reason: str = ""


class Rewrite(Value):
    """Stands for all messages before it. The journal still holds those."""

    messages: tuple[Message, ...]
    reason: str


class Context:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.prefix: Prefix | None = None
        self.messages: list[Message] = []
        self.open_calls: dict[str, Call] = {}  # proposed, and not yet finished
        self.started: set[str] = set()
        self.call_order: dict[str, int] = {}
        for record in records:
            self.apply(record)

    def apply(self, record: Record) -> None:
        match record.kind:
            case "prefix":
                self.prefix = record.read(Prefix)
            case "user":
                self._add(record.read(UserMessage))
            case "note":
                self.messages[-1:] = with_note(self.messages[-1:], record.read(UserMessage))
            case "reply":  # this is also what proposes its calls
                self._add(reply := record.read(Reply))
                for call in reply.calls:
                    self.open_calls[call.id], self.call_order[call.id] = call, len(self.call_order)
            case "started":
                self.started.add(record.read(Call).id)
            case "finished":
                self._finish(record.read(Result))
            case "rewrite":
                self.messages = list(record.read(Rewrite).messages)

    def request(self) -> Request:
        prefix = self.prefix or Prefix("", ())
        return Request(prefix.system, prefix.tools, tuple(self.messages))

    def _add(self, message: Message) -> None:
        for call in list(self.open_calls.values()):  # only after a damaged line
            self._finish(Result(call.id, call.name, "The result was lost.", "unknown"))
        self.messages.append(message)

    def _finish(self, result: Result) -> None:
        """Results are saved as they come, and shown in the order of their calls."""
        if not self.open_calls.pop(result.call_id, None):
            return
        self.started.discard(result.call_id)
        at, rank = len(self.messages), self.call_order[result.call_id]
        while isinstance(last := self.messages[at - 1], Result) and self.call_order[last.call_id] > rank:
            at -= 1
        self.messages.insert(at, result)


def with_note(messages: Sequence[Message], note: UserMessage) -> list[Message]:
    """A note joins the newest message, as a new user message makes templates redraw old turns."""
    if not messages or isinstance(last := messages[-1], Reply):
        return [*messages, note]
    label = USER_LABEL if note.by_user else PITH_LABEL
    text = f"{last.text}\n\n[{label}]\n{note.text}"
    return [*messages[:-1], replace(last, text=text, images=last.images + note.images)]
