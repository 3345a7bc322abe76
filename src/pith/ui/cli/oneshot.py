"""`pith -p`: one task, no prompts. The answer alone goes to stdout, and progress to stderr."""

import argparse
import asyncio
import select
import signal
import sys
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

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
from pith.agent import sessions, typed_answers
from pith.events import CallFinished, Event, Outcome, Replied, Status, TurnEnded
from pith.host.files.text import LARGEST_FILE, NotText, decode
from pith.plugins.subagents.child import SubagentEvent
from pith.plugins.verify.summary import Checked
from pith.ui import mentions
from pith.ui.cli import agent_options
from pith.ui.download import Bar
from pith.ui.lines import progress, visible

STREAM_VERSION = 1
EXIT_CODES = {"done": 0, "error": 1, "stopped": 3, "refused": 4, "interrupted": 130}


def main(flags: argparse.Namespace) -> int:
    options = agent_options(flags)
    schema, typed = None, " ".join(flags.task)
    if flags.output_schema:
        from pith.ui.cli.output_schema import OutputSchema

        schema = OutputSchema(Path(flags.output_schema))
    task = "\n\n".join(filter(str.strip, (typed, _piped_input())))
    if not task:
        raise SettingsError('-p needs a task, such as: pith -p "Fix the failing test"')
    report = Report(flags.output, schema)
    try:
        agent = create_agent(on_event=report, **options)
        if flags.name:
            sessions.rename(agent, flags.name)
    except (ModelError, JournalError) as error:
        report(TurnEnded(_without_a_turn("error", "", str(error), "")))
    else:
        asyncio.run(_work(agent, typed, task, report))
    return report.finish()


class Report:
    def __init__(self, form: str, schema: Any = None) -> None:
        self.form, self.schema, self._bar = form, schema, Bar()
        self._value: Any = None
        self._refused: list[Json] = []
        self._checks: list[Json] = []
        self.outcome = _without_a_turn("interrupted", "", "Interrupted.", "")
        if form == "stream-json":
            _print_json({"type": "stream", "version": STREAM_VERSION})

    def __call__(self, event: Event) -> None:
        self._bar(event)
        if isinstance(event, TurnEnded):
            self.outcome = self._validated(event.outcome) if self.schema else event.outcome
            event = TurnEnded(self.outcome)
        elif refusal := _refusal_in(event):
            self._refused.append(refusal)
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
                    "refused": self._refused,
                }
                | ({"value": self._value} if self.schema else {})
            )
        elif self.form == "text" and (answer := outcome.answer.strip("\n").rstrip()):
            print(visible(answer) if sys.stdout.isatty() else answer, flush=True)
        if outcome.status != "done":
            print(f"pith: {visible(outcome.reason)}", file=sys.stderr)
        return EXIT_CODES[outcome.status]

    def _validated(self, outcome: Outcome) -> Outcome:
        """The answer is JSON in the schema, or else empty: a script must never be given anything else."""
        try:
            self._value = typed_answers.decode(outcome.answer, self.schema)
        except ValueError as error:
            if outcome.status == "done":
                outcome = replace(outcome, status="stopped", reason=f"The answer does not fit the schema: {error}")
            return replace(outcome, answer="")
        return replace(outcome, answer=msgspec.json.encode(self._value).decode())


def _refusal_in(event: Event) -> Json | None:
    match event:
        case SubagentEvent():
            return _refusal_in(event.event)
        case CallFinished(call, result) if result.status in ("refused", "denied"):
            return {"tool": call.name, "arguments": call.arguments, "status": result.status, "reason": result.text}
    return None


async def _work(agent: CodingAgent, typed: str, task: str, report: Report) -> None:
    async with agent:
        turn = asyncio.create_task(_turn(agent, typed, task, report.schema))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, turn.cancel)
        await asyncio.wait([turn])
        if not turn.cancelled() and (outcome := turn.result()):
            report(TurnEnded(outcome))


async def _turn(agent: CodingAgent, typed: str, task: str, schema: Any) -> Outcome | None:
    """An outcome only for a slash command that asked nothing of the model."""
    try:
        await agent.start()
        if task.split()[0] in agent.commands:
            message = await agent.run_command(task)
        else:  # piped text may be anybody's, so it attaches nothing
            message = await mentions.attach(agent, typed, task)
    except (CommandError, JournalError, ModelError) as error:
        return _without_a_turn("error", "", str(error), agent.journal.id)
    if not isinstance(message, UserMessage):
        return _without_a_turn("done", message or "", "", agent.journal.id)
    await agent.run_async(message, answer=schema)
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
