"""A resumed session: its model, its name, and a folder that was renamed."""

import json
import subprocess
from contextlib import closing

import pytest

from pith import ModelError
from pith.testing import call
from support import formats, lookalikes
from support.server import Server


def test_the_sessions_model_comes_back_unless_a_flag_names_another(cli, server, state):
    cli.run()
    with closing(Server()) as usual:
        state.put({"config.toml": f'model = "usual"\nbase_url = "{usual.url}"\napi_key = "for-the-usual-one"'})
        cli("-p", "More.", "-c")
        assert (len(server.requests), server.requests[-1]["model"], usual.requests) == (2, "scripted", [])
        assert not [sent for sent in server.headers if sent["Authorization"]]
        cli("-p", "More.", "-c", "-m", "other")
        cli("-p", "/model third", "-c")
        cli("-p", "More.", "-c")
        assert [request["model"] for request in usual.requests] == ["other", "third"]
        assert usual.headers[-1]["Authorization"] == "Bearer for-the-usual-one"


def test_when_its_server_has_gone_only_a_model_that_the_user_set_stands_in(trial, server, monkeypatch):
    with closing(Server()) as gone:
        formats.Ollama(lookalikes.ollama(gone, ["a:1b"]))
        first = trial(model="a:1b", discovery_ports=[gone.server_port])
        first.run()
        first.agent.close()
    monkeypatch.setenv("DEEPSEEK_API_KEY", "made-up")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", server.url)
    with pytest.raises(ModelError, match=r"ollama/a:1b, is not available.*--model"):
        trial(model=None, resume="latest")
    monkeypatch.setenv("PITH_MODEL", "deepseek/set")
    later = trial(model=None, resume="latest")
    assert later.agent.model.info.name == "set" and "is not available" in later.notices("models")[0]


def test_a_hosted_model_comes_back(trial, server, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "made-up")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", server.url)
    first = trial(model="deepseek/rare")
    first.run()
    first.agent.close()
    info = trial(model=None, resume="latest").agent.model.info
    assert (info.server, info.name) == ("deepseek", "rare")


def test_a_session_is_named_listed_and_resumed_by_name(cli, server):
    cli.run(task="Apples.", flags=["--name", "fruit"])
    cli.run(task="Leeks.")
    assert "[fruit] Apples." in cli("sessions").stdout
    typed = "/resume fruit\n/rename latest\n/rename red fruit\n"
    shown = cli.finish(cli.spawn("-c", stdin=subprocess.PIPE), typed).stdout
    assert "Session fruit: 1 turn" in shown and "pith --resume 'red fruit'" in shown
    cli("-p", "More.", "-r", "red fruit")
    assert "Apples." in json.dumps(server.requests[-1])
    cli.run(task="Plums.", flags=["--name", "red fruit"])
    assert "Several sessions match" in cli("sessions", "remove", "red fruit").stderr
    assert "Plums." in cli("sessions", "show", "red fruit").stdout
    assert cli("--name", "latest").returncode == cli("--name", "nuts", "-r").returncode == 2


def test_the_list_and_the_recap_count_the_turns_of_the_present_branch(trial, cli, server):
    past = trial()
    past.run()
    fork = past.agent.journal.head
    past.run()
    past.agent.branch(fork)
    past.run()
    past.agent.close()
    assert "2 turns" in cli("sessions").stdout
    assert ": 2 turns" in cli("-c", "--base-url", server.url).stdout


def test_a_session_follows_its_folder_by_id(cli, server, work):
    done = cli.run(call("write", path="a", content="x"), task="Apples.", flags=["--yes", "--output", "json"])
    cli.root = work.path.rename(work.path.with_name("renamed"))
    assert "give its id" in cli.run(flags=["-c"]).stderr
    done = cli.run(call("write", path="b", content="x"), flags=["--yes", "-r", json.loads(done.stdout)["session"]])
    assert "began in another folder" in done.stderr and "Apples." in json.dumps(server.requests[-1])
    assert cli.run(task="/undo", flags=["-c"]).returncode == 0
    assert [path.name for path in cli.root.iterdir()] == ["a"]
