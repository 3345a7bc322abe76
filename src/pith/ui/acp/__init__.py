"""`pith acp`: serves an editor over the Agent Client Protocol, on stdin and stdout."""

from __future__ import annotations

import argparse
import asyncio
import os
import signal
import stat
import sys
from typing import Any

from pith.host.settings import SettingsError
from pith.ui import cli

LONGEST_MESSAGE = 64 << 20


def main(arguments: list[str]) -> int:
    parser = cli.parser()
    parser.usage, parser.epilog = "pith acp [options]", None
    parser.description = "Serve an editor over the Agent Client Protocol. The options apply to each of its sessions."
    for action in parser._actions:
        if action.dest in ("task", "print", "output", "latest", "resume"):
            action.help = argparse.SUPPRESS
    flags = parser.parse_args(arguments)
    options = cli.agent_options(flags)
    if flags.task or flags.print or options.pop("resume"):
        raise SettingsError("pith acp takes no task, -p, --continue or --resume: the editor chooses those.")
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in (os.fstat(0).st_mode, os.fstat(1).st_mode)):
        raise SettingsError("pith acp is for an editor to start: it needs pipes as its stdin and stdout.")
    asyncio.run(_serve(options))
    return 0


async def _serve(options: dict[str, Any]) -> None:
    import acp

    from pith.ui.acp.server import Server

    reader, writer = await _private_streams()
    server: Any = Server(options)  # it has only the methods that it says it has
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, reader.feed_eof)
    try:
        await acp.run_agent(server, writer, reader)
    finally:
        await server.close()


async def _private_streams() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """From here on, whatever a plug-in prints goes to stderr, and cannot garble the protocol."""
    import acp

    stdin, stdout = sys.stdin, sys.stdout
    sys.stdin, sys.stdout = open(os.dup(0)), open(os.dup(1), "w")  # noqa: SIM115
    try:
        streams = await acp.stdio_streams(LONGEST_MESSAGE)
    finally:
        sys.stdin, sys.stdout = stdin, stdout
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return streams
