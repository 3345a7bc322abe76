"""Scratch folders, and two ways to drive the real agent in them: in this process, or as a command."""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

import pith
from pith import events
from pith.testing import ScriptedModel

PYTHON = shlex.quote(sys.executable)  # for a shell, since a clone's path may hold a space


def need(present, what):
    """Skip for want of a real part, unless the run was meant to have them all."""
    if not present:
        (pytest.fail if os.environ.get("PITH_TEST_REQUIRE_PARTS") else pytest.skip)(f"needs {what}")


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


class Folder:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, name):
        return self.path / name

    def put(self, files):
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            (self / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def files(self):
        found = (path.relative_to(self.path) for path in self.path.rglob("*") if path.is_file())
        return {str(name): (self / name).read_bytes() for name in found if name.parts[0] != ".git"}

    def git(self, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.path, text=True)

    def commit(self, files):
        self.put(files)
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "start")


class Trial:
    """An agent with every default feature, a scripted model, and all that it emitted."""

    def __init__(self, root, steps, options):
        self.model = ScriptedModel(*steps)
        self.events = []
        defaults = {"model": self.model, "yes": True, "root": root, "on_event": self.events.append}
        self.agent = pith.create_agent(**defaults | options)

    def run(self, *steps, task="Do the task."):
        """Play these steps, and then answer "done"."""
        self.model.steps += [*steps, "done"]
        try:
            return self.agent.run(task)
        finally:
            self.model.steps.clear()

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def results(self):
        return [event.result for event in self.seen(events.CallFinished)]

    def notices(self, source):
        return [notice.text for notice in self.seen(events.Notice) if notice.source == source]

    def news(self, request=-1):
        """The text of the newest message in a request."""
        return self.model.requests[request].messages[-1].text


class Command:
    """The real `pith` command, against a scripted server."""

    def __init__(self, root, server):
        self.root, self.server = root, server
        self._started = []

    def spawn(self, *words, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "pith", *words]
        process = subprocess.Popen(command, cwd=self.root, text=True, start_new_session=True, **pipes | options)
        self._started.append(process)
        return process

    def start(self, *steps, task="Do the task.", flags=("--yes",), **options):
        self.server.steps = list(steps)
        return self.spawn("-p", task, "--model", "scripted", "--base-url", self.server.url, *flags, **options)

    def finish(self, process, text=None):
        stdout, stderr = process.communicate(text, timeout=240)
        assert "Traceback" not in (stderr or ""), stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, *steps, **options):
        """`pith -p TASK`, with these replies."""
        return self.finish(self.start(*steps, **options))

    def __call__(self, *words):
        """`pith WORDS...`"""
        return self.finish(self.spawn(*words))

    def close(self):
        for process in self._started:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
