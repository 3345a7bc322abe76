"""Each of the tour's additions is one folder."""

import pytest
from manual.pages import runs

from pith.testing import call


@pytest.fixture
def add(state):
    return lambda source: state.put({"plugins/added/__init__.py": source})


@runs(source="def count_words")
def test_a_tool_obeys_the_rules_for_what_it_reads(reader, work, add, source):
    add(source)
    work.put({"open.txt": "one two three", "closed.txt": "four"})
    counts = [call("count_words", path=name) for name in ("open.txt", "closed.txt")]
    done = reader.turn(*counts, yes=False, deny=["Read(closed.txt)"])
    assert (done.texts[0], done.statuses) == ("3", ["ok", "refused"])


@runs(source="pith.Provider(", line="pith -m acme/")
def test_a_provider_gets_its_key_from_the_projects_env_file(reader, server, work, monkeypatch, add, source, line):
    monkeypatch.delenv("PITH_BASE_URL")
    add(source.replace("https://api.acme.example/v1", server.url))
    work.put({".env": "ACME_API_KEY=made-up-4417-for-this-test"})
    assert reader.sh(f"{line} --trust -p Hello", "Hi.").stdout == "Hi.\n"
    assert server.requests[0]["model"] == "large"
    assert server.headers[-1]["Authorization"] == "Bearer made-up-4417-for-this-test"


@runs(source="def explain")
def test_a_slash_command(reader, add, source):
    add(source)
    reader.commands(["/explain a.py"])
    assert "Explain a.py to a newcomer." in reader.sent()


@runs(source="missing_program")
def test_a_mechanism_helps_only_small_models(reader, add, source):
    add(source)
    for profile in ("small", "large"):
        reader.turn(call("bash", command="no-such-program"), profile=profile)
        assert ("That program is not installed." in reader.sent()) == (profile == "small")
