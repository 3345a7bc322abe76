import os
import re
import signal

import pytest
from hypothesis import HealthCheck, settings

from pith import events
from support import real
from support.harness import Command, Folder, Trial
from support.server import Server

pytest_plugins = [
    f"support.fixtures.{name}" for name in ("chat", "commands", "context", "guards", "reader", "small", "web")
]
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure():
    """Under `nohup` or `&` these are ignored, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:  # one worker, so that each real server starts once
        if {"llama", "ollama"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("real-servers"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A scratch home folder. No test sees the real one, or a real key or server."""
    for name in list(os.environ):
        if re.search(r"^(PITH_(?!TEST_)|XDG_|OLLAMA_)|_API_KEY$|_BASE_URL$", name):
            monkeypatch.delenv(name)
    folder = Folder(tmp_path.resolve() / "home")
    monkeypatch.setenv("HOME", str(folder.path))
    monkeypatch.setenv("PITH_HOME", str(folder / "pith"))
    monkeypatch.setenv("PITH_DISCOVERY_PORTS", "[]")
    monkeypatch.setenv("PITH_FEATURES", "{language_servers = false}")  # whichever this machine has
    return folder


@pytest.fixture
def state(home):
    """PITH_HOME."""
    return Folder(home / "pith")


@pytest.fixture
def work(tmp_path):
    return Folder(tmp_path.resolve() / "work")


@pytest.fixture
def trial(work):
    """Makes a Trial: `trial(*steps, **arguments_of_create_agent)`."""
    made = []

    def make(*steps, **options):
        made.append(Trial(work.path, steps, options))
        return made[-1]

    yield make
    for one in made:
        one.agent.close()
    # The loop survives a hook's crash, which must not let a test pass over one of ours.
    crashes = [notice.text for one in made for notice in one.seen(events.Notice) if notice.source == "hooks"]
    assert not [text for text in crashes if " hook pith." in text]


@pytest.fixture
def server():
    scripted = Server()
    yield scripted
    scripted.close()


@pytest.fixture
def cli(work, server):
    command = Command(work.path, server)
    yield command
    command.close()


@pytest.fixture(scope="session")
def llama():
    with real.llama_server() as url:
        yield url


@pytest.fixture(scope="session")
def ollama():
    with real.ollama_server() as url:
        yield url
