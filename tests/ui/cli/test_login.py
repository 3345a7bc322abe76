"""`pith login` and the first run. Every key is checked against a server that the test started."""

import json
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from pith.testing import call
from support.server import Server, document, failure
from support.terminal import Terminal, ctrl

KEY = "made-up-Zq81xW4mTT0p77aB"


@pytest.fixture(autouse=True)
def guarded(server, monkeypatch):
    """The server wants KEY, and stands in for two providers. Nothing can be downloaded."""

    def models(_):
        sent = server.headers[-1]
        known = KEY in (sent.get("Authorization") or sent.get("x-api-key") or "")
        return document({"data": [{"id": "scripted"}]}) if known else failure(401, "no")

    server.routes["/v1/models"] = models
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name in ("PITH_LLAMA_RELEASES", "HF_ENDPOINT"):
            monkeypatch.setenv(name, nowhere)
        for name in ("DEEPSEEK_BASE_URL", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(name, server.url)
        yield nowhere


@pytest.fixture
def login(cli):
    return lambda *words, key=KEY: cli.finish(cli.spawn("login", *words, stdin=subprocess.PIPE), f"{key}\r\n")


def test_the_first_run_takes_a_key_unseen_checks_it_and_goes_on(work, server, state):
    with closing(Terminal([sys.executable, "-m", "pith"], work.path, lines=70)) as terminal:
        for times, key in enumerate(("made-up-and-wrong", KEY), 1):
            terminal.expect("enter the address", times)
            terminal.send("2")
            terminal.expect("It is not shown", times)
            terminal.send(key)
            terminal.expect("Which provider", times)
            terminal.send("deepseek")
        terminal.until(lambda: terminal.prompt.startswith("›"))
        terminal.send("Hello")
        terminal.expect("done")
        assert "refused the key" in terminal.text and b"made-up" not in terminal.raw
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"
    assert json.loads((state / "credentials.json").read_text()) == {"version": 1, "keys": {server.url: KEY}}
    assert (state / "credentials.json").stat().st_mode & 0o777 == 0o600


def test_ctrl_c_at_the_key_exits_on_a_fresh_line(work):
    with closing(Terminal([sys.executable, "-m", "pith"], work.path)) as terminal:
        terminal.expect("enter the address")
        terminal.send("2")
        terminal.expect("Your answer:")
        terminal.type(ctrl("c"))
        assert (terminal.wait(), terminal.prompt) == (130, "")


def test_the_first_run_takes_an_address_or_still_offers_the_download(work, server, cli):
    with closing(Terminal([sys.executable, "-m", "pith"], work.path)) as terminal:
        terminal.expect("enter the address")
        terminal.send("1")
        terminal.expect("It goes into")
        terminal.send("no")
        assert terminal.wait() == 1
    with closing(Terminal([sys.executable, "-m", "pith"], work.path)) as terminal:
        for asked, typed in (("enter the address", "3"), ("its address?", server.origin), ("needs a key", KEY)):
            terminal.expect(asked)
            terminal.send(typed)
        terminal.until(lambda: terminal.prompt.startswith("›"))
    assert cli("-p", "Hello").stdout == "done\n"
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"


def test_list_and_forget(login, cli, server):
    assert login(server.origin).returncode == 0
    listed = cli("login", "list").stdout
    assert f"{server.url}  key ending in 77aB, the default" in listed and KEY not in listed
    assert cli("login", "forget", server.origin).returncode == 0
    assert "Nothing is saved" in cli("login", "list").stdout
    assert "pith login" in cli("-p", "Hello").stderr


def test_what_is_not_accepted_is_not_saved(login, server, state, guarded):
    assert "was not sent" in login("deepseek", key=f"sk-ant-{KEY}").stderr
    assert "one of: anthropic" in (typo := login(KEY).stderr) and KEY not in typo
    assert server.headers == []
    assert "refused the key" in login("deepseek", key="wrong").stderr
    assert "Cannot connect" in login(guarded).stderr
    assert not (state / "credentials.json").exists()
    assert login(key=f"sk-ant-{KEY}").returncode == 0  # its provider is told by its start
    assert server.headers[-1]["anthropic-version"]


def test_a_saved_key_is_hidden_masked_and_sent_nowhere_else(login, cli, server, work, state, monkeypatch):
    login("deepseek")
    work.put({"notes.txt": f"see {KEY} there"})
    file = str(state / "credentials.json")
    server.steps = [call("read", path=file), call("bash", command=f"env | rev; rev {file}; cat notes.txt")]
    assert cli("-p", f"Look at @{file}", "--yes").returncode == 0
    seen = json.dumps(server.requests)
    assert "see [secret:" in seen
    assert not [word for word in (KEY, KEY[::-1], '\\"keys\\"') if word in seen]
    with closing(Server()) as other:
        monkeypatch.setenv("DEEPSEEK_BASE_URL", other.url)
        cli("-p", "Hello", "-m", "deepseek/x")
        cli("-p", "Hello", "--base-url", other.url)
        assert len(other.requests) == 2 and KEY not in str([dict(sent) for sent in other.headers])


def test_a_newer_file_is_left_alone(login, state):
    state.put({"credentials.json": '{"version": 2}'})
    assert "Upgrade pith" in login("deepseek").stderr
    assert (state / "credentials.json").read_text() == '{"version": 2}'
