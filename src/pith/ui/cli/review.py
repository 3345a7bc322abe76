"""`pith review`: findings on the uncommitted change or on a branch, for a person or for CI."""

import argparse
import asyncio
import os
import signal
import sys
from pathlib import Path

import msgspec

from pith import CodingAgent, JournalError, ModelError, SettingsError, Usage, create_agent
from pith.agent import sessions
from pith.events import Event
from pith.host import changes
from pith.host.git import GitError
from pith.plugins.review.findings import SEVERITIES, Review
from pith.plugins.review.reviewer import review
from pith.ui import cli
from pith.ui.cli.oneshot import EXIT_CODES
from pith.ui.download import Bar
from pith.ui.lines import progress, visible

JSON_VERSION = 1
FOUND_FAULTS = 5
_OWN_FLAGS = ("--output", "--json", "--fail-on", "--focus")


def main(arguments: list[str]) -> int:
    flags, bar = _parse(arguments), Bar()

    def show(event: Event) -> None:
        bar(event)
        if line := progress(event):
            print(visible(line), file=sys.stderr)

    try:
        changes.starting_point(Path.cwd(), flags.base)  # before a local model is loaded for nothing
        agent = create_agent(on_event=show, trust=flags.trust, **cli.settings_from(flags))
        done, usage = asyncio.run(_review(agent, flags.base, flags.focus))
    except GitError as error:
        raise SettingsError(str(error)) from None
    except asyncio.CancelledError:
        return EXIT_CODES["interrupted"]
    except (ModelError, JournalError) as error:
        done, usage = Review("", "error", str(error)), Usage(cost=0.0)
    if flags.output == "json":
        tokens = {key: getattr(usage, key) for key in ("input", "cached", "output")}
        whole = {"version": JSON_VERSION, **msgspec.structs.asdict(done), "usage": tokens, "cost": usage.cost}
        print(msgspec.json.encode(whole).decode(), flush=True)
    else:
        print(visible(done.as_text()), flush=True)
    failing = SEVERITIES[: SEVERITIES.index(flags.fail_on) + 1] if flags.fail_on in SEVERITIES else ()
    return EXIT_CODES[done.status] or (FOUND_FAULTS if any(one.severity in failing for one in done.findings) else 0)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = _parser()
    if not any(word.startswith(_OWN_FLAGS) for word in arguments):
        flags, others = parser.parse_known_args(arguments)
        if others or (flags.base and _is_a_task(flags.base)):
            raise cli.NotASubcommand
    return parser.parse_args(arguments)


def _is_a_task(word: str) -> bool:
    """As in `pith review parser.py`. In a script, another unknown word is an error: CI must not pass on a typo."""
    if changes.commit_named(Path.cwd(), word):
        return False
    return " " in word or os.path.exists(word.removeprefix("@")) or (sys.stdin.isatty() and sys.stdout.isatty())


async def _review(agent: CodingAgent, base: str | None, focus: str) -> tuple[Review, Usage]:
    try:
        async with agent:
            work = asyncio.create_task(review(agent, base, focus))
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
            return await work, agent.turn.usage
    finally:
        if agent.journal.path:  # it has no turn, so it could be neither listed nor resumed
            sessions.remove(agent.journal.path)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pith review",
        description="Have a model review the uncommitted change, or all that this branch has added to BASE.",
        epilog=f"exit codes: 0 passed, 1 error, 2 usage, 3 did not finish, {FOUND_FAULTS} findings, 130 interrupted",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("base", nargs="?", metavar="BASE", help="a branch or commit, such as origin/main")
    add("--output", choices=("text", "json"), default="text")
    add("--json", dest="output", action="store_const", const="json", help="the same as --output json")
    add("--fail-on", choices=(*SEVERITIES, "never"), default="medium", help="the least severity that fails (medium)")
    add("--focus", default="", metavar="TEXT", help="what to look at above all")
    add("--max-steps", metavar="N", help="model replies for each part of the change")
    add("--max-cost", metavar="USD", help="stop at this cost")
    add("--trust", action="store_true", help="use this project's own settings and code")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="any setting")
    cli.add_model_flags(parser)
    return parser
