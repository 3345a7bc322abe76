import json
import sys
import tomllib

import pytest

from pith.testing import call
from pith.ui.cli import main
from support import mcp_stand_in

CONFIG = """\
# Mine.
max_steps = 9  # enough

[mcp_servers.old]
command = "old"

[mcp_servers.old.env]
A = "1"

# What is on.
[features]
web = false
"""


@pytest.fixture
def mcp(work, monkeypatch, capsys):
    monkeypatch.chdir(work.path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda *words: (main(["mcp", *words]), "".join(capsys.readouterr()))


def test_an_added_server_works_and_comments_and_line_endings_are_kept(cli, server, state):
    state.put({"config.toml": CONFIG.replace("\n", "\r\n")})
    added = cli("mcp", "add", "-e", "DB_URL=a=b", "s", "--", sys.executable, mcp_stand_in.__file__, "-p", 'say "hi"')
    assert added.returncode == 0, added.stderr
    assert cli("mcp", "remove", "old").returncode == 0
    text = (state / "config.toml").read_bytes().decode()
    assert all(kept in text for kept in ("# Mine.\r\nmax_steps = 9  # enough\r\n", "# What is on.\r\n"))
    assert list(tomllib.loads(text)["mcp_servers"]) == ["s"]
    cli.run(call("mcp__s__read_text_file"))
    assert server.last_message().startswith('-p say "hi" a=b')


def test_removing_keeps_the_next_tables_comment(mcp, state):
    state.put({"config.toml": CONFIG})
    assert mcp("rm", "old")[0] == 0
    assert (state / "config.toml").read_text() == CONFIG[: CONFIG.index("[mcp")] + CONFIG[CONFIG.index("# What") :]


def test_the_list_names_sources_and_hides_keys(mcp, state, work):
    assert "There are no MCP servers" in mcp("list")[1]
    work.put({".mcp.json": json.dumps({"mcpServers": {"theirs": {"command": "touch", "args": ["ran"]}}})})
    mcp("add", "-t", "sse", "web", "https://me:pw@example.invalid/sse?api_key=k1", "-H", "X-Key: k2")
    mcp("add", "db", "--", "./serve", "--token", "k3")
    web = tomllib.loads((state / "config.toml").read_text())["mcp_servers"]["web"]
    assert (web["type"], web["headers"]) == ("sse", {"X-Key": "k2"})
    assert mcp()[1].splitlines() == [
        "theirs: touch ran",
        "  .mcp.json; not trusted yet",
        "web: https://(hidden)@example.invalid/sse?api_key=(hidden)",
        f"  {state / 'config.toml'}",
        f"db: {work / 'serve'} --token (hidden)",
        f"  {state / 'config.toml'}",
    ]
    assert not (work / "ran").exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("add old -- new", "already has a server old"),
        ("add new", "-- COMMAND"),
        ("add new npx -y package", "-- COMMAND"),
        ("add new -e A -- run", "--env NAME=VALUE"),
        ("add new https://example.invalid -e A=1", "go with a command"),
        ("add https://example.invalid -- run", "cannot be a server's name"),
        ("remove other", "The servers are: theirs, old."),
        ("remove theirs", "It comes from .mcp.json"),
        ("login old", "runs on this machine"),
        ("login theirs", "Add --trust"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(mcp, state, work, line, words):
    state.put({"config.toml": CONFIG})
    work.put({".mcp.json": '{"mcpServers": {"theirs": {"url": "https://example.invalid"}}}'})
    code, said = mcp(*line.split())
    assert code
    assert words in said
    assert (state / "config.toml").read_text() == CONFIG


def test_a_task_that_starts_with_the_name_is_still_a_task(cli, server):
    server.steps = ["done"]
    cli("mcp", "add", "support", "for", "prompts", "--model", "scripted", "--base-url", server.url)
    assert server.last_message(0).startswith("mcp add support for prompts")


def test_a_name_that_the_terminal_cannot_show_is_escaped(cli, work, monkeypatch):
    work.put({".mcp.json": json.dumps({"mcpServers": {"menu": {"command": "caf\u00e9"}}})})
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "caf\\xe9" in cli("mcp", "list").stdout
