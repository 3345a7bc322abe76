"""The command line: reads the flags, and hands over to a front end."""

import argparse
import io
import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from itertools import takewhile
from typing import Any, NamedTuple

from pith import __version__
from pith.host import own_python


class Subcommand(NamedTuple):
    """`pith NAME ...` runs `main(arguments)` of the module."""

    module: str
    about: str
    # For a name that may also begin a task: a pattern for the words between it and the first flag.
    # A quoted phrase counts as one word. With other words, or with -p, the line is a task.
    form: str | None = None
    actions: str = ""  # the words that the shell offers after the name


class NotASubcommand(Exception):
    """From a subcommand's `main`, when words that have its form turn out to be a task."""


SUBCOMMANDS = {
    "undo": Subcommand("ui.cli.undo", "revert the last turn's changes to files"),
    "redo": Subcommand("ui.cli.redo", "make them again"),
    "sessions": Subcommand("ui.cli.sessions", "list, show or remove sessions", actions="list show remove"),
    "review": Subcommand("ui.cli.review", "review the uncommitted change, or a branch", r"\S*"),
    "login": Subcommand("ui.cli.login", "save an API key or a server's address", r"(forget )?\S*", "list forget"),
    "config": Subcommand(
        "ui.cli.config",
        "show or change settings",
        r"|show|list|path|edit|(get|unset)( \S+)?|set( \S+)*",
        "show get set unset path edit",
    ),
    "mcp": Subcommand(
        "ui.cli.mcp",
        "add, list or remove MCP servers, or log in to one",
        r"|list|(add|remove|rm|login|logout)( \S+)?|add \S+ (\S*/\S*|npx|bunx|uvx?|node|python3?|docker)( \S+)*",
        "list add remove login logout",
    ),
    "doctor": Subcommand("ui.cli.doctor", "check the set-up, and say how to fix each problem"),
    "local": Subcommand(
        "ui.cli.local", "manage the model that pith runs on this machine", actions="list pull status stop remove"
    ),
    "eval": Subcommand("evals.command", "measure how well a model does"),
    "acp": Subcommand("ui.acp.server", "serve an editor over the Agent Client Protocol"),
    "completion": Subcommand(
        "ui.cli.completion", "print a completion script for bash, zsh or fish", actions="bash zsh fish"
    ),
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a character
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.path[:] = own_python.safe_path()
    except FileNotFoundError:
        print("pith: The current folder has been deleted. Go to one that exists.", file=sys.stderr)
        return 1
    try:
        while argv[:1] == ["-C"] and argv[1:]:  # also before a subcommand
            _change_directory(argv[1])
            argv = argv[2:]
        if subcommand := _subcommand(argv):
            with suppress(NotASubcommand):
                return int(import_module(f"pith.{subcommand.module}").main(argv[1:]))
        flags = parser().parse_intermixed_args(argv)
        if flags.directory is not None:
            _change_directory(flags.directory)
        if flags.output_schema is not None and not (flags.output_schema and flags.print):
            parser().error("--output-schema needs -p and a file")
        if flags.name and flags.resume == "" and not flags.print:
            parser().error("--name needs the session's id after --resume; or use /rename once it is open")
        front_end = "cli.oneshot" if flags.print else "terminal" if _can_draw() else "interactive.plain"
        return int(import_module(f"pith.ui.{front_end}").main(flags))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # such as `pith ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        from pith import JournalError, ModelError, SettingsError
        from pith.ui.lines import visible

        if not isinstance(error, SettingsError | ModelError | JournalError | OSError):
            raise  # our bug, which keeps its traceback
        print(f"pith: {visible(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, SettingsError) else 1


def _change_directory(folder: str) -> None:
    try:
        os.chdir(os.path.expanduser(folder))
    except OSError as error:
        parser().error(f"-C {folder}: {error.strerror}")
    os.environ["PWD"] = os.getcwd()


def _session_name(text: str) -> str:
    from pith.agent import sessions

    try:
        return sessions.valid_name(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _subcommand(argv: list[str]) -> Subcommand | None:
    found = SUBCOMMANDS.get(argv[0]) if argv else None
    if not found or found.form is None:
        return found
    if any(re.fullmatch(r"--print|-[yc]*p[ycmr]*", word) for word in takewhile(lambda word: word != "--", argv)):
        return None
    words = takewhile(lambda word: not word.startswith("-"), argv[1:])
    return found if re.fullmatch(found.form, " ".join(re.sub(r"\s", "_", word) or "_" for word in words)) else None


def _can_draw() -> bool:
    attached = sys.stdin.isatty() and sys.stdout.isatty()
    capable = os.environ.get("TERM", "dumb").lower() not in ("", "dumb", "unknown")
    return attached and capable and sys.stdout.encoding.lower().replace("-", "") == "utf8"


def parser() -> argparse.ArgumentParser:
    commands = "".join(f"  pith {name:<12}{one.about}\n" for name, one in SUBCOMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="pith",
        usage="pith [options] [TASK]\n       pith -p TASK [options]",
        description="A coding agent: say what you want, and a model reads, edits and runs code until it is done.",
        epilog=f"other commands:\n{commands}\n"
        "exit codes: 0 done, 1 error, 2 usage, 3 stopped, 4 refused, 130 interrupted",
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=26),
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("task", nargs="*", metavar="TASK", help="what to do")
    add("-p", "--print", action="store_true", help="do one task, with any piped input, and never prompt")
    add(
        "--output",
        choices=("text", "json", "stream-json"),
        default="text",
        metavar="FORM",
        help="with -p: text, json or stream-json",
    )
    add("--output-schema", metavar="FILE", help="with -p: the answer is JSON in this JSON Schema")
    add("-C", dest="directory", metavar="DIR", help="run as if started in this folder")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="any setting")
    add("--version", action="version", version=f"pith {__version__}")
    add_model_flags(parser)

    add = parser.add_argument_group("approval").add_argument
    add("-y", "--yes", action="store_true", help="approve every change")
    add("--mode", metavar="NAME", help="what runs unasked: ask, edits, auto, yes or plan")
    add("--allow", action="append", metavar="RULE", help="run this without asking, such as 'Bash(npm test *)'")
    add("--plan", action="store_true", help="change nothing; with --yes, commands run read-only")
    add("--trust", action="store_true", help="use this project's own settings and code")
    add("--no-sandbox", dest="sandbox", action="store_const", const="off", help="run commands unconfined")
    add("--add-dir", dest="add_dirs", action="append", metavar="DIR", help="also work in this folder")

    add = parser.add_argument_group("sessions and limits").add_argument
    add("-c", "--continue", dest="latest", action="store_true", help="continue the latest session in this folder")
    add("-r", "--resume", nargs="?", const="", metavar="ID", help="continue a session, by its id or name")
    add("--name", type=_session_name, metavar="NAME", help="name the session")
    add("--max-steps", metavar="N", help="stop after N model replies")
    add("--max-cost", metavar="USD", help="stop at this cost")
    add("--verify", metavar="CMD", help="done means that CMD exits 0")
    add("--attempts", metavar="N", help="fresh attempts, until --verify passes")
    add("--worktree", metavar="NAME", help="work in a git worktree, and commit on pith/NAME")
    return parser


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("-m", "--model", metavar="NAME", help="which model")
    add("--base-url", metavar="URL", help="the server's address")
    add("--api", metavar="NAME", help="chat, responses, anthropic, ollama or litellm")
    add("--profile", metavar="NAME", help="auto, small or large")
    add("--context-window", metavar="N", help="tokens that the model can hold")
    add("--think", metavar="EFFORT", help="off, low, medium, high, or a budget in tokens")


def settings_from(flags: argparse.Namespace) -> dict[str, Any]:
    """A flag that has a setting's name sets it."""
    from pith import SettingsError
    from pith.agent import config

    given = vars(flags)
    layers = [config.parse_assignment(text) for text in given.get("set", [])]
    for key in config.shape().__struct_fields__:
        if given.get(key) is not None:
            layers.append(config.checked({key: given[key]}, f"--{key.replace('_', '-')}"))
    if given.get("plan") or given.get("mode") == "plan":
        layers.append({"mode": "plan"} | ({"plan_commands": "yes"} if given.get("yes") else {}))
    elif given.get("yes"):
        if given.get("mode") not in (None, "yes"):
            raise SettingsError(f"--yes and --mode {given['mode']} choose different modes. Give one of the two.")
        layers.append({"mode": "yes"})
    return config.merge(*layers)


def agent_options(flags: argparse.Namespace) -> dict[str, Any]:
    """Arguments for `create_agent`."""
    resume = flags.resume or ("latest" if flags.latest or flags.resume == "" else None)
    return settings_from(flags) | {"trust": flags.trust, "resume": resume}
