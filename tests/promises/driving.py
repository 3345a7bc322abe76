"""What the tests here and `scripts/freeze-promises` both need."""

import asyncio
import sys
from pathlib import Path

import pith
from support.server import document
from support.terminal import Terminal

_PROGRAM = Path(__file__).parents[1] / "plugins/mcp/small_mcp_server.py"
MCP_SERVERS = {"s": {"command": sys.executable, "args": ["-S", str(_PROGRAM)], "env": {"LOG": "/dev/null"}}}


def play(root, *actions, **options):
    """One session. An action is a task, a slash command, or a function of the agent. Gives what each came to."""

    async def session():
        results = []
        async with pith.create_agent(root=root, **options) as agent:
            for action in actions:
                if callable(action):
                    results.append(action(agent))
                else:
                    results.append(await (agent.run_command if action.startswith("/") else agent.run_async)(action))
        return results

    return asyncio.run(session())


def at_the_prompt(root, server):
    terminal = Terminal([sys.executable, "-m", "pith", "-m", "scripted", "--base-url", server.url], root, columns=200)
    terminal.until(lambda: terminal.prompt.startswith("›"))
    return terminal


def serve_two_models(server):
    server.routes["/v1/models"] = lambda _: document({"data": [{"id": "first"}, {"id": "second"}]})
