"""All that a front end is told, and the questions it may be asked."""

from typing import Any, Literal

from pith.core.messages import Call, Reply, Result, Usage, UserMessage, Value

Status = Literal["done", "stopped", "refused", "error", "interrupted"]


class Outcome(Value, omit_defaults=False):
    """How a turn ended."""

    status: Status
    answer: str
    reason: str  # why, unless the status is "done"
    session: str
    steps: int
    usage: Usage
    changed: tuple[str, ...]


class Event(Value, omit_defaults=False):
    """Subclass it with a `tag` to add an event. Front ends pass over those they do not know."""


class TurnStarted(Event, tag="turn_started"):
    message: UserMessage


class StepStarted(Event, tag="step_started"):
    number: int


class TextDelta(Event, tag="text_delta"):
    text: str


class ReasoningDelta(Event, tag="reasoning_delta"):
    text: str


class Restarted(Event, tag="restarted"):
    """The model is being asked again: this step's deltas so far are void."""


class Replied(Event, tag="replied"):
    reply: Reply


class CallStarted(Event, tag="call_started"):
    call: Call


class CallOutput(Event, tag="call_output"):
    call_id: str
    text: str


class CallFinished(Event, tag="call_finished"):
    call: Call
    result: Result


class Noted(Event, tag="noted"):
    """A queued note has reached the model."""

    note: UserMessage


class Notice(Event, tag="notice"):
    """One line for the user. `source` names the feature that acted."""

    source: str
    text: str
    level: Literal["info", "warning", "error"] = "info"


class State(Event, tag="state"):
    """The newest value of something a front end may keep on show, such as the mode."""

    key: str
    value: Any


class TurnEnded(Event, tag="turn_ended"):
    outcome: Outcome


class Question(Value):
    text: str
    options: tuple[str, ...] = ()  # none: the answer is free text
    detail: str = ""  # to be shown whole: a command, a diff, a plan
    call: Call | None = None  # set when the question is whether this call may run
    more_options: tuple[str, ...] = ()  # shown after `options`, which keep their places for programs that count them


class Answer(Value):
    option: str = ""  # one of the question's options, or empty
    text: str = ""  # the user's own words, such as the reason for a no
