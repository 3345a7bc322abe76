import re
from collections import Counter, deque
from typing import NamedTuple

from pith import CodingAgent, Outcome, Plugin, Reply, Request
from pith.events import Notice
from pith.plugins.reply_checks.repetition import RepetitionLimiter


class Problem(NamedTuple):
    what: str
    corrections: tuple[str, str]


EMPTY = Problem(
    "gave an empty reply",
    (
        "Your reply was empty. Go on with the task: call a tool, or say what the result is.",
        "Empty again. Do not think further. Make the one next call, or write one sentence on where the task stands.",
    ),
)
REPEATING = Problem(
    "repeated the same words over and over",
    (
        "Your reply began to repeat itself, and was cut off. Take the next step in a few words, or with a call.",
        "It repeated itself again. Leave that line of thought. Make one call, or answer in one sentence.",
    ),
)
NO_ACTION = Problem(
    "said what it would do, and made no call",
    (
        "You said what you would do, but made no call, so nothing happened. Make the call now.",
        "Still no call. Reply with the tool call alone. If nothing is left to do, say only what was done.",
    ),
)
UNKNOWN_TOOL = Problem(
    "called a tool that does not exist",
    (
        "Only these tools exist: {tools}. Choose the one nearest to what you want.",
        "That tool does not exist either. Any program can be run with bash. If no tool fits, say so and stop.",
    ),
)
_VERBS = (
    "add analy[sz]e apply begin build call change check continue correct create debug delete do edit examine execute "
    "explore find fix get grep implement inspect install investigate list look make modify move open patch proceed put "
    "read refactor remove rename replace rerun re-run review rewrite run save search see set start take test try "
    "update use verify view write"
)
_ANNOUNCEMENT = re.compile(
    r"(?:^|[,;:—-] |\b(?:so|and|now|next|first|then) )\W*"
    r"(?:I(?:'ll| will| am going to|'m going to| need to)|let me|let's)"
    rf"(?: (?:now|first|next|then|also|just|quickly|go ahead and))* (?:{'|'.join(_VERBS.split())})\b",
    re.IGNORECASE,
)
_WAITS_FOR_THE_USER = re.compile(
    r"\?|\b(?:you|your (?:\w+ )?(?:approval|answer|reply)|once|unless|future|next time|from now on|later)\b",
    re.IGNORECASE,
)

PLUGIN = Plugin(
    "quality",
    "Sends back replies that are empty, repeat themselves, or only announce an action.",
    stage="assist",
    after=["loop_stop"],
    profiles=["small"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    monitor = Monitor(agent)
    agent.wrap_model(lambda model: RepetitionLimiter(model, monitor.cut_replies.append))
    agent.on("turn_start")(monitor.reset)
    agent.on("branch")(monitor.reset)
    agent.on("after_reply")(monitor.after_reply)
    agent.on("before_request")(monitor.before_request)
    agent.on("before_stop")(monitor.before_stop)


class Monitor:
    def __init__(self, agent: CodingAgent) -> None:
        self.agent = agent
        self.cut_replies: deque[Reply] = deque(maxlen=1)
        self._problem: Problem | None = None
        self._counts: Counter[Problem] = Counter()  # since the last valid call

    def reset(self, _: object = None) -> None:
        self._problem = None
        self._counts.clear()

    def after_reply(self, reply: Reply) -> None:
        self._problem = self._problem_in(reply)
        if reply.calls and not self._problem:  # not after mere text, which another feature may send back each time
            self._counts.clear()

    def before_request(self, request: Request) -> None:
        agent = self.agent
        if not agent.turn.running:
            return
        if self._problem is UNKNOWN_TOOL and (words := self._correct(ignored=2)):  # the result itself says it first
            agent.note(words.format(tools=", ".join(tool.name for tool in request.tools)))
        limit = agent.settings.max_steps
        if limit and agent.turn.steps and (left := limit - agent.turn.steps) == max(1, min(3, limit // 3)):
            steps = "This is your last step" if left == 1 else f"Only {left} steps are left"
            agent.note(f"{steps} before the step limit. Finish what matters most, and say what remains.")
            agent.emit(Notice("quality", "Told the model that the step limit is near."))

    def before_stop(self, outcome: Outcome) -> str | None:
        return self._correct() if outcome.status == "done" and self._problem else None

    def _problem_in(self, reply: Reply) -> Problem | None:
        if reply.calls:
            return None if any(call.name in self.agent.tools for call in reply.calls) else UNKNOWN_TOOL
        if reply.stop == "refusal":
            return None
        if any((reply.text, reply.reasoning) == (cut.text, cut.reasoning) for cut in self.cut_replies):
            return REPEATING
        if not reply.text.strip():
            return EMPTY
        return NO_ACTION if self.agent.settings.mode != "plan" and announces_an_action(reply.text) else None

    def _correct(self, ignored: int = 0) -> str | None:
        """A correction for the model. After two of them, stops the turn."""
        problem, self._problem = self._problem, None
        if problem is None:
            return None
        self._counts[problem] += 1
        if (count := self._counts[problem] - ignored) < 1:
            return None
        if count <= len(problem.corrections):
            self.agent.emit(Notice("quality", f"The model {problem.what}, and was corrected."))
            return problem.corrections[count - 1]
        self._counts.clear()
        self.agent.emit(Notice("quality", f"The model {problem.what} after two corrections.", "warning"))
        self.agent.stop("stopped", f"Stopped: the model {problem.what}, and two corrections did not help.", final=False)
        return None


def announces_an_action(text: str) -> bool:
    """Whether a reply ends on something like "I will now fix it"."""
    last = re.split(r"(?<=[.!?])\s+|\n", text[-600:].strip().replace("’", "'"))[-1]
    return bool(_ANNOUNCEMENT.search(last)) and not _WAITS_FOR_THE_USER.search(last)
