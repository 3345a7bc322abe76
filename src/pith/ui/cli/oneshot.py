"""`pith -p`: one task, no prompts. The answer alone goes to stdout, and progress to stderr."""

import argparse
import asyncio
import select
import signal
import sys

import msgspec

from pith import (
    CodingAgent,
    CommandError,
    JournalError,
    Json,
    ModelError,
    SettingsError,
    Usage,
    UserMessage,
    create_agent,
)
from pith.events import Event, Outcome, Replied, Status, TurnEnded
from pith.host.files.text import LARGEST_FILE, NotText, decode
from pith.plugins.verify.summary import Checked
from pith.ui.cli import agent_options
from pith.ui.download import Bar
from pith.ui.lines import progress, visible

STREAM_VERSION = 1
EXIT_CODES = {"done": 0, "error": 1, "stopped": 3, "refused": 4, "interrupted": 130}


def main(flags: argparse.Namespace) -> int:
    options = agent_options(flags)
    task = "\n\n".join(filter(str.strip, (" ".join(flags.task), _piped_input())))
    if not task:
        raise SettingsError('-p needs a task, such as: pith -p "Fix the failing test"')
    report = Report(flags.output)
    try:
        agent = create_agent(on_event=report, **options)
    except (ModelError, JournalError) as error:
        report(TurnEnded(_without_a_turn("error", "", str(error), "")))
    else:
        asyncio.run(_work(agent, task, report))
    return report.finish()


class Report:
    def __init__(self, form: str) -> None:
        self.form, self._bar = form, Bar()
        self._checks: list[Json] = []
        self.outcome = _without_a_turn("interrupted", "", "Interrupted.", "")
        if form == "stream-json":
            _print_json({"type": "stream", "version": STREAM_VERSION})

    def __call__(self, event: Event) -> None:
        self._bar(event)
        if isinstance(event, TurnEnded):
            self.outcome = event.outcome
        elif isinstance(event, Checked):
            self._checks.append(msgspec.structs.asdict(event))
        if self.form == "stream-json":
            _print_json(event)
        comment = event.reply.text.strip() if isinstance(event, Replied) and event.reply.calls else None
        if line := comment or progress(event):
            print(visible(line), file=sys.stderr)

    def finish(self) -> int:
        outcome = self.outcome
        if self.form == "json":
            _print_json(
                {
                    "status": "stopped" if outcome.status == "interrupted" else outcome.status,
                    "answer": outcome.answer,
                    "reason": outcome.reason,
                    "session": outcome.session,
                    "steps": outcome.steps,
                    "usage": {key: getattr(outcome.usage, key) for key in ("input", "cached", "output")},
                    "cost": outcome.usage.cost,
                    "changed": outcome.changed,
                    "checks": self._checks,
                }
            )
        elif self.form == "text" and (answer := outcome.answer.strip("\n").rstrip()):
            print(visible(answer) if sys.stdout.isatty() else answer, flush=True)
        if outcome.status != "done":
            advice = " Run again with --yes to allow changes." if outcome.status == "refused" else ""
            print(f"pith: {visible(outcome.reason)}{advice}", file=sys.stderr)
        return EXIT_CODES[outcome.status]


async def _work(agent: CodingAgent, task: str, report: Report) -> None:
    async with agent:
        turn = asyncio.create_task(_turn(agent, task))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, turn.cancel)
        await asyncio.wait([turn])
        if not turn.cancelled() and (outcome := turn.result()):
            report(TurnEnded(outcome))


async def _turn(agent: CodingAgent, task: str) -> Outcome | None:
    """An outcome only for a slash command that asked nothing of the model."""
    message: str | UserMessage | None = UserMessage(task)
    if task.split()[0] in agent.commands:
        try:
            message = await agent.run_command(task)
        except (CommandError, JournalError) as error:
            return _without_a_turn("error", "", str(error), agent.journal.id)
    if not isinstance(message, UserMessage):
        return _without_a_turn("done", message or "", "", agent.journal.id)
    await agent.run_async(message)
    return None


def _without_a_turn(status: Status, answer: str, reason: str, session: str) -> Outcome:
    return Outcome(status, answer, reason, session, 0, Usage(cost=0.0), ())


def _piped_input() -> str:
    if not sys.stdin or sys.stdin.isatty():
        return ""
    if not select.select([sys.stdin], [], [], 3)[0]:
        print("pith: waiting for piped input; if there is none, run with < /dev/null", file=sys.stderr)
    data = sys.stdin.buffer.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise SettingsError(f"The piped input is over {LARGEST_FILE >> 20} MB. Save it, and name the file in the task.")
    try:
        return decode(data).content
    except NotText:
        raise SettingsError("The piped input is not text. Save it, and name the file in the task.") from None


def _print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.flush()
