"""A provider that a user's plug-in adds, through the real command."""

import pytest

import pith
from pith.testing import call

KEY = "made-up-key-0123456789"


@pytest.fixture(autouse=True)
def acme(state, server):
    provider = f"pith.Provider('acme', {server.url!r}, key_variables=['ACME_LOGIN'], default_model='big')"
    state.put({"plugins/acme.py": f"import pith\nPLUGIN = pith.Plugin('acme', providers=[{provider}])\n"})


def test_its_key_is_sent_masked_and_withheld_from_commands(cli, server, work, monkeypatch):
    monkeypatch.setenv("ACME_LOGIN", KEY)
    work.put({"notes": f"see {KEY}\n"})
    server.steps = [call("bash", command="echo length ${#ACME_LOGIN}; cat notes")]
    done = cli("-p", "Hello", "--yes")
    assert done.returncode == 0 and "Using big on acme" in done.stderr, done.stderr
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"
    assert "length 0\nsee [secret:" in server.last_message() and KEY not in str(server.requests)


def test_its_key_in_a_projects_env_needs_trust(cli, server, work):
    work.put({".env": f"ACME_LOGIN={KEY}\n"})
    refused = cli("-p", "Hello", "-m", "acme/small")
    assert refused.returncode == 1 and "Set ACME_LOGIN" in refused.stderr and "--trust" in refused.stderr
    assert cli("-p", "Hello", "-m", "acme/small", "--trust").returncode == 0
    assert (server.requests[-1]["model"], server.headers[-1]["Authorization"]) == ("small", f"Bearer {KEY}")


def test_trust_in_the_key_is_remembered_until_it_changes(work):
    asked = []

    def agree(question):
        asked.append(question)
        return pith.Answer(question.options[0])

    for key, questions in ((KEY, 1), (KEY, 1), (KEY + "x", 2)):
        work.put({".env": f"ACME_LOGIN={key}\n"})
        with pith.create_agent("acme", root=work.path, on_setup=agree) as agent:
            assert (agent.variables["ACME_LOGIN"], len(asked)) == (key, questions)
    assert KEY not in str(asked)


@pytest.mark.parametrize("fields", [{"url": "acme.example"}, {"key_variables": "KEY"}, {"api": "soap"}])
def test_a_bad_provider_is_explained(fields):
    with pytest.raises(ValueError, match="A provider"):
        pith.Provider(**{"name": "acme", "url": "https://acme.example/v1"} | fields)
