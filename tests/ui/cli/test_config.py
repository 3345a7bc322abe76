"""`pith config`, and how a subcommand is told from a task."""

import shlex
import tomllib

import pytest

from pith.ui.cli import main

MINE = """\
# Mine, für später.
max_steps = 5  # enough
features.web = false

[mcp_servers.docs]  # at work
command = "docs"
env = { TOKEN = "hush" }
"""


@pytest.fixture
def config(work, monkeypatch, capsys):
    monkeypatch.chdir(work.path)
    return lambda *words: (main(["config", *words]), "".join(capsys.readouterr()))


def test_set_get_and_show_through_the_real_command(cli, state, monkeypatch):
    assert cli("config", "set", "model", "3.5").returncode == 0
    assert cli("config", "get", "model").stdout == "3.5\n"
    monkeypatch.setenv("PITH_API_KEY", "hush")
    monkeypatch.delenv("PITH_DISCOVERY_PORTS")
    monkeypatch.delenv("PITH_FEATURES")
    assert (
        cli("config").stdout == f'# {state / "config.toml"}\nmodel = "3.5"\n\n# the environment\napi_key = (hidden)\n'
    )


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_changes_keep_comments_encoding_and_line_endings(config, state, encoding, ending):
    state.put({"config.toml": MINE.replace("\n", ending).encode(encoding)})
    changes = ["set max_steps 9", "set think=low", "set features.todo false", "set mcp_servers.docs.enabled false"]
    for line in [*changes, """set 'prices."a.1"' '{input = 1, output = 2}'""", "unset features.web"]:
        assert config(*shlex.split(line)) == (0, "")
    saved = (state / "config.toml").read_bytes().decode(encoding)
    assert saved.startswith(f"# Mine, für später.{ending}max_steps = 9  # enough{ending}") and "# at work" in saved
    assert saved.count("\n") == saved.count(ending)
    assert tomllib.loads(saved) == {
        "max_steps": 9,
        "think": "low",
        "features": {"todo": False},
        "mcp_servers": {"docs": {"command": "docs", "env": {"TOKEN": "hush"}, "enabled": False}},
        "prices": {"a.1": {"input": 1, "output": 2}},
    }
    assert "hush" not in config("show")[1]
    assert [config("get", key)[1] for key in ("retries", "features.todo", "verify")] == ["6\n", "false\n", "\n"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("set max_steps -1", "bad value for 'max_steps'"),
        ("set mode wild", "Choose from: ask"),
        ("set retrys x", "nearest is 'retries'"),
        ("set features.wbe false", "nearest is 'features.web'"),
        ("set max_steps.x 1", "Cannot change"),
        ("set instructions be brief", "in quotes"),
        ("unset think", "is not set"),
        ("get retrys", "nearest is 'retries'"),
    ],
)
def test_a_bad_value_is_refused(config, state, line, cause):
    state.put({"config.toml": MINE})
    code, said = config(*line.split())
    assert (code, (state / "config.toml").read_text()) == (2, MINE) and cause in said


def test_mistakes_can_be_unset_one_by_one(config, state):
    state.put({"config.toml": "one = 1\ntwo = 2\n"})
    assert [config(*line.split())[0] for line in ("show", "unset one", "unset two", "show")] == [2, 0, 0, 0]


def test_a_bad_edit_is_kept_apart(config, state, monkeypatch):
    monkeypatch.setenv("VISUAL", "echo 'max_steps = 7' >>")
    assert config("edit")[0] == 0
    assert config("edit")[0] == 2  # the key twice
    assert (state / "config.toml").read_text() == "version = 1\nmax_steps = 7\n"
    [draft] = state.path.glob("config-draft-*")
    assert draft.read_text().count("max_steps") == 2
    assert config("path")[1] == f"{state / 'config.toml'}\n"


@pytest.mark.parametrize("line", ["config is broken, fix it", "config set up CI now", "login 'is broken'", "login -p"])
def test_a_task_may_start_with_a_subcommands_name(cli, server, monkeypatch, line):
    monkeypatch.setenv("PITH_BASE_URL", server.url)
    cli(*(words := shlex.split(line)))
    assert server.last_message().startswith(" ".join(words).removesuffix(" -p"))
