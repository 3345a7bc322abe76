import asyncio
import os
import runpy
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import pith
from pith.testing import call
from support.harness import Folder
from support.terminal import Terminal


class Turn(NamedTuple):
    outcome: pith.Outcome
    texts: list[str]  # of its calls' results
    statuses: list[str]


class Reader:
    """Someone who tries the manual: a shell that has `pith`, whose model is the scripted server."""

    def __init__(self, work, state, server, programs):
        self.work, self.state, self.server, self.programs = work, state, server, programs
        self.terminals = []

    def configure(self, *parts):
        self.state.put({"config.toml": "\n".join(parts)})

    def stand_in(self, name, script):
        """Puts a program on the PATH, in the place of one that would use the network."""
        self.programs.put({name: script if script.startswith("#!") else f"#!/bin/sh\n{script}\n"})
        (self.programs / name).chmod(0o755)

    def sh(self, line, *steps, typed="", code=0):
        """Runs a line in bash while the model plays `steps`, and checks its exit code."""
        self._play(steps)
        command = ["bash", "-o", "pipefail", "-c", line]
        done = subprocess.run(command, cwd=self.work.path, input=typed, capture_output=True, text=True, timeout=240)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def talk(self, lines, *steps, flags="--yes"):
        """Types these lines into one session, and gives what it printed at each prompt."""
        printed = self.sh(f"pith {flags} 2>&1", *steps, typed="".join(f"{line}\n" for line in lines)).stdout
        return [part.partition("\n")[2] for part in printed.split("\n\n> ")[1:-1]]

    def commands(self, lines, *steps, **options):
        """As `talk`, through the library. It has the features' commands, and none of the terminal's own."""

        async def one(agent, line):
            said = await agent.run_command(line) if line.startswith("/") else pith.UserMessage(line)
            return (await agent.run_async(said)).answer if isinstance(said, pith.UserMessage) else said

        async def session():
            async with pith.create_agent(root=self.work.path, **{"yes": True} | options) as agent:
                return [await one(agent, line) for line in lines]

        self._play(steps)
        return asyncio.run(session())

    def turn(self, *steps, task="Do the task.", status="done", **options):
        """Runs one task through the library, which reads the same files and spares the start of a process."""
        self._play(steps)
        events = []
        with pith.create_agent(root=self.work.path, on_event=events.append, **{"yes": True} | options) as agent:
            outcome = agent.run(task)
        assert outcome.status == status, outcome
        results = [event.result for event in events if isinstance(event, pith.events.CallFinished)]
        return Turn(outcome, [result.text for result in results], [result.status for result in results])

    def _play(self, steps):
        self.server.steps = list(steps)
        self.server.requests.clear()

    def terminal(self, line, *steps):
        self._play(steps)
        self.terminals.append(Terminal(["bash", "-c", line], self.work.path))
        return self.terminals[-1]

    def sent(self, request=-1):
        """All the words of a request."""
        return "\n".join(str(message.get("content")) for message in self.server.requests[request]["messages"])

    def listed(self):
        return {tool["function"]["name"] for tool in self.server.requests[0]["tools"]}


@pytest.fixture
def reader(work, state, server, tmp_path, monkeypatch):
    programs = Folder(tmp_path.resolve() / "bin")
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(programs.path), str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    monkeypatch.setenv("PITH_MODEL", "scripted")
    monkeypatch.setenv("PITH_BASE_URL", server.url)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # compiling pith anew doubles the cost of each start
    # Should an example's remote host ever miss its mock, the request ends at our own server.
    for name, value in {"http_proxy": server.origin, "https_proxy": server.origin, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    yield (reader := Reader(work, state, server, programs))
    for terminal in reader.terminals:
        terminal.close()


@pytest.fixture
def python(reader, work, home, monkeypatch, capsys):
    """Runs a program while the model plays `steps`, and gives what it printed."""

    def run(source, *steps):
        home.put({"example.py": source})
        reader.server.steps = list(steps)
        runpy.run_path(home / "example.py", run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(work.path)
    return run


@pytest.fixture
def failing(reader, work):
    """A project whose `pytest` fails. It gives the call that mends it."""
    reader.stand_in("pytest", "grep -qF '6 * 7' calc.py || { echo 1 failed; exit 1; }")
    work.commit({"calc.py": "product = 6 - 7\n"})
    return call("edit", path="calc.py", old_string="6 - 7", new_string="6 * 7")
