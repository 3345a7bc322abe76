"""The digest: one message that replaces all that compaction dropped. It needs no model, and it always fits."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from pith import Call, CodingAgent, Message, Reply, Result, UserMessage, events
from pith.host import tokens
from pith.host.notes import PITH_LABEL
from pith.host.replay import replay
from pith.host.words import headline, one_line
from pith.plugins.compaction.shorten import last_lines

SUMMARY = "compaction.summary"
MOST_STEPS = 400
HEADER = f"[{PITH_LABEL}]\nEarlier messages were compacted to fit the window."
SEARCH_HINT = " `search` finds what they said."
FRAME = 130  # tokens, for the header and the headings
STEERING = "\n\n[message from the user]\n"
RECOGNISED_BY = 80  # characters at a message's start
_SHOW_OTHERS_WORK = {"job", "terminal", "agent"}  # the call succeeds even if that work failed


class StepSummary(NamedTuple):
    key: str  # the call's id, or an answer's text: tells whether the context still has it
    line: str


class History:
    """What one branch of the journal says about the work. Each record is read once, however long the session."""

    def __init__(self) -> None:
        self.requests: list[UserMessage] = []  # tasks, and what the user typed in mid-turn
        self.current = 0  # where this turn's requests begin
        self.steps: deque[StepSummary] = deque(maxlen=MOST_STEPS)
        self.summary = ""
        self.changed: list[str] = []  # the latest first
        self._last_read = 0

    def update(self, agent: CodingAgent) -> None:
        records = [record for record in agent.journal.branch() if record.id > self._last_read]
        self._last_read = agent.journal.head
        self.summary = next((record.read(str) for record in reversed(records) if record.kind == SUMMARY), self.summary)
        for event in replay(records):
            match event:
                case events.TurnStarted(message):
                    self.current = len(self.requests)
                    self.requests.append(message)
                case events.Noted(note) if note.by_user:
                    self.requests.append(note)
                case events.Replied(reply) if reply.text.strip() and not reply.calls:
                    self.steps.append(StepSummary(reply.text[:200], f"You answered: {one_line(reply.text, 400)}"))
                case events.CallFinished(call, result):
                    self.steps.append(StepSummary(call.id, f"{headline(call)} -> {_outcome(call, result)}"))
                    if result.diff.startswith("--- "):  # a turn that crashed has no outcome to name its files
                        self.changed.insert(0, result.diff[4:].partition("\n")[0])
                case events.TurnEnded(outcome):
                    self.changed[:0] = outcome.changed
        in_this_turn = sorted(agent.turn.changed) if agent.busy else []
        self.changed = list(dict.fromkeys(in_this_turn + self.changed))


class Sources(NamedTuple):
    """What a digest is made from."""

    history: History
    current: Sequence[UserMessage]  # this turn's requests, cut only if they could never fit
    preserved: Sequence[str]  # from the before_compact hooks
    searchable: bool


def is_digest(message: Message) -> bool:
    return isinstance(message, UserMessage) and not message.by_user and message.text.startswith(HEADER)


def compose(sources: Sources, summary: str, tail: Sequence[Message], room: int) -> list[Message]:
    """What goes before `tail`, if anything must. This turn's requests come whole; all else shares `room`."""
    history = sources.history
    dropped = len(history.requests) - _requests_in(tail, history.requests)
    earlier = [request.text for request in history.requests[: min(dropped, history.current)]]
    current = sources.current[: max(0, dropped - history.current)]
    shown = "\n".join(message.text for message in tail)
    preserved = [text for text in sources.preserved if text not in shown]
    steps = _steps_before(tail, history)
    if not (earlier or current or preserved or steps or summary):
        return []

    changed = ", ".join(history.changed)
    room -= FRAME
    reserved = min(room // 6, sum(tokens.of_text(step) + 2 for step in steps[-5:]))
    sizes = [tokens.of_text(text) + 2 for text in (summary, changed, *preserved)]
    sizes.append(sum(tokens.of_text(text) + 8 for text in earlier))
    cap = tokens.fair_share(sizes, room - reserved)
    left = room - sum(min(size, cap) for size in sizes)

    sections = [
        HEADER + SEARCH_HINT if sources.searchable else HEADER,
        _section("The user's earlier requests, oldest first", _requests(earlier, cap)),
        _section("Your summary of the work", tokens.clip(summary, cap - 2)),
        _section("Your last steps before the cut, and how each ended", _latest(steps, min(left, room // 3))),
        _section("Files changed so far", tokens.clip(changed, cap - 2)),
        *(tokens.clip(text, cap - 2) for text in preserved),
        _section("The user's request, as of this note", STEERING.join(request.text for request in current)),
    ]
    images = tuple(image for request in current for image in request.images)
    return [UserMessage("\n\n".join(filter(None, sections)), images, by_user=False)]


def _outcome(call: Call, result: Result) -> str:
    if result.status == "unknown":
        return "interrupted; it may have run"
    if "command" in call.arguments or call.name in _SHOW_OTHERS_WORK:
        return f"{'printed' if result.status == 'ok' else result.status}: {last_lines(result.text, 100)}"
    first = result.text.strip().partition("\n")[0]
    return "ok" if result.status == "ok" else f"{result.status}: {one_line(first, 140)}"


def _section(heading: str, text: str) -> str:
    return text and f"## {heading}\n{text}"


def _requests_in(tail: Sequence[Message], requests: Sequence[UserMessage]) -> int:
    """How many of the newest requests the tail still holds."""
    count = 0
    for message in reversed(tail):
        text = "" if isinstance(message, Reply) else message.text
        while count < len(requests):
            start = requests[-1 - count].text[:RECOGNISED_BY]
            if (at := text.rfind(STEERING + start)) < 0:
                count += isinstance(message, UserMessage) and text.startswith(start)
                break
            count, text = count + 1, text[:at]
    return count


def _steps_before(tail: Sequence[Message], history: History) -> list[str]:
    replies = [message for message in tail if isinstance(message, Reply)]
    kept = {call.id for reply in replies for call in reply.calls} | {reply.text[:200] for reply in replies}
    return [step.line for step in history.steps if step.key not in kept]


def _latest(lines: Sequence[str], room: int) -> str:
    chosen: list[str] = []
    for line in reversed(lines):
        if (room := room - tokens.of_text(line) - 2) < 0:
            break
        chosen.append(f"- {line}")
    return "\n".join(reversed(chosen))


def _requests(texts: Sequence[str], room: int) -> str:
    """Whole as far as they fit. When they do not, the first and the newest stay, and long ones are cut."""
    sizes = [tokens.of_text(text) + 8 for text in texts]
    cap = max(tokens.fair_share(sizes, room), room // 4)
    chosen: dict[int, str] = {}
    for at in [0, *reversed(range(1, len(texts)))][: len(texts)]:
        if (room := room - min(sizes[at], cap)) < 0 or cap <= 8:
            break
        chosen[at] = tokens.clip(texts[at], cap - 8)
    return "\n".join(f"({at + 1}) {chosen[at]}" for at in sorted(chosen))
