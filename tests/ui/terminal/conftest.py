import sys
import threading

import pytest

from support.server import Raw, chunk
from support.terminal import Terminal


class Pith(Terminal):
    def ready(self):
        """Wait for the empty prompt of an idle pith."""
        self.until(self._idle)
        self.pause(0.2)  # work that has only just begun is not shown yet
        self.until(self._idle)

    def answer(self, words):
        self.until(lambda: "Enter answers" in self.visible)
        self.send(words)
        self.until(lambda: "Enter answers" not in self.visible)

    def command(self, line, reply):
        """Send a line, and wait for these words to appear once more."""
        before = self.text.count(reply)
        self.send(line)
        self.expect(reply, before + 1)

    def _idle(self):
        return self.prompt == "›"


@pytest.fixture
def pith(work, server):
    """Starts the real program on a terminal: `pith(*replies, flags=..., **options_of_Terminal)`."""
    started = []

    def start(*steps, flags=(), wait=True, **options):
        server.steps = list(steps)
        command = [sys.executable, "-m", "pith", "--model", "scripted", "--base-url", server.url, *flags]
        started.append(terminal := Pith(command, work.path, **options))
        if wait:
            terminal.until(lambda: terminal.prompt.startswith("›"))
        return terminal

    yield start
    for terminal in started:
        terminal.close()


class Gate(threading.Event):
    """Holds a reply back until the test has done something."""

    def before(self, step):
        return lambda _: self.wait(60) and step

    def between(self, first, second):
        def chunks():
            yield chunk({"content": f"{first} Words that the secrets filter may hold back"})
            self.wait(60)
            yield from (chunk({"content": second}), chunk({}, "stop"), "data: [DONE]\n\n")

        return Raw(chunks())


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.set()
