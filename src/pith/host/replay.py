"""Turns a journal's records back into events. They include what compaction took from the model's context."""

from collections.abc import Iterable, Iterator

from pith.core import events
from pith.core.journal import Record
from pith.core.messages import Call, Reply, Result, UserMessage


def replay(records: Iterable[Record]) -> Iterator[events.Event]:
    calls: dict[str, Call] = {}
    for record in records:
        match record.kind:
            case "user":
                yield events.TurnStarted(record.read(UserMessage))
            case "note":
                yield events.Noted(record.read(UserMessage))
            case "reply":
                reply = record.read(Reply)
                calls |= {call.id: call for call in reply.calls}
                yield events.Replied(reply)
            case "started":  # the call as it ran: out of the gateway, and repaired
                call = record.read(Call)
                calls[call.id] = call
            case "finished":
                result = record.read(Result)
                yield events.CallFinished(calls.pop(result.call_id, Call(result.call_id, result.name)), result)
            case "turn_end":
                yield events.TurnEnded(record.read(events.Outcome))
