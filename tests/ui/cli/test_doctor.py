import os

from pith.host import installing
from pith.testing import call
from support import lookalikes
from support.server import failure


def grades(done):
    return {line[5:16].strip(): (line[:5].strip(), line[16:]) for line in done.stdout.splitlines()}


def test_a_sound_set_up_passes_and_leaves_nothing_behind(cli, server, state, work):
    server.steps = [call("read", path="note.txt")]
    done = cli("doctor", "--base-url", lookalikes.llama_cpp(server).url)
    found = grades(done)
    assert done.returncode == 0, done.stdout
    assert [found[name][0] for name in ("settings", "server", "window", "tool call", "git")] == ["ok"] * 5
    assert {"rg", "sandbox"} <= found.keys()
    assert "The kettle is on." in server.last_message()
    assert state.files() == work.files() == {}


def test_each_fault_comes_with_its_cure(cli, server, home, work, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    server.steps = [call("write", path=str(work / "a"), content="x"), "I would rather not."]
    done = cli("doctor", "--base-url", lookalikes.llama_cpp(server, window=4096).url, "--set", "mode=yes")
    found = grades(done)
    assert done.returncode == 1 and work.files() == {}
    assert found["window"][0] == "warn" and "-c 32768" in found["window"][1]
    assert found["tool call"][0] == "FAIL" and "rather not" in found["tool call"][1]
    assert found["git"][0] == "FAIL" and found["rg"][1].endswith(installing.package("ripgrep"))


def test_bad_settings_a_bad_key_and_no_model(cli, server, state):
    assert "pith local pull" in grades(cli("doctor", "--set", "mode=yes"))["server"][1]
    server.rest = failure(401, "no")
    assert "API key" in grades(cli("doctor", "--base-url", server.url))["server"][1]
    state.put({"config.toml": 'base_ulr = "x"'})
    found = grades(cli("doctor"))
    assert found["settings"][0] == "FAIL" and "'base_url'" in found["settings"][1] and "git" in found


def test_settings_of_the_plug_ins_that_it_switches_off_are_no_problem(cli, server, state):
    state.put({"config.toml": 'max_cost = 1\nmax_steps = 9\ndeny = ["bash(rm *)"]\nverify = "true"'})
    server.steps = [call("read", path="note.txt")]
    done = cli("doctor", "--base-url", lookalikes.llama_cpp(server).url)
    assert done.returncode == 0 and "plugins" not in grades(done), done.stdout
