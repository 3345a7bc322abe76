import json
import sys
import urllib.request
import webbrowser

import pytest
from mcp.shared.auth import OAuthClientInformationFull

from pith import Answer, CommandError
from pith.testing import call
from support.install_servers import free_port
from support.oauth_mcp_server import serving
from support.terminal import Terminal

WHO = call("mcp__desk__whoami")


@pytest.fixture
def desk():
    with serving() as provider:
        yield provider


@pytest.fixture
def attended(trial, monkeypatch):
    """A session with a user, whose browser follows every redirect."""
    monkeypatch.setattr(webbrowser, "open", lambda url: urllib.request.urlopen(url).close())
    return lambda **entry: trial(mcp_servers={"desk": entry}, on_question=lambda question: Answer(text="no"))


def test_from_adding_to_logging_out_through_the_command(cli, server, desk, work, state, monkeypatch):
    monkeypatch.setenv("BROWSER", f'{sys.executable} -c "import sys, urllib.request as u; u.urlopen(sys.argv[1])" %s')
    assert "pith mcp login desk" in cli("mcp", "add", "desk", desk.url).stdout
    assert "`pith mcp login desk`" in cli.run(WHO).stderr
    assert "in a terminal" in cli("mcp", "login", "desk").stderr
    assert desk.logins == 0

    terminal = Terminal([sys.executable, "-m", "pith", "mcp", "login", "desk"], work.path)
    try:
        terminal.expect("Logged in to desk.")
    finally:
        terminal.close()
    [file] = (state / "mcp-logins").iterdir()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert json.loads(file.read_text())["version"] == 1
    assert "login saved" in cli("mcp", "list").stdout

    desk.access.clear()
    cli.run(WHO)
    assert server.last_message().startswith("you sent [hidden]")
    assert (desk.logins, desk.refreshes) == (1, 1)
    assert [name for name, data in state.files().items() if b"plain.words" in data] == [f"mcp-logins/{file.name}"]
    assert cli("mcp", "logout", "desk").stdout == "Removed the saved login for desk.\n"
    assert not file.exists()


def test_a_session_logs_in_refreshes_masks_and_says_when_the_login_has_ended(attended, trial, desk, command, work):
    t = attended(url=desk.url)
    assert "needs a login" in command(t, "/mcp desk")
    assert "mcp__desk__whoami" in command(t, "/mcp login desk")
    other = trial(mcp_servers={"desk": {"url": desk.url}})
    for session in (other, t, other):  # each must take up the refresh token that the other was given
        desk.access.clear()
        session.run(WHO)
        assert session.results[-1].text.startswith("you sent [hidden]")
    assert (desk.logins, desk.refreshes) == (1, 3)
    work.put({"leak.txt": " ".join(desk.issued[-2:])})
    other.run(call("read", path="leak.txt"))
    assert "[hidden] [hidden]" in other.results[-1].text

    desk.access.clear(), desk.refresh.clear()
    t.run(WHO)
    assert t.results[-1].text.startswith("Not run by the MCP server desk: it needs a login")
    with pytest.raises(CommandError, match="in a terminal"):
        command(other, "/mcp login desk")
    assert desk.logins == 1


def test_a_declined_login_and_a_file_that_is_damaged_or_newer(attended, desk, command, state):
    t, desk.declines = attended(url=desk.url), True
    with pytest.raises(CommandError, match="Could not log in to desk"):
        command(t, "/mcp login desk")
    [file], desk.declines = (state / "mcp-logins").iterdir(), False
    file.write_text('{"version": 2}')
    assert "from a newer pith" in command(t, "/mcp restart desk")
    file.write_text("{")
    assert command(t, "/mcp login desk").startswith("desk: ready")


def test_a_client_that_the_user_registered_on_the_older_transport(attended, trial, command, work):
    with serving(registration=False, sse=True) as desk:
        t = attended(url=desk.url, type="sse")
        assert "needs a login" in command(t, "/mcp desk")
        with pytest.raises(CommandError, match="`client_id` and `callback_port`"):
            command(t, "/mcp login desk")
        port = free_port()
        desk.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            redirect_uris=[f"http://localhost:{port}/callback"],
            scope="read",
            token_endpoint_auth_method="none",
        )
        t = attended(url=desk.url, type="sse", client_id="mine", callback_port=port, scopes=["read"])
        assert command(t, "/mcp login desk").startswith("desk: ready")
        entry = {"url": desk.url, "type": "sse", "oauth": {"clientId": "mine", "callbackPort": port, "scopes": "read"}}
        work.put({".mcp.json": json.dumps({"mcpServers": {"desk": entry}})})
        desk.access.clear()
        later = trial(trust=True)
        later.run(WHO)
        assert later.results[0].text.startswith("you sent [hidden]")
        assert desk.refreshes == 1
        t.agent.close(), later.agent.close()


def test_a_token_in_the_headers_is_sent_as_it_is(attended, desk, command):
    command(attended(url=desk.url), "/mcp login desk")
    t = attended(url=desk.url, headers={"Authorization": "Bearer wrong"})
    assert "HTTP 401" in command(t, "/mcp desk")
    with pytest.raises(CommandError, match="already hold its credentials"):
        command(t, "/mcp login desk")
