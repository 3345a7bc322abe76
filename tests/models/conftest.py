import pytest

from pith.agent.settings import Settings
from pith.models import connect, providers
from pith.models.http import Key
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
def hosted(trial, server):
    """`hosted(name, **options)` gives a Trial with that provider's model, moved to the scripted server."""

    def make(name, **options):
        provider, rest = providers.split_name(name)
        key = Key("made-up-key-0123456789")
        return trial(model=connect.hosted(provider, rest, server.url, key, Settings()), **options)

    return make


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
