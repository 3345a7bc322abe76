import pytest

from pith.plugins.model import retry
from support.server import Server


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)


@pytest.fixture
def servers():
    """Makes more scripted servers."""
    made = []

    def make():
        made.append(Server())
        return made[-1]

    yield make
    for one in made:
        one.close()


@pytest.fixture
def speaking(trial, server):
    """`speaking(Format, **options)` gives that format's stand-in, and a Trial that talks to it."""
    peers = []

    def make(kind, **options):
        peers.append(peer := kind(server))
        model = "openai/scripted" if peer.api == "litellm" else "scripted"
        place = {"model": model, "base_url": server.url, "api": peer.api, "profile": "large"}
        return peer, trial(**place | options)

    yield make
    assert not [fault for peer in peers for fault in peer.faults]
